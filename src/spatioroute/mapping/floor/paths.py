"""Ways across a floor plan, and places on it where a thing would fit. Both keep to floor that was seen to be free."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from spatioroute.geometry import Floats
from spatioroute.mapping.floor.plan import Cell, FloorPlan, Mask

SQUEEZE = 0.15  # Metres to either side. A scan makes every obstacle a little wider than it is.
_COMFORT = 0.45  # A way keeps this far from obstacles where it can.
_CLIMB = 6  # How many times a step costs more while getting off a seat than on open floor.
_FAR_GOAL = 4  # Metres of walking that are worth ending a metre nearer.


def shortest_way(plan: FloorPlan, start: Floats, seat: Mask, gaps: Floats) -> Floats | None:
    """The corners of a way. It may cross the `seat` where it starts. `gaps` says how far each cell is from the goal."""
    clearance = ndimage.distance_transform_edt(plan.cells < Cell.OBSTACLE) * plan.step
    open_floor = (plan.cells == Cell.FREE) & (clearance > SQUEEZE)
    costs = np.where(open_floor, 1 + 3 * np.maximum(1 - clearance / _COMFORT, 0), np.inf)
    costs = np.where(seat & ~open_floor, _CLIMB, costs)
    source = int(np.ravel_multi_index(plan.index(start), costs.shape))
    lengths, before = dijkstra(link_cells(costs, plan.step), directed=False, indices=source, return_predecessors=True)
    totals = np.where(open_floor.ravel(), lengths + _FAR_GOAL * gaps.ravel(), np.inf)
    if not np.isfinite(totals.min()):
        return None
    trail = [int(totals.argmin())]
    while trail[-1] != source:
        trail.append(int(before[trail[-1]]))
    points = plan.centres.reshape(-1, 2)[trail[::-1]]
    return _straightened(plan, np.vstack([start, points[1:]]), costs)


def link_cells(costs: Floats, step: float) -> sparse.csr_array:
    """Return the graph that joins each cell of finite cost to its eight neighbours."""
    numbers, flat, edges = np.arange(costs.size).reshape(costs.shape), costs.ravel(), []
    for first, second, length in (
        (numbers[:-1], numbers[1:], 1),
        (numbers[:, :-1], numbers[:, 1:], 1),
        (numbers[:-1, :-1], numbers[1:, 1:], 2**0.5),
        (numbers[:-1, 1:], numbers[1:, :-1], 2**0.5),
    ):
        weights = (flat[first] + flat[second]) * length * step / 2
        edges.append([part[np.isfinite(weights)] for part in (weights, first, second)])
    weights, starts, ends = (np.concatenate(column) for column in zip(*edges, strict=True))
    return sparse.csr_array((weights, (starts, ends)), shape=(costs.size, costs.size))


def _straightened(plan: FloorPlan, points: Floats, costs: Floats) -> Floats:
    """As few legs as a person can follow, none of them much tighter than the way that it replaces."""
    along = np.concatenate(
        [[0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1) * costs[plan.index(points[1:])])]
    )
    corners = [0]
    while (last := corners[-1]) < len(points) - 1:
        ahead = points[last + 1 :]
        lines = costs[plan.index(plan.line(np.broadcast_to(points[last], ahead.shape), ahead))]
        direct = lines.mean(axis=1) * np.linalg.norm(ahead - points[last], axis=1)
        corners.append(
            last + 1 + int(np.flatnonzero(direct <= 1.15 * (along[last + 1 :] - along[last])).max(initial=0))
        )
    return points[corners]


def room_for(plan: FloorPlan, usable: Mask, length: float, depth: float) -> Mask:
    """The cells that such a rectangle can cover while it lies wholly on `usable` ones, turned any way."""
    from scipy.signal import fftconvolve  # It is slow to import, and seldom needed.

    covered = np.zeros(usable.shape, bool)
    if (reach := int(np.hypot(length, depth) / 2 / plan.step) + 1) > max(usable.shape):
        return covered
    x, y = np.indices((2 * reach + 1,) * 2) * plan.step - reach * plan.step
    for turn in np.radians(np.arange(0, 180, 7.5)):
        along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
        shape = ((np.abs(along) <= length / 2) & (np.abs(across) <= depth / 2)).astype(np.float32)
        middles = fftconvolve(usable.astype(np.float32), shape, "same") > shape.sum() - 0.5
        if middles.any():
            covered |= fftconvolve(middles.astype(np.float32), shape, "same") > 0.5
    return covered
