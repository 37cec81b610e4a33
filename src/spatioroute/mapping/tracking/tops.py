"""What depth shows of an object's top: whether it is bare, and on which side a seat has its back."""

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping.tracking.views import Indices, Views

_CELL, _RIM = 0.06, 0.08  # Metres. A box's rim is left out, since it may take in a wall or a neighbour.
_AROUND = 0.3  # Metres above and below a box's top, in which its surface and what stands on that are looked for.
_SEEN = 0.7  # The share of a top that must have been seen.
_FLAT, _PLAIN = 0.03, 40  # By no more metres, or levels of a colour, may a cell differ. Depth cannot show a magazine.
_BACK = 0.33  # The share of a seat's depth that its back lies in.
_MORE_THAN_FRONT = 0.3  # By this share of its length, more of a back must be high than of the side opposite.


def is_bare(box: FittedBox, views: Views, rows: Indices) -> bool:
    """Return whether some views show most of a box's top, and that is flat and of one colour all over."""
    shape = np.floor((box.sides[:2] - 2 * _RIM) / _CELL).astype(int)
    if shape.min() < 2:
        return False
    points = np.concatenate([views[row].points().reshape(-1, 3) for row in rows]) @ box.axes.T
    colors = np.concatenate([views[row].colors.reshape(-1, 3) for row in rows])
    cells = np.floor((points[:, :2] - box.low[:2] - _RIM) / _CELL)
    inside = ((cells >= 0) & (cells < shape)).all(axis=1) & (np.abs(points[:, 2] - box.high[2]) < _AROUND)
    flat = np.ravel_multi_index(tuple(cells[inside].astype(int).T), tuple(shape))
    if ((counts := np.bincount(flat, minlength=shape.prod())) > 0).mean() < _SEEN:
        return False
    readings = (points[inside, 2], *colors[inside].T)
    means = np.array([np.bincount(flat, own, shape.prod())[counts > 0] / counts[counts > 0] for own in readings])
    height, *color = np.abs(means - np.median(means, axis=1, keepdims=True)).max(axis=1)
    return bool(height < _FLAT and max(color) < _PLAIN)


def find_facing(box: FittedBox, points: Floats) -> float | None:
    """Return the degrees in which a seat faces, which is away from its longest high side. None means it has no back."""
    own = points @ box.axes.T
    high = (own[own[:, 2] > box.high[2] - 0.2 * box.sides[2], :2] - box.low[:2]) / (box.sides[:2] + 1e-3)
    shares, lengths = [], []
    for axis, edge in (
        (0, 0),
        (1, 0),
        (0, 1),
        (1, 1),
    ):  # A back on each of these sides faces 0, 90, 180 and 270 degrees.
        along = high[np.abs(high[:, axis] - edge) < _BACK, 1 - axis]
        shares.append(np.count_nonzero(np.histogram(along, 8, (0, 1))[0]) / 8)
        lengths.append(shares[-1] * box.sides[1 - axis])
    side = int(np.argmax(np.array(lengths) * (np.subtract(shares, np.roll(shares, 2)) + 1)))
    if shares[side] - shares[side - 2] < _MORE_THAN_FRONT:
        return None
    return float(round(np.degrees(box.yaw) + 90 * side) % 360)
