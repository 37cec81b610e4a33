"""Tracks as the map's objects, each with its names, its box, its colour and its confidence."""

from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image

from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Box, triple
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping.names import NOT_OBJECTS, Match, match
from spatioroute.mapping.objects import Object
from spatioroute.mapping.tracking.naming import Naming, name_tracks
from spatioroute.mapping.tracking.shapes import FOOT, Assembler, Shape
from spatioroute.mapping.tracking.tops import find_facing, is_bare
from spatioroute.mapping.tracking.tracker import Tracker
from spatioroute.mapping.tracking.tracks import Track, complete_points
from spatioroute.models.vision.matcher import Matcher

_FEW_VIEWS = 8  # With no more, one detection is all that an object may get.
_BEST_FRAMES = 12
_CHECKED_VIEWS = 2  # A third measured no better. A weak track gets one.
_LOOK_AGAIN = 3  # In a live scene, a track is checked again when it has this many times the detections.
_CUT = 0.02  # A box this near the picture's edge is cut by it.
_THIN = 0.6  # Under this share of the usual depth of its kind, only an object's front was seen.


class Checker(NamedTuple):
    matcher: Matcher
    crop: Callable[[Sequence[tuple[int, Floats]]], list[Image.Image]]  # Gives the picture of each (row, box).


class Describer:
    def __init__(self, tracker: Tracker, swept: bool = False) -> None:
        self.tracker, self.config, self._swept = tracker, tracker.config, swept
        self._shapes: WeakKeyDictionary[Track, tuple[Floats, FittedBox]] = WeakKeyDictionary()  # Until a track changes.
        self._bare: WeakKeyDictionary[Track, bool] = WeakKeyDictionary()
        self._looks: dict[int, tuple[Floats, int]] = {}  # By serial, with the count of detections that it had then.

    def objects(self, checker: Checker | None = None) -> dict[int, Object]:
        """Return the objects by the serials of their tracks, strongest first."""
        least = self.config.accept_confidence if checker else 0
        return self._assemble([pair for pair in self.name_candidates(checker) if pair[1].confidence >= least])

    def list_faint(self, checker: Checker) -> list[Object]:
        """Return the likeliest of each name among the tracks that the check left too doubtful for the map."""
        config, named = self.config, sorted(self.name_candidates(checker), key=lambda pair: pair[1].confidence)
        best = {
            own.name: (track, own)
            for track, own in named
            if config.faint_confidence <= own.confidence < config.accept_confidence
        }
        return [found for pair in best.values() for found in self._assemble([pair]).values()]

    def _assemble(self, named: Sequence[tuple[Track, Naming]]) -> dict[int, Object]:
        evidence, config, shapes = self.tracker.evidence, self.config, []
        assembler = Assembler(config, evidence.ground, config.swept_strays if self._swept else config.strays)
        for track, naming in named:
            if track not in self._shapes:
                self._shapes[track] = (points := complete_points(track, evidence)), assembler.fit(points)
            shapes.append(Shape(track, naming, *self._shapes[track]))
        return {shape.track.serial: self._describe(shape) for shape in assembler.assemble(shapes)}

    def name_candidates(self, checker: Checker | None) -> list[tuple[Track, Naming]]:
        """Return the tracks that may be objects, strongest first. The matcher can confirm weaker ones."""
        tracker, config = self.tracker, self.config
        support, views = (config.check_support, 2) if checker else (config.accept_support, config.min_views)
        views = 1 if len(tracker.evidence.views) <= _FEW_VIEWS else views
        tracks = [track for track in tracker.tracks.values() if track.support >= support and len(track.rows) >= views]
        if (floor := tracker.evidence.floor) is not None:  # A glossy floor shows things upside down beneath it.
            tracks = [track for track in tracks if track.box.high[2] > floor - FOOT]
        if not (tracks := sorted(tracks, key=lambda track: -track.strength)):
            return []
        looks = self._look_at(tracks, checker) if checker else None
        named = zip(tracks, name_tracks(tracks, tracker, looks, checker and checker.matcher), strict=True)
        if len(tracker.names) == 1:  # The search was for one name, and anything else is not what was wanted.
            return [(track, naming) for track, naming in named if naming.name == tracker.names[0]]
        return [(track, naming) for track, naming in named if naming.name not in NOT_OBJECTS]

    def _look_at(self, tracks: Sequence[Track], checker: Checker) -> Floats:
        """Return each track's look: the mean of the matcher's vectors for its best detections."""
        boxes, looks = self.tracker.evidence.boxes, self._looks
        stale = [own for own in tracks if len(own.rows) >= _LOOK_AGAIN * looks.get(own.serial, (None, 0))[1]]
        claims = [own.claims[: _CHECKED_VIEWS if own.support >= self.config.accept_support else 1] for own in stale]
        if stale:
            vectors = checker.matcher.embed(
                checker.crop([(row, boxes[row, slot]) for own in claims for row, slot in own])
            )
            for track, own in zip(stale, np.split(vectors, np.cumsum([*map(len, claims)])[:-1]), strict=True):
                looks[track.serial] = own.mean(axis=0), len(track.rows)
        self._looks = {serial: own for serial, own in looks.items() if serial in self.tracker.tracks}
        return np.array([looks[track.serial][0] for track in tracks])

    def _describe(self, shape: Shape) -> Object:
        track, naming, evidence = shape.track, shape.naming, self.tracker.evidence
        box, sides, best = shape.box, shape.box.sides, track.rows[:_BEST_FRAMES]
        centre, size = (box.low + box.high) / 2 @ box.axes, sides.copy()
        # What stands against a wall shows only its front. Its box goes as far back as a shallow one of its kind.
        across, usual = int(sides[:2].argmin()), shape.priors.usual(25)[0, 1]
        if sides[across] < usual:
            eyes = np.mean([evidence.views[row].pose[:3, 3] for row in best], axis=0)
            back = box.axes[across] * np.sign((shape.points.mean(axis=0) - eyes) @ box.axes[across])
            centre, size[across] = centre + back * (usual - sides[across]) / 2, usual
        boxes = evidence.boxes[track.rows, track.slots]
        framed = ((boxes > _CUT) & (boxes < 1 - _CUT)).any(axis=0).all()
        if track not in self._bare:
            self._bare[track] = not self._swept and is_bare(box, evidence.views, best)
        return Object(
            name=naming.name,
            other_names=naming.others,
            box=Box(triple(centre, 3), triple(size, 2), round(float(np.degrees(box.yaw)))),
            seen_size=triple(sides, 2),
            confidence=min(round(naming.confidence, 2), 0.99),
            rgb=triple(evidence.views.color_of(track.probe, best), 0),
            look=self._looks[track.serial][0].astype(np.float16).tobytes() if naming.checked else b"",
            frames=tuple(evidence.views[row].number for row in best),
            partial=bool(not framed or sides[across] < _THIN * usual),
            swept=self._swept,
            bare=self._bare[track],
            facing=find_facing(box, shape.points) if match("seat", naming.name) >= Match.NARROWER else None,
        )
