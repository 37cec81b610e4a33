"""Each scene's object map: supplied by the user, or built once and cached."""

import json
import logging
import os
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from PIL import Image

from spatioroute.cache import DiskCache, Memo, digest
from spatioroute.errors import SpatioRouteError
from spatioroute.mapping.matching import find_objects, overlap
from spatioroute.mapping.names import VOCABULARY, canonical, kinds
from spatioroute.mapping.objects import Object, ObjectMap
from spatioroute.mapping.point_cloud import PointCloud
from spatioroute.mapping.supplied import read_maps
from spatioroute.models.runtime.barrier import on_caller
from spatioroute.models.settings import Settings
from spatioroute.models.vision.detector import Detector
from spatioroute.scenes.cameras import Cameras, viewpoints
from spatioroute.scenes.scene import Scene

log = logging.getLogger(__name__)

FRAMES = 64  # The most that the detector looks at.
_METHOD = 1  # Raise it when mapping changes, so that cached maps are rebuilt.


_BY_ID = 'Give the maps by id: {"SCENE": [...]}.'


class NoMapError(SpatioRouteError):
    pass


class Atlas:
    def __init__(self, settings: Settings, objects: str | Path | None = None) -> None:
        self._settings = settings
        self._file = objects
        self._owner: dict[str, str] = {}  # The first scene that a map with no id was asked about.
        self._supplied = read_maps(Path(objects)) if objects else {}
        self._maps: Memo[ObjectMap] = Memo(256)
        self._looks: Memo[_Look] = Memo(1)

    @cached_property
    def detector(self) -> Detector:
        return Detector(self._settings)

    @property
    def scenes(self) -> list[str]:
        """The ids in a supplied file of many maps."""
        return list(self._supplied) if isinstance(self._supplied, dict) else []

    @property
    def has_file(self) -> bool:
        return self._file is not None

    def supplied(self, name: str) -> ObjectMap | None:
        """The scene's map in the user's file. If there is such a file, it must have one."""
        if isinstance(self._supplied, ObjectMap):
            scene = os.path.realpath(name)
            if (owner := self._owner.setdefault("name", name)) != name and os.path.realpath(owner) != scene:
                raise NoMapError(f"{self._file} is the map of {owner!r}, so it cannot be of {name!r} too. {_BY_ID}")
            return self._supplied
        found = next(filter(None, map(self._supplied.get, (name, Path(name).name, Path(name).stem))), None)
        if self._file and not found:
            known = ", ".join(self.scenes[:5]) + (f" and {len(self.scenes) - 5} more" if len(self.scenes) > 5 else "")
            raise NoMapError(f"{self._file} has no map of {name!r}. It has: {known or 'none'}.")
        return found

    def require_ids(self) -> None:
        """Where several scenes may be asked about, one scene's map must not answer for them all."""
        if isinstance(self._supplied, ObjectMap):
            raise SpatioRouteError(f"{self._file} does not say which scene it maps. {_BY_ID}")

    def stands_in_for(self, name: str) -> bool:
        """Whether a map is all there is of this scene. A mistyped path is not such a scene."""
        if isinstance(self._supplied, ObjectMap):
            return name.replace("-", "_").isidentifier() and self.supplied(name) is not None
        return name in self.scenes

    def detected(self, scene: Scene, wanted: Iterable[str] = ()) -> ObjectMap:
        """An open-vocabulary detector also looks for the `wanted` names."""
        if not scene.measurable:
            raise SpatioRouteError(
                f"{scene.name} has no poses with depth in metres, so it cannot be mapped. "
                "Run `reconstruct` with a depth model, or supply --objects."
            )
        extra = tuple(sorted({n for n in map(canonical, wanted) if n not in VOCABULARY}))
        key = (scene.version, extra if self.detector.labels is None else ())
        return self._maps.peek(key) or on_caller(lambda: self._maps.get(key, partial(self._build, scene, key[1])))

    def _build(self, scene: Scene, extra: Sequence[str]) -> ObjectMap:
        labels = self.detector.labels
        known = self._find(scene, tuple(VOCABULARY) if labels is None else tuple(sorted(set(labels.values()))))
        # Each further name is looked for alone, so that the map does not depend on what was asked before.
        further = [found for name in extra for found in self._find(scene, (name,)) if not _mistaken(found, known)]
        # A desk is also found as a table, and must not be there twice.
        kept = [old for old in known if not any(old.name in kinds(new.name) and _lies_in(new, old) for new in further)]
        return ObjectMap([*kept, *further], self.detector.name)

    def _find(self, scene: Scene, labels: tuple[str, ...]) -> tuple[Object, ...]:
        def search() -> ObjectMap:
            look = self._looks.get(scene.version, lambda: _Look(scene))
            disk, key = DiskCache(), digest("map", _METHOD, self.detector.identity, look.content, labels)
            if (stored := disk.load(key)) is None:
                stored = json.dumps([found.model_dump() for found in look.search(self.detector, labels)]).encode()
                disk.store(key, stored)
            return ObjectMap([Object(**row) for row in json.loads(stored)], self.detector.name)

        return self._maps.get((scene.version, "labels", labels), search).objects


class _Look:
    """The frames that a map is made from."""

    def __init__(self, scene: Scene) -> None:
        assert scene.cameras is not None
        self._cameras = scene.cameras
        clouds = {index: scene.cameras.local_points(index) for index in well_spread(scene.cameras, FRAMES)}
        self._clouds = {index: cloud for index, cloud in clouds.items() if len(cloud)}
        if not self._clouds:
            raise SpatioRouteError(f"The depth of {scene.name} is empty in the frames that mapping uses.")
        self._images: dict[int, Image.Image] = scene.read(list(self._clouds), 1024)
        self._clouds = {index: self._clouds[index] for index in self._images}
        parts = (
            (i, self._images[i].tobytes(), c.tobytes(), scene.cameras.poses[i].tobytes())
            for i, c in self._clouds.items()
        )
        self.content = digest(scene.cameras.color_intrinsics, [digest(*part) for part in parts])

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
