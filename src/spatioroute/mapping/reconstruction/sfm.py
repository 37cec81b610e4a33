"""Camera poses and sparse points from images alone, by pycolmap."""

import re
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.progress import Progress
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.frames import FramesLostError
from spatioroute.scenes.readers.scratch import scratch_folder
from spatioroute.scenes.scene import Scene
from spatioroute.threads import check_cancelled

SIDE = 640
LEAST_FRAMES = 5
_CANDIDATES, _FRAMES = 640, 320  # The most frames that are looked at, and that are placed at first.
_MOTION = 0.2  # How far two chosen frames should differ, in standard deviations of their thumbnails.
_READ_TOGETHER = 60
LEAST_SHARE = 0.25  # Of the frames, that must be placed.
_LEAST_PARALLAX = 0.15  # The path's extent, over the scene's depth.
_PARTS = ("pose", "pixels", "depths", "intrinsics")
_PROGRESS = re.compile(r"progress: ([\w ]+),(\d+),(\d+)$")
ADVICE = (
    "Walk slowly through the room, and do not turn on the spot. Keep furniture in view, not bare walls; "
    "use good light; do not zoom; and let each view overlap the last."
)


class ReconstructionError(SpatioRouteError):
    """The frames do not allow it. Another try would end the same way."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause if cause.endswith(ADVICE) else f"{cause} {ADVICE}")


@dataclass(frozen=True)
class Placed:
    pose: Floats  # Camera to world, with no scale.
    pixels: Floats  # (points, 2), as fractions of the image.
    depths: Floats  # (points,)


@dataclass(frozen=True)
class Solved:
    intrinsics: dict[int, Intrinsics]  # By frame. They differ if the video zooms.
    tried: list[int]
    placed: dict[int, Placed]

    @property
    def typical_depth(self) -> float:
        return float(np.median(np.concatenate([frame.depths for frame in self.placed.values()])))


def has_colmap() -> bool:
    return find_spec("pycolmap") is not None


def solve(scene: Scene, count: int | None = None) -> Solved:
    """Places `count` frames, or as many as the camera's motion calls for."""
    with scratch_folder() as folder:
        try:
            chosen, size = _write_frames(scene, folder, count)
        except FramesLostError:
            chosen, size = _write_frames(scene, folder, count)
        if len(chosen) < LEAST_FRAMES:
            raise ReconstructionError("There are too few frames that differ, so the camera's path cannot be found.")
        _run(folder)
        with np.load(folder / "solved.npz") as solved:
            rows = {int(Path(name).stem): [solved[f"{name}/{part}"] for part in _PARTS] for name in solved["names"]}
    placed = {
        i: Placed(pose, pixels / size, depths)
        for i, (pose, pixels, depths, _) in sorted(rows.items())
        if len(depths) >= 10
    }
    if len(placed) < max(LEAST_FRAMES, LEAST_SHARE * len(chosen)):
        raise ReconstructionError(f"Only {len(placed)} of {len(chosen)} frames could be placed.")
    result = Solved({i: Intrinsics.of(rows[i][-1], size) for i in placed}, sorted({*chosen, *placed}), placed)
    extent = np.linalg.norm(np.ptp([frame.pose[:3, 3] for frame in placed.values()], axis=0))
    if extent < _LEAST_PARALLAX * result.typical_depth:
        raise ReconstructionError("The camera hardly moved, so its poses cannot be found.")
    return result


def _write_frames(scene: Scene, work: Path, count: int | None) -> tuple[list[int], tuple[int, int]]:
    """Writes every candidate, and lists the sharpest in each equal stretch of motion."""
    candidates, looks, sizes = scene.frames.spread(max(_CANDIDATES, count or 0)), {}, set()
    progress = Progress("Reading frames", len(candidates))
    (work / "frames").mkdir(exist_ok=True)
    for start in range(0, len(candidates), _READ_TOGETHER):
        check_cancelled()
        for index, image in scene.read(batch := candidates[start : start + _READ_TOGETHER], SIDE).items():
            (grey := image.convert("L")).save(work / "frames" / f"{index:08}.jpg", quality=95)
            looks[index] = _thumbnail_and_sharpness(grey)
            sizes.add(image.size)
        progress.advance(len(batch))
    if len(sizes) > 1:
        raise ReconstructionError("The frames differ in size, so they are not from one video.")
    thumbnails, sharpness = (np.array(column) for column in zip(*looks.values(), strict=True))
    # A blurred swing changes every pixel, and needs no more frames for that than a brisk turn.
    motion = np.cumsum([0, *np.minimum(np.diff(thumbnails, axis=0).std(axis=(1, 2)), 3 * _MOTION)])
    stretches = (motion / max(motion[-1] / (count or _FRAMES), 1e-3 if count else _MOTION)).astype(int)
    chosen = [
        list(looks)[int(np.where(stretches == own, sharpness, -1).argmax())]
        for own in np.unique(stretches)[: count or _FRAMES]
    ]
    (work / "chosen.txt").write_text("\n".join(f"{index:08}.jpg" for index in chosen))
    return chosen, sizes.pop()


def _thumbnail_and_sharpness(grey: Image.Image) -> tuple[Floats, float]:
    small, half = (
        np.asarray(grey.resize((32, 32), Image.Resampling.BOX), np.float32),
        np.asarray(grey.reduce(2), np.float32),
    )
    return (small - small.mean()) / (small.std() + 5), float(np.diff(half, 2, 0).var() + np.diff(half, 2, 1).var())


def _run(work: Path) -> None:
    """In a process of its own: on macOS, pycolmap and torch each bring an OpenMP runtime, and two of them abort."""
    command, stages = (
        [sys.executable, "-P", str(Path(__file__).with_name("colmap.py")), str(work)],
        dict[str, Progress](),
    )
    with (
        (work / "errors").open("wb") as errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, errors="replace"
        ) as run,
    ):
        try:
            for line in run.stdout or ():
                check_cancelled()
                if report := _PROGRESS.search(line):  # The solvers print their warnings here too.
                    doing, total, count = report.groups()
                    stages.setdefault(doing + total, Progress(doing, int(total))).advance(int(count))
            run.wait()
        finally:
            run.kill()
    if run.returncode:
        cause = (work / "errors").read_text(errors="replace").strip().rpartition("\n")[2]
        raise SpatioRouteError(f"pycolmap failed: {cause or f'exit code {run.returncode}'}")
