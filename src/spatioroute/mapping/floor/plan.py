"""A room from above, as a grid."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spatioroute.geometry import Floats

Mask = NDArray[np.bool_]

_CELL = 0.05  # Metres,
_MOST_CELLS = 1_500_000  # unless there would be more than this many.
_BORDER = 0.3  # Metres of unseen cells around all that is known.
UNSEEN_COLOR, _FLOOR_COLOR, _OBSTACLE_COLOR, WALL_COLOR = (
    (238, 238, 242),
    (226, 212, 188),
    (178, 164, 142),
    (35, 35, 40),
)

STEP_OVER, HEAD = 0.15, 1.9  # Metres above the floor, between which a thing is in the way.
BOXED_HEAD = 1.5  # For a map of boxes alone, where a lamp's or a shelf's box would block much floor that is free.


class Cell(IntEnum):
    UNSEEN = 0
    FREE = 1
    OBSTACLE = 2  # It stops a walk.
    WALL = 3  # It also stops sight and reach.


@dataclass(frozen=True, eq=False)
class FloorPlan:
    origin: Floats  # The low corner.
    step: float
    cells: NDArray[np.uint8]  # (x, y), of `Cell`.
    colors: NDArray[np.uint8] | None = None  # (x, y, 3), for a plan that was scanned.
    height: float | None = None  # From floor to ceiling, if both were seen.

    @classmethod
    def around(cls, points: Floats) -> "FloorPlan":
        """A plan that is all unseen, to be filled in."""
        low, high = points[:, :2].min(axis=0) - _BORDER, points[:, :2].max(axis=0) + _BORDER
        step = max(_CELL, float(np.prod(high - low) / _MOST_CELLS) ** 0.5)
        return cls(low.astype(float), step, np.zeros(np.ceil((high - low) / step).astype(int), np.uint8))

    @cached_property
    def has_floor(self) -> bool:
        return bool((self.cells == Cell.FREE).any())

    @cached_property
    def centres(self) -> Floats:
        """(x, y, 2)."""
        return np.asarray((np.moveaxis(np.indices(self.cells.shape), 0, -1) + 0.5) * self.step + self.origin)

    def index(self, points: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """A point beyond the plan gets a cell of its border, which is unseen."""
        x, y = (
            np.clip((points[..., axis] - self.origin[axis]) / self.step, 0, size - 1).astype(np.intp)
            for axis, size in enumerate(self.cells.shape)
        )
        return x, y

    def at(self, points: Floats) -> NDArray[np.uint8]:
        return np.asarray(self.cells[self.index(points)])

    def line(self, starts: Floats, ends: Floats) -> Floats:
        """(..., steps, 2): points from each start to each end, no further apart than a cell."""
        steps = int(min(np.linalg.norm(ends - starts, axis=-1).max(initial=0) / self.step, max(self.cells.shape))) + 2
        return np.asarray(starts[..., None, :] + np.linspace(0, 1, steps)[:, None] * (ends - starts)[..., None, :])

    def covered(self, outline: Floats, margin: float = 0) -> Mask:
        """The cells within a rectangle, given by its corners in turn. A thin one still covers a line of them."""
        mask, margin = np.zeros(self.cells.shape, bool), margin + self.step / 2
        x, y = self.index(np.array([outline.min(axis=0) - 2 * margin, outline.max(axis=0) + 2 * margin]))
        window = slice(x[0], x[1] + 1), slice(y[0], y[1] + 1)
        first, second = outline[1] - outline[0], outline[3] - outline[0]
        along = (longer := max(first, second, key=lambda side: float(side @ side))) / (np.hypot(*longer) + 1e-9)
        axes = np.array([along, [-along[1], along[0]]]) if along.any() else np.eye(2)
        halves = np.abs((outline[0] - outline.mean(axis=0)) @ axes.T)
        mask[window] = (np.abs((self.centres[window] - outline.mean(axis=0)) @ axes.T) <= halves + margin).all(axis=2)
        return mask

    def blocked(self, outline: Floats) -> "FloorPlan":
        return replace(self, cells=np.maximum(self.cells, self.covered(outline) * np.uint8(Cell.OBSTACLE)))

    def scaled(self, factor: float) -> "FloorPlan":
        return replace(
            self, origin=self.origin * factor, step=self.step * factor, height=self.height and self.height * factor
        )

    def picture(self) -> NDArray[np.uint8]:
        """(rows, columns, 3), with +y at the top."""
        plain = np.array([UNSEEN_COLOR, _FLOOR_COLOR, _OBSTACLE_COLOR, WALL_COLOR], np.uint8)[self.cells]
        seen = np.isin(self.cells, (Cell.FREE, Cell.OBSTACLE))[..., None]
        return np.rot90(plain if self.colors is None else np.where(seen, self.colors, plain))

    def arrays(self) -> dict[str, NDArray[Any]]:
        assert self.colors is not None
        return {
            "grid": np.array([*self.origin, self.step, self.height or 0]),
            "cells": self.cells,
            "colors": self.colors,
        }

    @classmethod
    def of_arrays(cls, arrays: dict[str, NDArray[Any]]) -> "FloorPlan":
        *origin, step, height = arrays["grid"].tolist()
        return cls(np.array(origin), step, arrays["cells"], arrays["colors"], height or None)
