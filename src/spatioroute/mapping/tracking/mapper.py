"""Runs a detector and the tracker over a scene's keyframes, for a scan on disk and a live scene alike."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cachetools import LRUCache
from PIL import Image

from spatioroute.geometry import Floats
from spatioroute.mapping.closeups import crop_detection, turn_boxes
from spatioroute.mapping.floor.plan import FloorPlan
from spatioroute.mapping.names import SOUGHT, canonical
from spatioroute.mapping.objects import Object
from spatioroute.mapping.sightings import DETECTED_SIDE
from spatioroute.mapping.tracking.config import DEFAULT_CONFIG, MapperConfig
from spatioroute.mapping.tracking.describing import Checker, Describer
from spatioroute.mapping.tracking.floor import scanned_plan
from spatioroute.mapping.tracking.tracker import Tracker
from spatioroute.mapping.tracking.tracks import Track
from spatioroute.mapping.tracking.views import View, on_grid
from spatioroute.models.vision.detector import Detections, Detector
from spatioroute.models.vision.matcher import Matcher
from spatioroute.progress import Progress
from spatioroute.scenes.cameras import Cameras, quarter_turns
from spatioroute.scenes.frames import Source, content_id
from spatioroute.scenes.scene import Scene
from spatioroute.threads import holding

_READ_TOGETHER = 16
_FURTHER_KEPT = 16  # Searches for further names, which can go on where they left off.


@dataclass(frozen=True)
class Keyframe:
    view: View
    content: str  # The name of its upright picture, under which the detector's work on it is cached.
    picture: Callable[[], Image.Image]

    def detect(self, detector: Detector, names: Sequence[str]) -> Detections:
        found = detector.detect(self.content, self.picture, names)
        return replace(found, boxes=turn_boxes(found.boxes, quarter_turns(self.view.pose)))  # As the frame is stored.


Departure = Callable[[str | None, Sequence[Track]], None]  # Of the tracks of one search, before they are dropped.


class Mapper:
    """Each further name is looked for alone, so that the map does not depend on what was asked before."""

    def __init__(self, detector: Detector, config: MapperConfig = DEFAULT_CONFIG, swept: bool = False) -> None:
        self._detector, self.config, self._swept = detector, config, swept
        self._names = SOUGHT if detector.labels is None else tuple(sorted(set(detector.labels.values())))
        self._keyframes: list[Keyframe] = []
        self._usual = Describer(Tracker([canonical(name) for name in self._names], config), swept)
        self._further = LRUCache[str, Describer](_FURTHER_KEPT)
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return len(self._keyframes) * 2**18

    def add(
        self,
        scene: Scene,
        cameras: Cameras,
        indices: Sequence[int],
        on_departure: Departure | None = None,
        first: str | None = None,
    ) -> None:
        """The search for `first`, or for the usual names, is made now. Others catch up when they are asked for."""
        progress = Progress("Finding objects", len(indices))
        for start in range(0, len(indices), _READ_TOGETHER):
            read = list(_keyframes(scene, cameras, indices[start : start + _READ_TOGETHER]))
            self._detector.prepare({keyframe.content: picture for keyframe, picture in read})
            for keyframe, picture in read:
                watched = [name for name, search in self._further.items() if on_departure and search.objects()]
                for name in watched:
                    self._catch_up(name)
                # All that can fail or be cancelled comes first, so that a retry gives no tracker the view twice.
                at_hand = replace(keyframe, picture=picture.copy)
                for sought, found in [(name, self._detect(name, at_hand)) for name in (first, *watched)]:
                    self._track(sought, keyframe.view, found, on_departure)
                self._keyframes.append(keyframe)
            progress.advance(len(read))

    def objects(self, name: str | None = None, matcher: Matcher | None = None) -> dict[int, Object]:
        """Return the objects of the usual names, or of one further name, by serial. A `matcher` checks them."""
        return self._catch_up(name).objects(Checker(matcher, self._crop) if matcher else None)

    def search_once(self, name: str | None, matcher: Matcher | None) -> tuple[list[Object], list[Object]]:
        """Return the objects and the faint ones, of a scene that does not change. A further search is not kept."""
        with holding(self._lock):
            found = list(self.objects(name, matcher).values())
            faint = self._usual.list_faint(Checker(matcher, self._crop)) if matcher and not name else []
            self._further.clear()
            return found, faint

    def tracker_of(self, name: str | None = None) -> Tracker:
        return self._search(name).tracker

    def plan(self, objects: Sequence[Object]) -> FloorPlan:
        evidence = self._catch_up(None).tracker.evidence
        return scanned_plan(evidence.views, evidence.floor, objects, self._swept)

    def _crop(self, detections: Sequence[tuple[int, Floats]]) -> list[Image.Image]:
        """Return the upright picture of each (row, box). Each frame is read once, and in order."""
        crops = {}
        for row in sorted({row for row, _ in detections}):
            picture, turns = self._keyframes[row].picture(), quarter_turns(self._keyframes[row].view.pose)
            for index, (own, box) in enumerate(detections):
                if own == row:
                    crops[index] = crop_detection(picture, turn_boxes(box, -turns % 4))
        return [crops[index] for index in range(len(detections))]

    def _search(self, name: str | None) -> Describer:
        if name and name not in self._further:
            self._further[name] = Describer(Tracker([name], self.config), self._swept)
        return self._further[name] if name else self._usual

    def _catch_up(self, name: str | None) -> Describer:
        for keyframe in self._keyframes[len(self.tracker_of(name).evidence.views) :]:
            self._track(name, keyframe.view, self._detect(name, keyframe), None)
        return self._search(name)

    def _detect(self, name: str | None, keyframe: Keyframe) -> Detections:
        return keyframe.detect(self._detector, [name] if name else self._names)

    def _track(self, name: str | None, view: View, found: Detections, on_departure: Departure | None) -> None:
        tracker = self.tracker_of(name)
        if (vacated := tracker.vacated_by(view)) and on_departure:
            on_departure(name, vacated)
        for track in vacated:
            del tracker.tracks[track.serial]
        tracker.add(view, found)


def _keyframes(scene: Scene, cameras: Cameras, indices: Sequence[int]) -> Iterator[tuple[Keyframe, Image.Image]]:
    """Those that have depth, each with its upright picture."""
    for index, image in scene.read(indices, DETECTED_SIDE).items():
        if (depth := cameras.depth(index)) is not None and depth.any():
            depth = on_grid(depth, cameras.depth_intrinsics, cameras.color_intrinsics)
            view = View.of(index, cameras.poses[index].copy(), cameras.color_intrinsics, depth, image)
            picture = image.rotate(angle := 90 * quarter_turns(view.pose), expand=True)
            yield Keyframe(view, content_id(picture), partial(_picture, scene.frames, index, angle)), picture


def _picture(frames: Source, index: int, angle: int) -> Image.Image:
    return frames.read([index], DETECTED_SIDE)[index].rotate(angle, expand=True)
