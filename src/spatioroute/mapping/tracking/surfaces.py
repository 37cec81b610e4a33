"""Splits a view into flat surfaces, which tell an object in a box from the floor, wall or table around it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from spatioroute.mapping.tracking.views import GRID, Flags, View
from spatioroute.scenes.cameras import Floats

_LEVEL, _PLUMB = 0.85, 0.4  # The upward part of a normal, above which a surface is level, and below which it is plumb.
_CREASE = 0.9  # The cosine between neighbouring normals, below which two surfaces part.
_OWN = 0.55  # The share of a surface that must lie in a box, for it to belong to what is boxed.
_ROUGH = 0.1  # Metres by which the readings of one floor differ.
_LEAST_LEVEL = 150  # Cells that a level surface must cover, to be taken for a floor.


@dataclass(frozen=True)
class Surfaces:
    points: Floats  # (GRID, GRID, 3)
    labels: NDArray[np.int32]  # 0 on edges, and on what is not flat.
    sizes: NDArray[np.intp]
    level: Flags  # Facing up.

    @classmethod
    def of(cls, view: View) -> Self:
        points = view.points()
        padded = np.pad(points, ((2, 2), (2, 2), (0, 0)), mode="edge")
        across, down = padded[2:-2, 4:] - padded[2:-2, :-4], padded[4:, 2:-2] - padded[:-4, 2:-2]
        normals = np.cross(down, across)
        normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-12
        beside = np.pad(normals, ((1, 1), (1, 1), (0, 0)), mode="edge")
        bend = np.minimum(
            (beside[1:-1, 2:] * beside[1:-1, :-2]).sum(axis=2), (beside[2:, 1:-1] * beside[:-2, 1:-1]).sum(axis=2)
        )
        longest = np.maximum(np.linalg.norm(across, axis=2), np.linalg.norm(down, axis=2))
        smooth = (bend > _CREASE) & (longest < 0.2 * view.depth)
        level = smooth & (normals[..., 2] > _LEVEL)
        labels, count = ndimage.label(level)
        upright = ndimage.label(smooth & (np.abs(normals[..., 2]) < _PLUMB))[0]
        labels = np.where(upright > 0, upright + count, labels)
        return cls(points, labels, np.bincount(labels.ravel()), level)

    def lowest_level(self) -> float | None:
        """The height of the lowest large surface that faces up."""
        heights = self.points[..., 2][self.level]
        return float(np.sort(heights)[_LEAST_LEVEL // 2]) if len(heights) >= _LEAST_LEVEL else None

    def level_near(self, height: float) -> float:
        """The middle height of the level surface that starts there."""
        heights = self.points[..., 2][self.level]
        return float(np.median(heights[np.abs(heights - height) < _ROUGH]))

    def in_box(self, box: Floats) -> tuple[tuple[slice, slice], Flags]:
        """A box's cells, and which of them are not on a surface that carries on outside it."""
        left, top = (box[:2] * GRID).round().astype(int).clip(0, GRID - 1)
        right, bottom = np.maximum((box[2:] * GRID).round().astype(int), [left + 1, top + 1])
        window = slice(top, bottom), slice(left, right)
        labels = self.labels[window]
        own = np.bincount(labels.ravel(), minlength=len(self.sizes)) >= _OWN * self.sizes
        own[0] = True
        return window, own[labels]
