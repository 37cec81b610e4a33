"""A scene's surfaces as one point cloud, and where each point falls in each frame."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spatioroute.scenes.cameras import Cameras, Floats

_CELL = 0.05
_MOST_POINTS = 60_000
_BUFFER = 56  # Cells along each side of a frame's depth buffer.
_RANGE = 10.0  # Depth sensors are noise beyond this many metres.


@dataclass(frozen=True)
class PointCloud:
    frames: list[int]
    points: Floats  # (points, 3), without the floor.
    floor: float
    pixels: Floats  # (frames, points, 2), as fractions of the image.
    depths: Floats  # (frames, points)
    inside: NDArray[np.bool_]  # (frames, points): within the picture.
    visible: NDArray[np.bool_]  # (frames, points): within it, and behind nothing.

    @classmethod
    def of(cls, cameras: Cameras, clouds: dict[int, Floats]) -> Self:
        """From each frame's camera-frame points."""
        world = np.concatenate([cameras.to_world(i, local[local[:, 2] < _RANGE]) for i, local in clouds.items()])
        floor = float(np.percentile(world[:, 2], 1)) if len(world) else 0.0
        points = _thinned(world[world[:, 2] > floor + 0.08])
        views = [_view(cameras, index, local, points) for index, local in clouds.items()]
        pixels, depths, inside, visible = (np.array(column) for column in zip(*views, strict=True))
        return cls(list(clouds), points, floor, pixels, depths, inside, visible)


def _thinned(points: Floats, cell: float = _CELL) -> Floats:
    _, first = np.unique(np.floor(points / cell).astype(np.int64) @ [2**42, 2**21, 1], return_index=True)
    return points[first] if len(first) <= _MOST_POINTS else _thinned(points, cell * 1.25)


def _view(cameras: Cameras, index: int, own: Floats, points: Floats) -> tuple[NDArray[np.generic], ...]:
    def cells(local: Floats) -> tuple[Floats, NDArray[np.bool_], NDArray[np.intp]]:
        pixels = cameras.color_intrinsics.project(local)
        column, row = np.clip(pixels * _BUFFER, 0, _BUFFER - 1).astype(np.intp).T
        return pixels, np.asarray(((pixels >= 0) & (pixels < 1)).all(axis=1)), row * _BUFFER + column

    # A cell's farthest reading, so that a chair's slats do not hide what shows between them.
    _, shown, own_cells = cells(own)
    farthest = np.zeros(_BUFFER**2)
    np.maximum.at(farthest, own_cells[shown], own[shown, 2])
    local = cameras.to_camera(index, points)
    pixels, inside, at = cells(local)
    visible = inside & (local[:, 2] < farthest[at] * 1.03 + 0.08)
    return pixels.astype(np.float32), local[:, 2].astype(np.float32), inside, visible
