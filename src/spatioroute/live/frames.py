"""One frame of a live scene, and whether a new one tells anything that an old one did not."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from spatioroute.geometry import Floats
from spatioroute.live.rig import Rig
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.scene import Scene

_SIDE, _DEPTH_SIDE = 1024, 320  # The most pixels that are kept along a side.
_COMPARED = 80  # Depth is compared at about this many.
_CHANGED = 0.004  # The share of a view that must differ: about a backpack, from three metres.


@dataclass(frozen=True, eq=False)
class LiveFrame:
    number: int
    time: float
    jpeg: bytes
    depth: Floats | None
    pose: Floats  # NaN if it is lost.

    @classmethod
    def of(cls, number: int, time: float, image: Image.Image, depth: Floats | None, pose: Floats) -> Self:
        image.thumbnail((_SIDE, _SIDE))
        image.save(jpeg := io.BytesIO(), "JPEG", quality=95, subsampling=0)
        kept = None if depth is None else _thinned(np.minimum(depth, 1e4), _DEPTH_SIDE).astype(np.float16)
        return cls(number, time, jpeg.getvalue(), kept, pose)

    @property
    def can_be_mapped(self) -> bool:
        return self.depth is not None and bool(self.depth.any() and np.isfinite(self.pose).all())

    def contradicts(self, other: "LiveFrame", lens: Intrinsics) -> bool:
        """Whether either looks through a place where the other has a surface."""
        return max(_looked_through(self, other, lens), _looked_through(other, self, lens)) > _CHANGED


def scene_of(shots: Sequence[LiveFrame], rig: Rig, name: str) -> Scene:
    if (lens := rig.intrinsics) is None:
        return Scene(_Pictures(shots), name=name)
    with Image.open(io.BytesIO(shots[0].jpeg)) as first:
        matrix = lens.matrix(first.size)
    depths, poses = [shot.depth for shot in shots], [shot.pose for shot in shots]
    scene = Scene(_Pictures(shots), depths=depths, poses=poses, intrinsics=matrix, up=rig.up, name=name)
    scene.stated = scene.stated and replace(scene.stated, convention=rig.convention)
    return scene


class _Pictures(Sequence[Any]):
    def __init__(self, shots: Sequence[LiveFrame]) -> None:
        self._shots = shots

    def __len__(self) -> int:
        return len(self._shots)

    def __getitem__(self, index: Any) -> Any:
        return io.BytesIO(self._shots[index].jpeg)


def _thinned(depth: Floats, side: int) -> Floats:
    step = -(-max(depth.shape) // side)
    return depth[::step, ::step]


def _looked_through(first: LiveFrame, second: LiveFrame, lens: Intrinsics) -> float:
    """The share of the first's surfaces that the second finds empty, with a pixel's leeway for a pose's error."""
    assert first.depth is not None and second.depth is not None
    own, theirs = (_thinned(shot, _COMPARED).astype(np.float32) for shot in (first.depth, second.depth))
    motion = np.linalg.inv(second.pose) @ first.pose
    points = lens.lift(own)[own > 0] @ motion[:3, :3].T + motion[:3, 3]
    nearest = sliding_window_view(np.pad(theirs, 2), (3, 3)).min(axis=(2, 3))  # With a border of no readings.
    columns, rows = (
        (np.rint(lens.project(points) * theirs.shape[::-1]) + 1)
        .clip(0, np.subtract(nearest.shape[::-1], 1))
        .astype(int)
        .T
    )
    return float(np.count_nonzero(nearest[rows, columns] > points[:, 2] * 1.05 + 0.1) / own.size)
