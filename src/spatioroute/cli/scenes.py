"""`keyframes`, `reconstruct`, `map` and `cache`."""

import io
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spatioroute.cli.console import note, print_json, progress, say
from spatioroute.cli.options import SELECTION, Force, Json, Options, SceneOption, shared
from spatioroute.errors import SetupError, SpatioRouteError
from spatioroute.files import json_bytes
from spatioroute.outputs import Outputs

if TYPE_CHECKING:
    from PIL.Image import Image

log = logging.getLogger(__name__)

Out = Annotated[Path, typer.Option(help="The folder to write.")]


@shared("data", *SELECTION, "device")
def keyframes(options: Options, scene: SceneOption, out: Out, force: Force = False, as_json: Json = False) -> None:
    """Choose a scene's keyframes, and write them with a contact sheet."""
    from spatioroute import SpatialAgent
    from spatioroute.mapping.drawing import draw_contact_sheet
    from spatioroute.mapping.keyframes.selection import caveat, choose_frames

    agent = SpatialAgent("route-r", **options)
    if not agent.policy.frames:
        raise SpatioRouteError("--frames must be at least 1.")
    with progress():
        source = agent.rooms.get(scene).scene
        assert source is not None  # No map was supplied.
        outputs = Outputs(force, source.files)
        listing, sheet = out / "keyframes.json", out / "contact-sheet.png"
        outputs.check(listing, sheet)
        images = choose_frames(source, agent.policy, agent.models.embedder)
        if remark := caveat(source, agent.policy):
            log.warning(remark)
        notes = [remark] if remark else []
        result = {"frames": list(images), "total": len(source), "select": agent.policy.select, "notes": notes}
        files = {out / "frames" / f"{index:07}.png": _png(image) for index, image in images.items()}
        outputs.write(files | {listing: json_bytes(result), sheet: draw_contact_sheet(images, source.cameras)})
        outputs.remove(*set(out.glob("frames/*.png")) - files.keys())  # An earlier choice must not linger.
    if as_json:
        print_json(result, indent=None)
    else:
        say(f"Wrote frames {', '.join(map(str, images))} and a contact sheet to {out}")


@shared("device")
def reconstruct(
    options: Options,
    video: Annotated[Path, typer.Argument(help="A walk through the room.")],
    out: Out,
    frames: Annotated[
        int | None, typer.Option(min=5, max=1000, help="How many to place.  [default: up to 420, by motion]")
    ] = None,
    depth_model: Annotated[
        str | None,
        typer.Option(help="A metric depth model, or `none`.  [default: Depth Anything V2 Metric Indoor Small]"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Turn a video into a posed scene that every other command reads."""
    from spatioroute.mapping.reconstruction.completing import completed
    from spatioroute.mapping.reconstruction.saving import require_unused, save
    from spatioroute.models.runtime.hub import revision
    from spatioroute.models.settings import DEPTH_MODEL
    from spatioroute.scenes.scene import Scene

    require_unused(out)
    with progress():
        source, estimator = Scene(video), None
        try:
            if depth_model != "none":
                revision(depth_model or DEPTH_MODEL)  # Before torch is imported for nothing.
                from spatioroute.models.vision.depth import DepthModel

                estimator = DepthModel(depth_model or DEPTH_MODEL, options.get("device"))
        except SetupError as error:
            if depth_model:
                raise
            log.warning("%s Depth will come from the frames themselves.", error)
        record = save(source, completed(source, estimator, frames), out)
    for remark in record["notes"]:
        note(f"Note: {remark}")
    scale = "in metres" if record["metric"] else "at an estimated scale"
    print_json(record, indent=None) if as_json else say(
        f"Placed {record['placed']} of {len(record['frames'])} frames in {out}, {scale}."
    )


@shared("data", "objects", "detector", "matcher", "device")
def draw(
    options: Options,
    scene: SceneOption,
    out: Out,
    find: Annotated[
        list[str] | None, typer.Option(help="Also look for this kind of object. Repeat it for more.")
    ] = None,
    force: Force = False,
) -> None:
    """Map a scene's objects and rooms, and draw the plan."""
    from spatioroute import SpatialAgent
    from spatioroute.mapping.drawing import draw_map

    agent, listing, picture = SpatialAgent(**options), out / "objects.json", out / "map.png"
    rooms = out / "rooms.json"
    with progress():
        source = (opened := agent.rooms.get(scene)).scene
        outputs = Outputs(force, [options.get("objects"), *(source.files if source else ())])
        only_draw = "objects" in options and options["objects"].resolve() == listing.resolve()
        outputs.check(picture, rooms, *[] if only_draw else [listing])
        object_map = opened.map(find=find or ())
        title, (lowest, *upper) = f"{scene}, by {object_map.origin}", object_map.storey_maps
        files = {picture: draw_map(lowest, title)}
        for number, storey in enumerate(upper, 2):
            files[out / f"map-storey-{number}.png"] = draw_map(storey, f"{title}: storey {number}")
        records = {rooms: [room.to_record() for room in object_map.rooms]}
        if not only_draw:
            records[listing] = [object_map.to_record(index) for index in range(len(object_map.objects))]
        outputs.write(files | {path: json_bytes(rows) for path, rows in records.items()})
    if upper:
        note(f"The scene has {len(files)} storeys. The upper ones are drawn in map-storey-2.png and so on.")
    for remark in object_map.notes:
        note(f"Note: {remark}")
    if not object_map.objects:
        note("No objects were found. Film more slowly, in good light, with whole pieces of furniture in view.")
    if object_map.scanned and not object_map.plan.has_floor:
        note("No floor was in view, so routes and the size of the room cannot be measured.")
    for name in find or ():
        if not object_map.named(name):
            searched = not agent.rooms.supplied and agent.models.detector.labels is None
            note(
                f"Looked for {name!r}, and found none."
                if searched
                else f"{object_map.origin} has no {name!r}, and cannot look for more."
            )
    say(
        f"Drew {len(object_map.objects)} objects in {picture}"
        + ("" if only_draw else f", and listed them in {listing}")
    )


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete every entry.")] = False) -> None:
    """Show or clear the disk cache of encoded scenes and maps."""
    from spatioroute.cache import Disk

    disk = Disk()
    if clear:
        disk.clear()
    sizes = [size for _, size, _ in disk.entries()]
    say(f"{disk.folder}: {len(sizes):,} entries, {sum(sizes) / 2**20:,.1f} MiB of {disk.capacity / 2**20:,.0f} MiB")


def _png(image: "Image") -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
