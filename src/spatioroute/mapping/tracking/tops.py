"""What depth shows of an object's top: whether it is bare, and on which side a seat has its back."""

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping.tracking.views import Indices, Views

_CELL, _RIM = 0.06, 0.08  # Metres. A box's rim is left out, since it may take in a wall or a neighbour.
_BELOW, _ABOVE = 0.3, 0.3  # Metres around a box's top, in which its surface and what stands on that are looked for.
_SEEN = 0.7  # The share of a top that must have been seen,
_FLAT = 0.035  # and the metres by which nothing may rise from it.
_LEANING = 0.2  # The share of its half-depth by which a seat's high points must lie off its middle.


def is_bare(box: FittedBox, views: Views, rows: Indices) -> bool:
    """Return whether some views show most of a box's top, and nothing stands on it. Paper is too thin to tell."""
    shape = np.floor((box.sides[:2] - 2 * _RIM) / _CELL).astype(int)
    if shape.min() < 2:
        return False
    points = np.concatenate([views[row].points().reshape(-1, 3) for row in rows]) @ box.axes.T
    points = points[(points[:, 2] > box.high[2] - _BELOW) & (points[:, 2] < box.high[2] + _ABOVE)]
    cells = np.floor((points[:, :2] - box.low[:2] - _RIM) / _CELL).astype(int)
    inside = ((cells >= 0) & (cells < shape)).all(axis=1)
    flat, heights = np.ravel_multi_index(tuple(cells[inside].T), tuple(shape)), points[inside, 2]
    counts = np.bincount(flat, minlength=shape.prod())
    if (counts > 0).mean() < _SEEN:
        return False
    means = np.bincount(flat, heights, shape.prod())[counts > 0] / counts[counts > 0]
    return bool(np.abs(means - np.median(means)).max() < _FLAT)


def find_facing(box: FittedBox, points: Floats) -> float | None:
    """Return the degrees in which a seat faces, which is away from its highest points, or None if it has no back."""
    own = points @ box.axes.T
    high = own[own[:, 2] > box.high[2] - 0.15 * box.sides[2], :2]
    leaning = (high.mean(axis=0) - (box.low + box.high)[:2] / 2) / (box.sides[:2] / 2 + 1e-3)
    axis = int(np.abs(leaning).argmax())
    if abs(leaning[axis]) < _LEANING:
        return None
    return float(round(np.degrees(box.yaw) + 90 * axis + 180 * (leaning[axis] > 0)) % 360)
