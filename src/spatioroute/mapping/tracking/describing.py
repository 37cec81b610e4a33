"""Tracks as the map's objects: parts join their wholes, and each gets its box, its colour and its confidence."""

from collections import defaultdict
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.geometry.bounds import gaps, overlap, padded
from spatioroute.geometry.boxes import Box, triple
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping.names import PARTS, Match, match
from spatioroute.mapping.objects import Object
from spatioroute.mapping.priors import NEAR
from spatioroute.mapping.tracking.tracker import Tracker
from spatioroute.mapping.tracking.tracks import Track, complete_points

# Support, and the chance that such an object is really there. benchmarks/maps.py checks it.
_CALIBRATION = (0.2, 0.3, 0.45, 0.6, 0.9), (0.4, 0.55, 0.78, 0.9, 0.97)
_FEW_VIEWS = 8  # With no more, one detection is all that an object may get.
_FOOT = 0.2  # Metres. What ends this near the floor stands on it: its foot went with the floor's surface.
_SMALL = 0.7  # Metres: the usual length under which a thing may well lie on or in another.
_PART = 0.5  # Metres. A smaller pillow lies loose on its sofa.
_BEST_FRAMES = 12
_CUT = 0.02  # A box this near the picture's edge is cut by it.
_THIN = 0.6  # Under this share of the usual depth of its kind, only an object's front was seen.


@dataclass(frozen=True)
class _Shape:
    track: Track
    points: Floats
    box: FittedBox
    label: int


class Describer:
    def __init__(self, tracker: Tracker) -> None:
        self.tracker, self.config = tracker, tracker.config
        self._shapes: WeakKeyDictionary[Track, tuple[Floats, FittedBox]] = WeakKeyDictionary()  # Until a track changes.

    def objects(self) -> dict[int, Object]:
        """By the serial of each one's track, strongest first."""
        tracker, kept = self.tracker, list[_Shape]()
        least = 1 if len(tracker.evidence.views) <= _FEW_VIEWS else self.config.min_views
        tracks = [
            t for t in tracker.tracks.values() if t.support >= self.config.accept_support and len(t.rows) >= least
        ]
        if (floor := tracker.evidence.floor) is not None:  # A glossy floor shows things upside down beneath it.
            tracks = [track for track in tracks if track.box.high[2] > floor - _FOOT]
        tracks.sort(key=lambda track: -track.strength)
        for track, label in zip(tracks, self._labels(tracks), strict=True):
            if track not in self._shapes:
                self._shapes[track] = (
                    (points := complete_points(track, tracker.evidence)),
                    FittedBox.around(points, snug=True),
                )
            points, box = self._shapes[track]
            self._keep(_Shape(track, points, self._grounded(box, label), label), kept)
        kept = [shape for shape in kept if not self._is_built_in(shape, kept)]
        return {shape.track.serial: self._object(shape) for shape in self._squared(kept)}

    def _squared(self, shapes: list[_Shape]) -> list[_Shape]:
        """Return the shapes, turned to the room's main direction where their own points leave the yaw in doubt."""
        lengths = defaultdict[float, float](float)
        for own in shapes:
            lengths[own.box.yaw] += own.box.sides[:2].max()
        yaw = max(lengths, key=lengths.__getitem__, default=None)
        boxes = [FittedBox.around(own.points, snug=True, usual_yaw=yaw) for own in shapes]
        return [replace(own, box=self._grounded(box, own.label)) for own, box in zip(shapes, boxes, strict=True)]

    def _is_built_in(self, shape: _Shape, kept: list[_Shape]) -> bool:
        """A cabinet's door or a sofa's back cushion, which may well be detected more surely than the whole."""
        names = self.tracker.names
        wholes = PARTS.get(names[shape.label], []) if shape.box.sides.max() > _PART else []
        return any(
            match(name, names[other.label]) >= Match.NARROWER
            and other.box.holds(shape.track.points, 0.08).mean() > self.config.part_share
            for name in wholes
            for other in kept
        )

    def _grounded(self, box: FittedBox, label: int) -> FittedBox:
        if (floor := self.tracker.evidence.ground) is None:
            return box
        rise = box.low[2] - floor
        return box.down_to(floor) if rise < _FOOT or self.tracker.priors.reaches_floor(box.sides, rise)[label] else box

    def _labels(self, tracks: list[Track]) -> list[int]:
        """Each is named again by its neighbours: what looks like a toilet, by a stove, is a trash can."""
        bounds, labels = np.reshape([track.box.bounds for track in tracks], (-1, 6)), []
        near = (gaps(bounds, bounds) < NEAR) * np.minimum([track.support for track in tracks], 1)
        np.fill_diagonal(near, 0)
        for track, own in zip(tracks, near, strict=True):
            around = np.zeros(len(track.name_scores))
            np.maximum.at(around, [other.label for other in tracks], own)
            fit = self.tracker.priors.neighbours @ around / max(around.sum(), 1) ** 0.5
            labels.append(int((track.name_scores * np.exp(self.config.neighbour_prior * fit)).argmax()))
        return labels

    def _keep(self, shape: _Shape, kept: list[_Shape]) -> None:
        """A chair's back is no second chair, and a refrigerator's door is no door. A cup on a table is still a cup."""
        track, names = shape.track, self.tracker.names
        near = overlap(padded(shape.box.bounds, 0.05), np.reshape([other.box.bounds for other in kept], (-1, 6))) > 0
        for place in np.flatnonzero(near):
            other = kept[place]
            within, around = (
                other.box.holds(track.points, 0.06).mean(),
                shape.box.holds(other.track.points, 0.06).mean(),
            )
            one = (
                max(within, around) > self.config.part_share
                or overlap(shape.box.bounds, other.box.bounds) > self.config.merge_iou
            )
            if one and match(names[shape.label], names[other.label]) >= Match.ALIKE:
                if track.support > 0.4 * other.track.support:
                    points = np.concatenate([other.points, shape.points])
                    kept[place] = replace(
                        other, points=points, box=self._grounded(FittedBox.around(points, snug=True), other.label)
                    )
                return
            small = self.tracker.priors.usual(50)[shape.label, 0] < _SMALL
            if (
                within > self.config.part_share
                and track.support < self.config.part_support_ratio * other.track.support
                and not small
            ):
                return
        kept.append(shape)

    def _object(self, shape: _Shape) -> Object:
        track, evidence, priors = shape.track, self.tracker.evidence, self.tracker.priors
        box, sides = shape.box, shape.box.sides
        centre, size = (box.low + box.high) / 2 @ box.axes, sides.copy()
        # What stands against a wall shows only its front. Its box goes as far back as a shallow one of its kind.
        across, usual = int(sides[:2].argmin()), priors.usual(25)[shape.label, 1]
        if sides[across] < usual:
            eyes = np.mean([evidence.views[row].pose[:3, 3] for row in track.rows[:_BEST_FRAMES]], axis=0)
            back = box.axes[across] * np.sign((shape.points.mean(axis=0) - eyes) @ box.axes[across])
            centre, size[across] = centre + back * (usual - sides[across]) / 2, usual
        boxes = evidence.boxes[track.rows, track.slots]
        framed = ((boxes > _CUT) & (boxes < 1 - _CUT)).any(axis=0).all()
        return Object(
            name=self.tracker.names[shape.label],
            box=Box(triple(centre, 3), triple(size, 2), round(float(np.degrees(box.yaw)))),
            seen_size=triple(sides, 2),
            confidence=round(float(np.interp(track.support, *_CALIBRATION)), 2),
            rgb=triple(evidence.views.color_of(track.probe, track.rows[:_BEST_FRAMES]), 0),
            frames=tuple(evidence.views[row].number for row in track.rows[:_BEST_FRAMES]),
            partial=bool(not framed or sides[across] < _THIN * usual),
        )
