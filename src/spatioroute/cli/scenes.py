"""`keyframes`, `reconstruct`, `map` and `cache`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from spatioroute.cli.console import print_json, progress
from spatioroute.cli.options import SELECTION, Json, Options, SceneOption, shared
from spatioroute.errors import SetupError, SpatioRouteError, require
from spatioroute.files import read_json, write_json

log = logging.getLogger(__name__)

Out = Annotated[Path, typer.Option(help="The folder to write.")]


@shared("data", *SELECTION, "device")
def keyframes(options: Options, scene: SceneOption, out: Out, as_json: Json = False) -> None:
    """Choose a scene's keyframes, and write them with a contact sheet."""
    from spatioroute import SpatialAgent
    from spatioroute.geometry.drawing import draw_contact_sheet
    from spatioroute.geometry.keyframes import caveat, choose_frames

    agent = SpatialAgent("route-r", **options)
    if not agent.policy.frames:
        raise SpatioRouteError("--frames must be at least 1.")
    with progress():
        source = agent.workspace.library.get(scene)
        images = choose_frames(source, agent.policy, agent.workspace.embedder)
        if remark := caveat(source, agent.policy):
            log.warning(remark)
        listing = out / "keyframes.json"
        for index in read_json(listing)["frames"] if listing.exists() else ():  # An earlier choice must not linger.
            _frame_path(out, index).unlink(missing_ok=True)
        result = {
            "frames": list(images),
            "total": len(source),
            "select": agent.policy.select,
            "notes": [remark] * bool(remark),
        }
        write_json(listing, result)
        (out / "frames").mkdir(exist_ok=True)
        for index, image in images.items():
            image.save(_frame_path(out, index), compress_level=1)
        draw_contact_sheet(out / "contact-sheet.png", images, source.cameras)
    print_json(result, indent=None) if as_json else print(
        f"Wrote frames {', '.join(map(str, images))} and a contact sheet to {out}"
    )


@shared("device")
def reconstruct(
    options: Options,
    video: Annotated[Path, typer.Argument(help="A walk through the room.")],
    out: Out,
    frames: Annotated[
        int | None, typer.Option(min=5, max=1000, help="How many to place.  [default: 60 to 200, by length]")
    ] = None,
    depth_model: Annotated[
        str | None,
        typer.Option(help="A metric depth model, or `none`.  [default: Depth Anything V2 Metric Indoor Small]"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Turn a video into a posed scene that every other command reads."""
    from spatioroute.geometry import reconstruct as reconstruction
    from spatioroute.models.hub import revision
    from spatioroute.models.settings import DEPTH_MODEL
    from spatioroute.scenes.scene import Scene

    require("pycolmap", "reconstruct")
    with progress():
        source, estimator = Scene(video), None
        try:
            if depth_model != "none":
                revision(depth_model or DEPTH_MODEL)  # Before torch is imported for nothing.
                from spatioroute.models.depth import DepthModel

                estimator = DepthModel(depth_model or DEPTH_MODEL, options.get("device"))
        except SetupError as error:
            if depth_model:
                raise
            log.warning("%s Going on without depth.", error)
        record = reconstruction.reconstruct(source, out, estimator, frames)
    scale = "in metres" if record["metric"] else "with no scale: good for keyframes and poses, but not for measuring"
    print_json(record, indent=None) if as_json else print(
        f"Placed {record['placed']} of {len(record['frames'])} frames in {out}, {scale}."
    )


@shared("data", "objects", "detector", "device")
def draw(
    options: Options,
    scene: SceneOption,
    out: Out,
    find: Annotated[
        list[str] | None, typer.Option(help="Also look for this kind of object. Repeat it for more.")
    ] = None,
) -> None:
    """Map a posed scene's objects, and draw the plan."""
    from spatioroute import SpatialAgent
    from spatioroute.geometry.drawing import draw_map

    workspace = SpatialAgent(**options).workspace
    with progress():
        source, room = workspace.scene(scene), workspace.map(scene, find or ())
        if "objects" not in options or options["objects"].resolve() != (out / "objects.json").resolve():
            write_json(out / "objects.json", [found.model_dump() for found in room.objects])
        draw_map(out / "map.png", room.objects, source.cameras if source else None, f"{scene}, by {room.origin}")
    print(f"Wrote {len(room.objects)} objects to {out / 'objects.json'}, and {out / 'map.png'}")


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete every entry.")] = False) -> None:
    """Show or clear the disk cache of encoded scenes and maps."""
    from spatioroute.scenes.cache import DiskCache

    disk = DiskCache()
    if clear:
        disk.clear()
    sizes = [size for _, size, _ in disk.entries()]
    print(f"{disk.folder}: {len(sizes):,} entries, {sum(sizes) / 2**20:,.1f} MiB of {disk.capacity / 2**20:,.0f} MiB")


def _frame_path(out: Path, index: int) -> Path:
    return out / "frames" / f"{int(index):07}.png"
