"""Splits a floor plan into rooms, at its doorways and narrowings."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse.csgraph import dijkstra

from spatioroute.geometry import Floats
from spatioroute.mapping.floor.paths import link_cells
from spatioroute.mapping.floor.plan import Cell, FloorPlan, Mask

Labels = NDArray[np.int32]

_SPUR = 0.4  # Metres. What is narrower was glimpsed through a door or a window, and is not a room.
_HALF_WIDTHS = (0.65, 0.55, 0.45, 0.35)  # Metres. An opening wider than twice the first parts no rooms.
_NARROWING = 0.85  # An opening must be narrower than this share of both rooms.
_LARGEST_HOLE = 6.0  # Square metres. A smaller unseen patch lies under furniture, and a larger one is not the room.
_SMALLEST = 1.2  # Square metres.


def split_floor(plan: FloorPlan, doorways: Mask) -> Labels:
    """Return each cell's room, counted from 1, or 0 for a wall and for what lies outside. `doorways` part rooms."""
    known = ndimage.binary_closing(plan.cells != Cell.UNSEEN, np.ones((3, 3)))
    holes = ndimage.label(ndimage.binary_fill_holes(known) & ~known)[0]
    known |= (holes > 0) & (np.bincount(holes.ravel())[holes] * plan.step**2 < _LARGEST_HOLE)
    inside = ndimage.binary_opening(known, np.ones((max(round(_SPUR / plan.step), 1),) * 2))
    inside &= (plan.cells != Cell.WALL) & ~doorways
    clearance = ndimage.distance_transform_edt(inside) * plan.step
    if not (seeds := _find_seeds(clearance)).any():
        return seeds
    graph = link_cells(np.where(inside, 1.0, np.inf), plan.step)
    sources = dijkstra(graph, False, np.flatnonzero(seeds), return_predecessors=True, min_only=True)[2]
    labels = np.where(sources >= 0, seeds.ravel()[sources.clip(0)], 0).reshape(seeds.shape)
    return _merge_across_wide_openings(labels, clearance, _SMALLEST / plan.step**2)


def _find_seeds(clearance: Floats) -> Labels:
    """Return a label for the middle of each open space. Narrower spaces are looked for in turn."""
    seeds = np.zeros(clearance.shape, np.int32)
    for half_width in _HALF_WIDTHS:
        pieces, count = ndimage.label(clearance > half_width)
        new = np.bincount(pieces.ravel(), seeds.ravel(), count + 1) == 0
        new[0] = False
        seeds += ((seeds.max() + new.cumsum()) * new)[pieces].astype(np.int32)
    return seeds


def _merge_across_wide_openings(labels: Labels, clearance: Floats, least_cells: float) -> Labels:
    """Return the labels, where two rooms are one if their opening is nearly as wide as either, or one is tiny."""
    count, openings = int(labels.max()) + 1, dict[tuple[int, int], float]()
    for first, second in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        border = (labels[first] != labels[second]) & (labels[first] > 0) & (labels[second] > 0)
        for one, other, width in zip(
            labels[first][border], labels[second][border], clearance[first][border], strict=True
        ):
            openings[one, other] = max(openings.get((one, other), 0), width)
    owner, cells = np.arange(count), np.bincount(labels.ravel(), minlength=count)
    widths = np.asarray(ndimage.maximum(clearance, labels, owner))
    for pair, width in sorted(openings.items(), key=lambda item: -item[1]):
        one, other = owner[list(pair)]
        if one != other and (
            width > _NARROWING * widths[[one, other]].min() or cells[[one, other]].min() < least_cells
        ):
            owner[owner == other] = one
            cells[one], widths[one] = cells[one] + cells[other], widths[[one, other]].max()
    owner[cells[owner] < least_cells] = 0
    return np.asarray(np.unique(owner, return_inverse=True)[1][labels], np.int32)
