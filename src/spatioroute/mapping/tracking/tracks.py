"""One object's points, weighed against every view that should show them.

The points are projected into each view, and get its score only if a detection sits where they land. So a wrong depth,
or a false detection, finds little support.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from spatioroute.geometry import Floats
from spatioroute.geometry.bounds import overlap, padded
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping.priors import Priors
from spatioroute.mapping.tracking.evidence import Evidence
from spatioroute.mapping.tracking.views import GRID, Flags, Indices, View

_SAMPLE, _MOST_POINTS, _LEAST_POINTS = 100, 500, 8
_BOXES_TRIED = 3  # In each view, those that agree best.
_MATCH = 0.03  # The score that a detection must give, to be the object's own.
_SEED_CELLS = 15  # Along a first detection's diagonal. One view's points lie further apart than many views'.
_MOST_CELLS = 40  # Along a side, when points are split into pieces.


@dataclass(frozen=True, eq=False)
class Track:
    serial: int  # It stays the same for as long as the object is tracked.
    points: Floats
    box: FittedBox
    name_scores: Floats  # (names,): how well each name fits.
    total: float  # Its score, summed over all views.
    views: float  # How many should show it. One that shows a part counts as a part.
    rows: Indices  # The views that detected it, best first,
    slots: Indices  # the detection in each,
    view_scores: Floats  # and the score from each.
    last_seen: int  # The last view that showed its surfaces, detected or not.

    @property
    def label(self) -> int:
        return int(self.name_scores.argmax())

    @property
    def support(self) -> float:
        return self.total / (self.views + 1)

    @property
    def strength(self) -> float:
        return self.total * self.support

    @cached_property
    def claims(self) -> list[tuple[int, int]]:
        return list(zip(self.rows.tolist(), self.slots.tolist(), strict=True))

    @cached_property
    def probe(self) -> Floats:
        """A few points, which tell whether a view has anything to say of it."""
        return np.asarray(self.points[np.linspace(0, len(self.points) - 1, 16).astype(int)])


def score_track(serial: int, points: Floats, evidence: Evidence, priors: Priors) -> Track:
    """Return the track of (n, 3) world points, scored against the detections of each view that should show them."""
    config, box = evidence.config, FittedBox.around(points)
    rows = evidence.views.facing(box.bounds)
    sighting = evidence.views.sight(points[:: len(points) // _SAMPLE + 1], rows)
    outlines, shown = sighting.boxes(sighting.seen), sighting.seen.mean(axis=1)
    expected = np.clip((shown - 0.1) / 0.4, 0, 1) * (outlines[:, 2:] > outlines[:, :2]).all(axis=1)
    rows, outlines, expected = (column[expected > 0] for column in (rows, outlines, expected))

    agreement = overlap(outlines[:, None] + np.array([-1, -1, 1, 1]) / (2 * GRID), evidence.boxes[rows])
    slots = np.argsort(-agreement, axis=1)[:, :_BOXES_TRIED]
    agreement = np.take_along_axis(agreement * (agreement > config.match_iou), slots, axis=1)
    scores = np.sqrt(agreement)[..., None] * evidence.scores[rows[:, None], slots]  # (views, boxes, names)

    rise = 0 if evidence.floor is None else box.low[2] - evidence.floor
    likeness = priors.likeness(box.sides, rise) + 0.02
    # An odd size counts against there being an object at all. A very usual one only helps to name it.
    totals = expected @ scores.max(axis=1) * np.minimum(likeness, 1) ** config.size_prior
    name_scores = totals * np.maximum(likeness, 1) ** config.usual_size_prior * priors.counts**config.frequency_prior
    label = int(name_scores.argmax())
    own = scores[..., label].max(axis=1) * expected
    slots = slots[np.arange(len(rows)), scores[..., label].argmax(axis=1)]
    best = np.argsort(-own, kind="stable")[: np.count_nonzero(own > _MATCH)]
    last_seen = int(rows[expected > 0.5].max(initial=rows.min(initial=len(evidence.views) - 1)))
    total, views = float(totals[label]), float(expected.sum())
    return Track(serial, points, box, name_scores, total, views, rows[best], slots[best], own[best], last_seen)


def refine_track(track: Track, evidence: Evidence, priors: Priors) -> Track:
    """Return the track with the points that most of its detections share. This adds its far side and drops walls."""
    config = evidence.config
    best, size = slice(config.best_views), track.box.diagonal
    reach = padded(track.box.bounds, 0.1 + 0.4 * size)
    points = evidence.carve(track.rows[best], track.slots[best], track.view_scores[best], reach, config.carve_share)
    if len(points) >= _LEAST_POINTS:
        points = points[largest_piece(points, track.box.holds(points, 0.03) + 1e-3, size / config.cells)]
    if len(points) < _LEAST_POINTS:
        return track
    kept = np.linspace(0, len(points) - 1, min(len(points), _MOST_POINTS)).astype(int)
    other = score_track(track.serial, points[kept], evidence, priors)
    return other if other.total >= config.refine_ratio * track.total else track


def complete_points(track: Track, evidence: Evidence) -> Floats:
    """Return (n, 3) world points: the track's own, and those of each detection of its name that encloses them.

    Most views of a long sofa show only one end, so the track alone is too short.
    """
    config = evidence.config
    rows = evidence.views.facing(track.box.bounds)
    sighting = evidence.views.sight(track.points[::5], rows)
    shown = sighting.seen.mean(axis=1) > 0.1
    rows, outlines = rows[shown], sighting.boxes(sighting.seen)[shown, None]
    boxes, size = evidence.boxes[rows], track.box.diagonal
    around = overlap(outlines, boxes, of_first=True) > config.part_share
    weights = around * evidence.scores[rows, :, track.label] * overlap(outlines, boxes) ** 0.25
    if (strong := weights.max(axis=1) > 0.3 * track.support).sum() < 2:
        return track.points
    rows, weights, reach = rows[strong], weights[strong], padded(track.box.bounds, 0.05 + 0.3 * size)
    more = evidence.carve(rows, weights.argmax(axis=1), weights.max(axis=1), reach, config.gather_share)
    points = np.concatenate([track.points, more])
    own = np.arange(len(points)) < len(track.points)
    points = points[own | largest_piece(points, own * 1.0, size / config.cells)]
    cells = (points / max(0.015, size / 60)).round().astype(np.int64) @ [2**40, 2**20, 1]
    return np.asarray(points[np.unique(cells, return_index=True)[1]])  # So that a side seen often weighs no more.


def seed_points(view: View, box: Floats, points: Floats, central: Floats) -> Floats:
    """Return those of one detection's points that make its main piece. `central` weighs each."""
    distance = np.median(np.linalg.norm(points - view.pose[:3, 3], axis=1))
    diagonal = float(distance * np.hypot(*(box[2:] - box[:2]) / view.intrinsics.focal))
    return np.asarray(points[largest_piece(points, central, max(diagonal / _SEED_CELLS, 0.04))])


def largest_piece(points: Floats, weights: Floats, cell: float) -> Flags:
    cell = max(cell, 0.03, float(np.ptp(points, axis=0).max()) / _MOST_CELLS)
    cells = tuple(((points - points.min(axis=0)) / cell).astype(int).T)
    filled = np.zeros([axis.max() + 1 for axis in cells], bool)
    filled[cells] = True
    pieces = ndimage.label(filled, np.ones((3, 3, 3)))[0][cells]
    return np.asarray(pieces == np.bincount(pieces, weights).argmax())
