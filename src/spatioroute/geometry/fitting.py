"""Fits an upright box to a cloud of points."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spatioroute.geometry import Floats

_YAWS = np.radians(np.arange(-45, 45, 5))
_AXES = np.stack([np.cos([*_YAWS, *(_YAWS + np.pi / 2)]), np.sin([*_YAWS, *(_YAWS + np.pi / 2)])]).astype(np.float32)
_STRAYS = 0.015  # The share of points left outside, at each end.
_CLEARLY = 1.5  # The factor by which another yaw must fit better than the usual one.


@dataclass(frozen=True)
class FittedBox:
    """The upright box that fits some points best, with the axis-aligned bounds of those points."""

    yaw: float  # Radians.
    low: Floats  # Its corners, along its own axes.
    high: Floats
    bounds: Floats  # The low and high corners of the points, along the world's axes.

    @classmethod
    def around(
        cls, points: Floats, strays: float = _STRAYS, snug: bool = False, usual_yaw: float | None = None
    ) -> Self:
        """Return the box of (n, 3) points. It takes `usual_yaw`, in radians, unless another fits clearly better."""
        ordered = np.sort(np.column_stack([points[:, :2] @ _AXES, points]), axis=0)
        trim = int(len(points) * strays)
        low, high = ordered[trim], ordered[-1 - trim]
        sides = (high - low)[:-3].reshape(2, -1)
        costs = (sides + 0.1).prod(axis=0)
        if snug:  # Two sides of a cupboard fit a diagonal box as well as their own, but lie along the edges of one.
            along = points[:, :2] @ _AXES
            to_edges = np.minimum(np.abs(along - low[:-3]), np.abs(along - high[:-3])).reshape(len(points), 2, -1)
            costs = costs * (to_edges.min(axis=1).mean(axis=0) + 0.05)
        if usual_yaw is not None:
            costs[np.cos(4 * (_YAWS - usual_yaw)).argmax()] /= _CLEARLY
        best = int(costs.argmin())
        own = [best, best + len(_YAWS), -1]
        return cls(float(_YAWS[best]), low[own], high[own], np.concatenate([low[-3:], high[-3:]]))

    @property
    def sides(self) -> Floats:
        return np.asarray(self.high - self.low)

    @property
    def axes(self) -> Floats:
        """(3, 3): its own, as rows."""
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])

    @property
    def diagonal(self) -> float:
        return float(np.linalg.norm(self.sides))

    def down_to(self, floor: float) -> Self:
        low, bounds = self.low.copy(), self.bounds.copy()
        low[2] = bounds[2] = min(floor, self.high[2])
        return replace(self, low=low, bounds=bounds)

    def up_to(self, top: float) -> Self:
        high, bounds = self.high.copy(), self.bounds.copy()
        high[2] = bounds[5] = max(top, self.high[2])
        return replace(self, high=high, bounds=bounds)

    def holds(self, points: Floats, margin: float = 0) -> NDArray[np.bool_]:
        own = points @ self.axes.T
        return np.asarray(((own >= self.low - margin) & (own <= self.high + margin)).all(axis=1))
