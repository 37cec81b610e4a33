"""Splits a view into flat surfaces, which tell an object in a box from the floor, wall or table around it."""

from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from spatioroute.geometry import Floats
from spatioroute.mapping.tracking.views import GRID, Flags, View

_LEVEL, _PLUMB = 0.85, 0.4  # The upward part of a normal, above which a surface is level, and below which it is plumb.
_CREASE = 0.9  # The cosine between neighbouring normals, below which two surfaces part.
_OWN = 0.55  # The share of a surface that must lie in a box, for it to belong to what is boxed.

_known: "WeakKeyDictionary[View, Surfaces]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Surfaces:
    labels: NDArray[np.int16]  # (GRID, GRID), with 0 on edges and on what is not flat.
    sizes: NDArray[np.intp]
    level: Flags  # (GRID, GRID): the cells on surfaces that face up.

    @staticmethod
    def of(view: View) -> "Surfaces":
        """Worked out once, since the search for each further name goes through every view again."""
        if view not in _known:
            _known[view] = Surfaces._found_in(view)
        return _known[view]

    @classmethod
    def _found_in(cls, view: View) -> Self:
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
        return cls(labels.astype(np.int16), np.bincount(labels.ravel()), level)

    def in_box(self, box: Floats) -> tuple[tuple[slice, slice], Flags]:
        """A box's cells, and which of them are not on a surface that carries on outside it."""
        left, top = (box[:2] * GRID).round().astype(int).clip(0, GRID - 1)
        right, bottom = np.maximum((box[2:] * GRID).round().astype(int), [left + 1, top + 1])
        window = slice(top, bottom), slice(left, right)
        labels = self.labels[window]
        own = np.bincount(labels.ravel(), minlength=len(self.sizes)) >= _OWN * self.sizes
        own[0] = True
        return window, own[labels]
