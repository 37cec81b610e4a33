"""The oriented box on which every gap, relation and obstacle is measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from spatioroute.geometry import Floats

Triple = tuple[float, float, float]
Indices = Sequence[int] | NDArray[np.intp]

_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_THINNEST = 1e-3  # Metres. A footprint keeps some area, so that shares of it can be computed.


def triple(values: ArrayLike, digits: int = 6) -> Triple:
    """Return three numbers as a rounded tuple of plain floats."""
    x, y, z = (round(float(value), digits) + 0.0 for value in np.asarray(values))
    return x, y, z


def yaw_axes(degrees: ArrayLike) -> Floats:
    """Return (..., 2, 2) matrices whose rows are the x and y axes of a frame that is turned anticlockwise."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.stack([np.stack([cos, sin], axis=-1), np.stack([-sin, cos], axis=-1)], axis=-2)


@dataclass(frozen=True)
class Box:
    """An upright box, in metres. `size` is along its own axes, which are turned `yaw` degrees anticlockwise."""

    centre: Triple
    size: Triple
    yaw: float = 0

    @classmethod
    def between(cls, low: ArrayLike, high: ArrayLike) -> Self:
        """Return the axis-aligned box with these opposite corners."""
        return cls(triple(np.add(low, high) / 2), triple(np.subtract(high, low)))

    @property
    def outline(self) -> Floats:
        """The (4, 2) corners of its footprint, in turn."""
        return np.asarray(_CORNERS * self.size[:2] @ yaw_axes(self.yaw) + self.centre[:2])

    @property
    def corners(self) -> Floats:
        """Its (8, 3) corners."""
        heights = self.centre[2] + np.repeat([-0.5, 0.5], 4) * self.size[2]
        return np.column_stack([np.tile(self.outline, (2, 1)), heights])

    @cached_property
    def bounds(self) -> tuple[Triple, Triple]:
        """The low and high corners of the axis-aligned box around it."""
        half = np.append(self.size[:2] @ np.abs(yaw_axes(self.yaw)), self.size[2]) / 2
        return triple(self.centre - half, 4), triple(self.centre + half, 4)

    def scaled(self, factor: float) -> "Box":
        """Return the box with all lengths multiplied, about the world's origin."""
        return Box(triple(np.multiply(self.centre, factor)), triple(np.multiply(self.size, factor)), self.yaw)


@dataclass(frozen=True, eq=False)
class Boxes:
    """Many boxes as arrays, to be measured all at once. Index it with a list to take some of them."""

    centres: Floats  # (boxes, 3)
    sizes: Floats  # (boxes, 3)
    yaws: Floats  # (boxes,)

    @classmethod
    def of(cls, boxes: Sequence[Box]) -> Self:
        rows = np.reshape([(*box.centre, *box.size, box.yaw) for box in boxes], (-1, 7)).astype(float)
        return cls(rows[:, :3], rows[:, 3:6], rows[:, 6])

    def __len__(self) -> int:
        return len(self.yaws)

    def __getitem__(self, indices: Indices) -> "Boxes":
        chosen = np.asarray(indices, np.intp)
        return Boxes(self.centres[chosen], self.sizes[chosen], self.yaws[chosen])

    @property
    def bottoms(self) -> Floats:
        return np.round(self.centres[:, 2] - self.sizes[:, 2] / 2, 6)

    @property
    def tops(self) -> Floats:
        return np.round(self.centres[:, 2] + self.sizes[:, 2] / 2, 6)

    @cached_property
    def axes(self) -> Floats:
        return yaw_axes(self.yaws)

    @cached_property
    def outlines(self) -> Floats:
        """The (boxes, 4, 2) corners of the footprints."""
        return np.asarray(
            _CORNERS * np.maximum(self.sizes[:, None, :2], _THINNEST) @ self.axes + self.centres[:, None, :2]
        )

    @cached_property
    def footprints(self) -> NDArray[Any]:
        """The (boxes,) footprints, as shapely polygons."""
        return np.asarray(shapely.polygons(self.outlines))

    def padded(self, margin: float) -> "Boxes":
        """Return the boxes, wider by `margin` metres on every side."""
        return Boxes(self.centres, self.sizes + 2 * margin, self.yaws)

    def bounds(self, yaw: float = 0) -> tuple[Floats, Floats]:
        """Return the (boxes, 3) low and high corners of each box's bounds, in a frame turned by `yaw` degrees."""
        outlines = self.outlines @ yaw_axes(yaw).T
        return np.column_stack([outlines.min(axis=1), self.bottoms]), np.column_stack([outlines.max(axis=1), self.tops])

    def gaps_from(self, points: Floats) -> Floats:
        """Return the (points, boxes) metres from each (x, y) point to each footprint: 0 inside it."""
        outside = np.maximum(np.abs(self._localise(points)) - self.sizes[:, :2] / 2, 0)
        return np.asarray(np.hypot(outside[..., 0], outside[..., 1]))

    def nearest_points(self, points: Floats) -> Floats:
        """Return the (points, boxes, 2) place on each footprint that is nearest to each (x, y) point."""
        local = self._localise(points).clip(-self.sizes[:, :2] / 2, self.sizes[:, :2] / 2)
        return np.asarray(local[..., :1] * self.axes[:, 0] + local[..., 1:] * self.axes[:, 1] + self.centres[:, :2])

    def widths_across(self, directions: Floats) -> Floats:
        """Return how wide each footprint is across a line of sight, for (..., boxes, 2) unit directions."""
        along = [np.abs((directions * self.axes[:, axis]).sum(axis=-1)) for axis in (0, 1)]
        return np.asarray(along[1] * self.sizes[:, 0] + along[0] * self.sizes[:, 1])

    def floor_gaps(self, others: "Boxes") -> Floats:
        """Return the (boxes, others) metres between footprints."""
        return np.asarray(shapely.distance(self.footprints[:, None], others.footprints))

    def gaps(self, others: "Boxes") -> Floats:
        """Return the (boxes, others) metres between the nearest points of two boxes."""
        return np.asarray(np.hypot(self.floor_gaps(others), np.minimum(self._shared_heights(others), 0)))

    def shared_areas(self, others: "Boxes") -> Floats:
        """Return the (boxes, others) square metres that two footprints share."""
        areas = np.zeros((len(self), len(others)))
        own, other = shapely.STRtree(others.footprints).query(self.footprints)
        areas[own, other] = shapely.area(shapely.intersection(self.footprints[own], others.footprints[other]))
        return areas

    def overlaps(self, others: "Boxes") -> tuple[Floats, Floats]:
        """Return two (boxes, others) arrays: the 3D IoU, and the share of each box that lies inside each other."""
        shared = self.shared_areas(others) * np.maximum(self._shared_heights(others), 0)
        own, other = self.sizes.prod(axis=1)[:, None] + 1e-9, others.sizes.prod(axis=1)
        return shared / (own + other - shared), shared / own

    def _shared_heights(self, others: "Boxes") -> Floats:
        """Return the (boxes, others) metres of height that two boxes share: negative if one is above the other."""
        return np.asarray(np.minimum.outer(self.tops, others.tops) - np.maximum.outer(self.bottoms, others.bottoms))

    def _localise(self, points: Floats) -> Floats:
        """Return the (points, boxes, 2) points in each box's own frame."""
        x, y = (points[:, None, axis] - self.centres[:, axis] for axis in (0, 1))
        return np.asarray(x[..., None] * self.axes[..., 0] + y[..., None] * self.axes[..., 1])
