"""One frame of a live scene."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from spatioroute.geometry import Floats
from spatioroute.live.rig import Rig
from spatioroute.mapping.tracking.views import Sighting, on_grid
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.scene import Scene

_SIDE, _DEPTH_SIDE = 1024, 320  # The most pixels that are kept along a side.
_COMPARED = 80  # About this many depth readings along a side are compared with another frame.
_LEEWAY = 2  # Cells of the tracker's grid by which a pose may be off.
_CHANGED = 0.004  # The share of a view that must differ: about a backpack, from three metres.


@dataclass(frozen=True, eq=False)
class LiveFrame:
    number: int  # It grows as frames arrive.
    time: float  # Seconds. No two frames have the same.
    jpeg: bytes
    depth: Floats | None  # (height, width) in metres, with 0 for no reading.
    pose: Floats  # 4x4, from the camera to the scene's own world. It is NaN if tracking was lost.

    @classmethod
    def compress(cls, image: Image.Image, depth: Floats | None, pose: Floats) -> Self:
        """Return a frame that is small enough to keep. It has no number or time yet."""
        image.thumbnail((_SIDE, _SIDE))
        image.save(jpeg := io.BytesIO(), "JPEG", quality=95, subsampling=0)
        kept = None if depth is None else _thin(np.minimum(depth, 1e4), _DEPTH_SIDE).astype(np.float16)
        return cls(0, 0, jpeg.getvalue(), kept, pose)

    @property
    def can_be_mapped(self) -> bool:
        return self.depth is not None and bool(self.depth.any() and np.isfinite(self.pose).all())

    def differs_from(self, other: "LiveFrame", intrinsics: Intrinsics) -> bool:
        """Return whether either frame measures free space where the other has a surface."""
        return max(_vacated_share(self, other, intrinsics), _vacated_share(other, self, intrinsics)) > _CHANGED


def to_scene(frames: Sequence[LiveFrame], rig: Rig, name: str) -> Scene:
    """Return some frames as a `Scene`, which decodes their pictures only when it reads them."""
    pictures = _Pictures(frames)
    if rig.intrinsics is None:
        return Scene(pictures, name=name)
    with Image.open(pictures[0]) as first:
        matrix = rig.intrinsics.matrix(first.size)
    depths, poses = [frame.depth for frame in frames], [frame.pose for frame in frames]
    scene = Scene(pictures, depths=depths, poses=poses, intrinsics=matrix, up=rig.up, name=name)
    scene.stated = scene.stated and replace(scene.stated, convention=rig.convention)
    return scene


class _Pictures(Sequence[Any]):
    def __init__(self, frames: Sequence[LiveFrame]) -> None:
        self._frames = frames

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: Any) -> Any:
        return io.BytesIO(self._frames[index].jpeg)


def _thin(depth: Floats, side: int) -> Floats:
    step = -(-max(depth.shape) // side)
    return depth[::step, ::step]


def _vacated_share(first: LiveFrame, second: LiveFrame, intrinsics: Intrinsics) -> float:
    """Return the share of the first frame's surfaces that the second looks through, by the tracker's own test."""
    assert first.depth is not None and second.depth is not None
    depth = _thin(first.depth, _COMPARED).astype(np.float32)
    nearest = np.pad(on_grid(second.depth, intrinsics, intrinsics), _LEEWAY, "edge").astype(np.float32)
    for axis in (0, 1):
        nearest = sliding_window_view(nearest, 2 * _LEEWAY + 1, axis).min(axis=2)
    projection = intrinsics.matrix((1, 1)) @ (np.linalg.inv(second.pose) @ first.pose)[:3]
    sighting = Sighting.of(intrinsics.lift(depth)[depth > 0], projection[None], nearest[None], np.zeros(1, np.intp))
    return float(np.count_nonzero(sighting.vacated) / depth.size)
