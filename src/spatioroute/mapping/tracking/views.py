"""What the mapper keeps of a frame, and where points fall in all the frames that it keeps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from spatioroute.geometry import Floats
from spatioroute.scenes.cameras import Intrinsics

Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

GRID = 128  # Cells along each side of a view, whatever its shape.
_RANGE = 8.0  # Metres. Depth sensors are noise beyond this.
_CORNERS = np.array(list(np.ndindex(2, 2, 2)), bool)


@dataclass(frozen=True, eq=False)
class View:
    number: int  # The frame's own.
    pose: Floats
    intrinsics: Intrinsics
    depth: Floats  # (GRID, GRID), aligned to colour, with 0 for no reading.
    colors: NDArray[np.uint8]  # (GRID, GRID, 3)

    @classmethod
    def of(cls, number: int, pose: Floats, intrinsics: Intrinsics, depth: Floats, image: Image.Image) -> Self:
        colors = np.asarray(image.resize((GRID, GRID), Image.Resampling.BOX))
        return cls(number, pose, intrinsics, depth, colors)

    def points(self) -> Floats:
        """(GRID, GRID, 3) in the world, with NaN for no reading."""
        middles = (np.arange(GRID, dtype=np.float32) + 0.5) / GRID
        x, y = ((middles - self.intrinsics.centre[axis]) / self.intrinsics.focal[axis] for axis in (0, 1))
        z = np.where(self.depth > 0, self.depth, np.nan).astype(np.float32)
        pose = self.pose.astype(np.float32)
        return np.asarray(np.stack([x * z, y[:, None] * z, z], axis=-1) @ pose[:3, :3].T + pose[:3, 3], np.float32)

    def ended_at(self, floor: float, margin: float) -> "View":
        """Return the view with each reading that lies over `margin` metres below the floor's height moved up to it."""
        heights, eye = self.points()[..., 2], self.pose[2, 3]
        below, depth = (heights < floor - margin) & (eye > floor), self.depth.copy()
        depth[below] *= (eye - floor) / (eye - heights[below])
        return replace(self, depth=depth)

    @cached_property
    def projection(self) -> Floats:
        """(3, 4): from the world to image fractions, times depth."""
        return np.asarray(self.intrinsics.matrix((1, 1)) @ np.linalg.inv(self.pose)[:3], np.float32)

    def sight(self, points: Floats) -> "Sighting":
        return Sighting.of(points, self.projection[None], self.depth[None], np.zeros(1, np.intp))


class Views:
    """Views in the order that they came. A row is a view's place in it."""

    def __init__(self) -> None:
        self._views: list[View] = []
        self._projections = np.zeros((0, 3, 4), np.float32)
        self._depths = np.zeros((0, GRID, GRID), np.float16)

    def __len__(self) -> int:
        return len(self._views)

    def __getitem__(self, row: int) -> View:
        return self._views[row]

    def add(self, view: View) -> int:
        if (row := len(self)) == len(self._depths):
            self._projections, self._depths = longer(self._projections), longer(self._depths)
        self._projections[row], self._depths[row] = view.projection, view.depth
        self._views.append(view)
        return row

    def sight(self, points: Floats, rows: Indices) -> "Sighting":
        return Sighting.of(points, self._projections, self._depths, rows)

    def facing(self, bounds: Floats) -> Indices:
        """The rows that may show some of a box. The rest have all of it out of range, or beyond one edge."""
        corners = np.vstack([np.where(_CORNERS, bounds[3:], bounds[:3]).T, np.ones(8)])
        x, y, z = (self._projections[: len(self)] @ corners).transpose(1, 0, 2)
        return np.flatnonzero(~np.array([x < 0, x > z, y < 0, y > z, z < 0, z > _RANGE]).all(axis=2).any(axis=0))

    def color_of(self, points: Floats, rows: Indices) -> Floats:
        """The median over the views that show them."""
        sighting = self.sight(points, rows)
        down, across = ((axis * sighting.framed * GRID).astype(int) for axis in (sighting.y, sighting.x))
        colors = np.array([self[row].colors[down[n], across[n]] for n, row in enumerate(rows)])
        return np.asarray(np.median(colors[sighting.seen] if sighting.seen.any() else colors[0], axis=0))


def longer(array: NDArray[Any]) -> NDArray[Any]:
    """With room for more rows."""
    return np.concatenate([array, np.zeros((len(array) // 2 + 16, *array.shape[1:]), array.dtype)])


def on_grid(depth: Floats, own: Intrinsics, color: Intrinsics) -> Floats:
    """A depth map, as `View` holds it."""
    middles = (np.arange(GRID) + 0.5) / GRID
    columns, rows = (
        np.floor(((middles - color.centre[axis]) / color.focal[axis] * own.focal[axis] + own.centre[axis]) * size)
        for axis, size in enumerate(depth.shape[::-1])
    )
    padded = np.pad(np.where(depth < _RANGE, depth, 0), 1)
    places = (
        np.clip(line + 1, 0, size + 1).astype(int) for line, size in zip((rows, columns), depth.shape, strict=True)
    )
    return np.asarray(padded[np.ix_(*places)], np.float16)


@dataclass(frozen=True)
class Sighting:
    """Some points in some views. Arrays are (views, points)."""

    x: Floats
    y: Floats
    framed: Flags  # Within the picture.
    seen: Flags  # The depth there is its own.
    vacated: Flags  # The view looks through its place, and so it was not there.

    @classmethod
    def of(cls, points: Floats, projections: Floats, depths: Floats, rows: Indices) -> Self:
        """In the `rows` of some views' stacked projections and depths."""
        chosen = projections[rows]
        x, y, z = (chosen[:, :, :3] @ points.T + chosen[:, :, 3:]).transpose(1, 0, 2)
        ahead = np.maximum(z, 0.05)
        x, y = x / ahead, y / ahead
        framed = (z > 0.05) & (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        cells = (y * framed * GRID).astype(np.intp) * GRID + (x * framed * GRID).astype(np.intp)
        measured = depths.reshape(-1)[rows[:, None] * GRID**2 + cells].astype(np.float32)
        beyond, slack = measured - z, 0.06 + 0.03 * z
        return cls(x, y, framed, framed & (np.abs(beyond) < slack), framed & (beyond > 1.5 * slack))

    def boxes(self, shown: Flags) -> Floats:
        """(views, 4): around the points that each view shows."""
        lows = [np.where(shown, axis, 1).min(axis=1) for axis in (self.x, self.y)]
        return np.column_stack([*lows, *(np.where(shown, axis, 0).max(axis=1) for axis in (self.x, self.y))])

    def within(self, boxes: Floats) -> Flags:
        left, top, right, bottom = boxes.T[..., None]
        return np.asarray((self.x >= left) & (self.x <= right) & (self.y >= top) & (self.y <= bottom))
