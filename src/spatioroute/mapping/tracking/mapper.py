"""Runs a detector and the tracker over a scene's keyframes, for a scan on disk and a live scene alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from spatioroute.mapping.floor.plan import FloorPlan
from spatioroute.mapping.names import SOUGHT, canonical
from spatioroute.mapping.objects import Object
from spatioroute.mapping.tracking.describing import Describer
from spatioroute.mapping.tracking.floor import scanned_plan
from spatioroute.mapping.tracking.tracker import Tracker
from spatioroute.mapping.tracking.views import View, on_grid
from spatioroute.models.vision.detector import Detections, Detector
from spatioroute.progress import Progress
from spatioroute.scenes.cameras import Cameras, quarter_turns
from spatioroute.scenes.frames import content_id
from spatioroute.scenes.scene import Scene

_SIDE = 1024  # Pixels. Detectors shrink a frame to less.
_READ_TOGETHER = 16


@dataclass(frozen=True)
class Keyframe:
    view: View
    content: str  # The name of its upright picture, under which the detector's work on it is cached.
    picture: Callable[[], Image.Image]

    def detect(self, detector: Detector, names: Sequence[str]) -> Detections:
        found = detector.detect(self.content, self.picture, names)
        boxes = found.boxes
        for _ in range(quarter_turns(self.view.pose)):  # Back to the frame as it is stored.
            boxes = np.stack([1 - boxes[:, 3], boxes[:, 0], 1 - boxes[:, 1], boxes[:, 2]], axis=1)
        return replace(found, boxes=boxes)


class Mapper:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._names = SOUGHT if detector.labels is None else tuple(sorted(set(detector.labels.values())))
        self._keyframes: list[Keyframe] = []
        self._searches: dict[tuple[str, ...], Describer] = {}
        self.tracker = self._search(self._names).tracker

    @property
    def nbytes(self) -> int:
        return len(self._keyframes) * 2**18

    def add(self, scene: Scene, cameras: Cameras, indices: Sequence[int]) -> None:
        progress = Progress("Finding objects", len(indices))
        for keyframe, picture in _keyframes(scene, cameras, indices):
            self._track(self.tracker, replace(keyframe, picture=picture.copy), self._names)
            self._keyframes.append(keyframe)
            progress.advance()

    def objects(self, name: str | None = None) -> dict[int, Object]:
        """By the serial of each one's track: those of the usual names, or of one further name.

        Each further name is looked for alone, so that the map does not depend on what was asked before.
        """
        return self._search((name,) if name else self._names).objects()

    def plan(self, objects: Sequence[Object]) -> FloorPlan:
        return scanned_plan(self.tracker.evidence.views, self.tracker.evidence.floor, objects)

    def _search(self, names: tuple[str, ...]) -> Describer:
        if names not in self._searches:
            self._searches[names] = Describer(Tracker([canonical(name) for name in names]))
        tracker = self._searches[names].tracker
        for keyframe in self._keyframes[len(tracker.evidence.views) :]:
            self._track(tracker, keyframe, names)
        return self._searches[names]

    def _track(self, tracker: Tracker, keyframe: Keyframe, names: Sequence[str]) -> None:
        found = keyframe.detect(self._detector, names)
        for track in tracker.vacated_by(keyframe.view):
            del tracker.tracks[track.serial]
        tracker.add(keyframe.view, found)


def _keyframes(scene: Scene, cameras: Cameras, indices: Sequence[int]) -> Iterator[tuple[Keyframe, Image.Image]]:
    """Those that have depth, each with its upright picture. Few are in memory at once."""

    def upright(index: int, image: Image.Image | None = None) -> Image.Image:
        image = image or scene.read([index], _SIDE)[index]
        return image.rotate(90 * quarter_turns(cameras.poses[index]), expand=True)

    for start in range(0, len(indices), _READ_TOGETHER):
        for index, image in scene.read(indices[start : start + _READ_TOGETHER], _SIDE).items():
            if (depth := cameras.depth(index)) is not None and depth.any():
                depth = on_grid(depth, cameras.depth_intrinsics, cameras.color_intrinsics)
                view = View.of(index, cameras.poses[index], cameras.color_intrinsics, depth, image)
                picture = upright(index, image)
                yield Keyframe(view, content_id(picture), partial(upright, index)), picture
