"""Camera poses and sparse points from images alone, by pycolmap."""

import logging
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from spatioroute.errors import SetupError, SpatioRouteError
from spatioroute.scenes.cameras import Floats

log = logging.getLogger(__name__)

_LEAST_SHARE = 0.5  # Of the frames, that must be placed.
_LEAST_FRAMES = 5
_LEAST_PARALLAX = 0.1  # The path's extent, over the scene's depth.
_PARTS = ("pose", "pixels", "depths")
ADVICE = (
    "Walk slowly through the room, and do not turn on the spot. Keep furniture in view, not bare walls; "
    "use good light; do not zoom; and let each view overlap the last."
)


@dataclass(frozen=True)
class Placed:
    pose: Floats  # Camera to world, with no scale.
    pixels: Floats  # (points, 2)
    depths: Floats  # (points,)


def require_colmap() -> None:
    if find_spec("pycolmap") is None:
        raise SetupError(
            'This needs the "reconstruct" extra, which has no build for Arm Linux. '
            'In a clone of spatioroute-agent, run: pip install ".[reconstruct]"'
        )


def solve(images: Path, work: Path) -> tuple[Floats, dict[str, Placed]]:
    """The intrinsics, and each frame that could be placed, by file name."""
    require_colmap()
    total, result = len(list(images.iterdir())), work / "solved.npz"
    log.info("Placing %d frames", total)
    # In a process of its own: on macOS, pycolmap and torch each bring an OpenMP runtime, and two of them abort.
    run = subprocess.run([sys.executable, "-m", f"{__package__}.colmap", images, result], capture_output=True)
    if run.returncode:
        cause = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SpatioRouteError(f"pycolmap failed: {cause or f'exit code {run.returncode}'}")
    with np.load(result) as solved:
        intrinsics = solved["intrinsics"]
        placed = {str(name): Placed(*(solved[f"{name}/{part}"] for part in _PARTS)) for name in solved["names"]}
    placed = {name: frame for name, frame in placed.items() if len(frame.depths) >= 10}
    if len(placed) < max(_LEAST_FRAMES, _LEAST_SHARE * total):
        raise SpatioRouteError(f"Only {len(placed)} of {total} frames could be placed. {ADVICE}")
    extent = np.linalg.norm(np.ptp([frame.pose[:3, 3] for frame in placed.values()], axis=0))
    if extent < _LEAST_PARALLAX * median_depth(placed):
        raise SpatioRouteError(f"The camera hardly moved, so its poses cannot be found. {ADVICE}")
    return intrinsics, placed


def median_depth(placed: dict[str, Placed]) -> float:
    return float(np.median(np.concatenate([frame.depths for frame in placed.values()])))
