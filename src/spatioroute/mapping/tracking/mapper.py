"""Builds a scene's object map with a detector, once."""

import json
import logging
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from spatioroute.cache import Cache, Codec, digest
from spatioroute.errors import SpatioRouteError
from spatioroute.mapping.matching import find_objects, overlap
from spatioroute.mapping.names import VOCABULARY, canonical, kinds
from spatioroute.mapping.objects import Object, ObjectMap
from spatioroute.mapping.point_cloud import PointCloud
from spatioroute.models.vision.detector import Detector
from spatioroute.scenes.cameras import Cameras, viewpoints
from spatioroute.scenes.scene import Scene

log = logging.getLogger(__name__)

FRAMES = 64  # The most that the detector looks at.
# Cached maps are rebuilt whenever the code or the thresholds that made them change.
_METHOD = digest([path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))])
_OBJECTS: Codec[list[Object]] = Codec(
    lambda objects: json.dumps([found.model_dump() for found in objects]).encode(),
    lambda data: [Object(**row) for row in json.loads(data)],
)


def detected_map(scene: Scene, detector: Detector, cache: Cache, wanted: Iterable[str] = ()) -> ObjectMap:
    """An open-vocabulary detector also looks for the `wanted` names."""
    labels = detector.labels
    extra = tuple(sorted(set(map(canonical, wanted)) - set(VOCABULARY))) if labels is None else ()

    def find(names: tuple[str, ...]) -> list[Object]:
        frames = cache.get(("mapped frames", scene.version), partial(_MappedFrames, scene))
        key = ("objects", _METHOD, detector.identity, frames.content, names)
        return cache.get(key, partial(frames.search, detector, names), _OBJECTS)

    def build() -> ObjectMap:
        known = find(VOCABULARY if labels is None else tuple(sorted(set(labels.values()))))
        # Each further name is looked for alone, so that the map does not depend on what was asked before.
        further = [found for name in extra for found in find((name,)) if not _mistaken(found, known)]
        # A desk is also found as a table, and must not be there twice.
        kept = [old for old in known if not any(old.name in kinds(new.name) and _lies_in(new, old) for new in further)]
        return ObjectMap([*kept, *further], detector.name)

    return cache.get(("map", scene.version, detector.identity, extra), build)


class _MappedFrames:
    def __init__(self, scene: Scene) -> None:
        assert scene.cameras is not None
        self._cameras = cameras = scene.cameras
        clouds = {index: cameras.local_points(index) for index in well_spread(cameras, FRAMES)}
        self._images = scene.read([index for index, cloud in clouds.items() if len(cloud)], 1024)
        self._clouds = {index: clouds[index] for index in self._images}
        if not self._clouds:
            raise SpatioRouteError(f"The depth of {scene.name} is empty in the frames that mapping uses.")
        parts = [
            (i, self._images[i].tobytes(), c.tobytes(), cameras.poses[i].tobytes()) for i, c in self._clouds.items()
        ]
        self.content = digest(cameras.color_intrinsics, [digest(*part) for part in parts])
        self.nbytes = sum(len(pixels) + len(points) for _, pixels, points, _ in parts)

    @cached_property
    def _cloud(self) -> PointCloud:
        return PointCloud.of(self._cameras, self._clouds)

    def search(self, detector: Detector, labels: Sequence[str]) -> list[Object]:
        detections = []
        for number, image in enumerate(self._images.values(), 1):
            log.info("Finding objects in frame %d of %d", number, len(self._images))
            detections.append(detector(image, labels))
        return find_objects(self._cloud, detections, [canonical(label) for label in labels])


def well_spread(cameras: Cameras, count: int) -> list[int]:
    """Frames that differ most in where they stand and look, so that a pause in the scan takes no more than one."""
    views = viewpoints(cameras.poses[cameras.tracked])
    gaps = np.full(len(views), np.inf)
    chosen: list[int] = []
    while len(chosen) < count and gaps.max() > 0.02:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(views - views[chosen[-1]], axis=1))
    return sorted(cameras.tracked[number] for number in chosen)


def _mistaken(found: Object, known: Sequence[Object]) -> bool:
    """Asked for one name alone, a detector pins it on whatever is most like it."""
    return any(other.confidence >= found.confidence and _lies_in(found, other) for other in known)


def _lies_in(first: Object, second: Object) -> bool:
    return bool(overlap(np.array(first.min + first.max), np.array(second.min + second.max), of_first=True) > 0.5)
