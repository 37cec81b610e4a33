"""Every view so far and what was detected in it, stacked so that an object is weighed against them all at once."""

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.geometry.bounds import overlap
from spatioroute.mapping.tracking.config import MapperConfig
from spatioroute.mapping.tracking.floor_height import FloorHeight
from spatioroute.mapping.tracking.surfaces import Surfaces
from spatioroute.mapping.tracking.views import Flags, Indices, View, Views, longer
from spatioroute.models.vision.detector import Detections

_SLOTS = 48  # A view's most boxes.
_CONSIDERED = 200  # Of the detector's, before those that coincide are joined.
_POINTS = 128  # Kept of each box.
_OWN = 0.15  # A box with less than this share on surfaces of its own is flat on a wall or a table: all of it is kept.


class Evidence:
    """Arrays are (views, slots, ...), and a row is a view's place among `views`."""

    def __init__(self, names: int, config: MapperConfig) -> None:
        self.config = config
        self.views = Views()
        self.boxes = np.zeros((0, _SLOTS, 4), np.float32)
        self.scores = np.zeros((0, _SLOTS, names), np.float32)
        self.clouds = np.zeros((0, _SLOTS, _POINTS, 3), np.float32)  # NaN for a box with no depth.
        self._floor = FloorHeight()

    def add(self, view: View, found: Detections) -> dict[int, Floats]:
        """Gives, for each slot that has points, how near each lies to the middle of its box."""
        self._floor.add(view.points(), Surfaces.of(view))
        if self._floor.glossy and (ground := self.ground) is not None:
            view = view.ended_at(ground, self.config.floor_margin)
        row = self.views.add(view)
        if row == len(self.boxes):
            self.boxes, self.scores, self.clouds = (longer(own) for own in (self.boxes, self.scores, self.clouds))
        surfaces, central = Surfaces.of(view), {}
        self.clouds[row] = np.nan
        if not (distinct := _distinct(found, self.config)):
            return {}
        points = view.points()
        for slot, (box, scores) in enumerate(distinct):
            self.boxes[row, slot], self.scores[row, slot] = box, scores
            if sample := sample_box(points, surfaces, box):
                self.clouds[row, slot], central[slot] = sample
        return central

    @property
    def floor(self) -> float | None:
        """The height that nearly all of the floor's readings lie above. It is None until a floor is seen."""
        return self._floor.bottom

    @property
    def ground(self) -> float | None:
        """The height of the middle of the floor's readings, from which other heights are measured."""
        return self._floor.middle(self.config.floor_margin)

    def off_floor(self, points: Floats) -> Flags:
        """Return which points lie clear of the floor. A patch of floor would join an object to its neighbour."""
        if self.floor is None:
            return np.ones(len(points), bool)
        return np.asarray(np.abs(points[:, 2] - self.floor) > self.config.floor_margin)

    def carve(self, rows: Indices, slots: Indices, weights: Floats, bounds: Floats, share: float) -> Floats:
        """Of the points of some detections, those within `bounds` that lie in this `share` of their boxes."""
        points = self.clouds[rows, slots, :: 1 + len(rows) // 11].reshape(-1, 3)
        points = points[((points > bounds[:3]) & (points < bounds[3:])).all(axis=1) & self.off_floor(points)]
        sighting = self.views.sight(points, rows)
        boxed = sighting.within(self.boxes[rows, slots] + np.array([-1, -1, 1, 1], np.float32) * 0.01)
        inside = weights @ (boxed & sighting.seen)
        outside = weights @ ((~boxed & sighting.framed) * np.where(sighting.seen, 1, self.config.occluded_weight))
        return np.asarray(points[inside >= share * (inside + outside)])


def _distinct(found: Detections, config: MapperConfig) -> list[tuple[Floats, Floats]]:
    """One box for each group that coincides, with the best score that any of them has for each name."""
    best = found.scores.max(axis=1, initial=0)
    order = np.argsort(-best)[: min(np.count_nonzero(best >= config.min_score), _CONSIDERED)]
    boxes, scores = found.boxes[order].clip(0, 1), found.scores[order]
    same = (overlap(boxes[:, None], boxes) > config.same_box_iou) | np.eye(len(order), dtype=bool)
    left, kept = np.ones(len(order), bool), list[tuple[Floats, Floats]]()
    for number in range(len(order)):
        if left[number] and len(kept) < _SLOTS:
            kept.append((boxes[number], scores[left & same[number]].max(axis=0)))
            left &= ~same[number]
    return kept


def sample_box(points: Floats, surfaces: Surfaces, box: Floats) -> tuple[Floats, Floats] | None:
    """Return some of a view's points that belong to what a box holds, and how near each lies to the box's middle."""
    window, own = surfaces.in_box(box)
    points = points[window]
    read = np.isfinite(points[..., 0])
    rows, columns = np.nonzero(own & read if (own & read).sum() >= _OWN * read.sum() else read)
    if len(rows) < 4:
        return None
    picked = np.linspace(0, len(rows) - 1, _POINTS).astype(int)
    rows, columns = rows[picked], columns[picked]
    off_centre = ((rows + 0.5) / read.shape[0] - 0.5) ** 2 + ((columns + 0.5) / read.shape[1] - 0.5) ** 2
    return points[rows, columns], np.exp(-4 * off_centre)
