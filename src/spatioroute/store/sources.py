"""Where a scene's map comes from: a user's file, a scene that is mapped once, or a live scene's tracker."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from spatioroute.live.snapshot import Snapshot
from spatioroute.mapping import MapperConfig
from spatioroute.mapping.checking import choose_map
from spatioroute.mapping.detected import detected_map
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.mapping.reconstruction.cached import measurable
from spatioroute.mapping.requested import Request
from spatioroute.mapping.supplied import SuppliedMaps
from spatioroute.models.roles import Models
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.check import ScanError
from spatioroute.scenes.scene import Scene

if TYPE_CHECKING:
    from spatioroute.live.tracker import LiveTracker


@dataclass(frozen=True)
class Supplied:
    maps: SuppliedMaps
    name: str
    scene: Scene | None

    def map(self, request: Request) -> ObjectMap:
        return self.maps.of(self.name)

    def mapped_scene(self) -> Scene | None:
        return self.scene

    def cameras(self) -> Cameras | None:
        with suppress(ScanError):  # The map does not depend on the scan.
            return self.scene.cameras if self.scene and self.scene.measurable else None
        return None

    def found_on_request(self) -> set[str]:
        return set()


@dataclass(frozen=True)
class Scanned:
    scene: Scene
    models: Models
    found: set[str]
    config: MapperConfig

    def map(self, request: Request) -> ObjectMap:
        models = self.models
        build = partial(detected_map, self.mapped_scene(), models.detector, models.cache, request, self.config)
        return choose_map(build, request, models.matcher)

    def mapped_scene(self) -> Scene:
        return measurable(self.scene, self.models.cache)

    def cameras(self) -> Cameras | None:
        """Return the scene's own cameras on the map, or None if the map has another scale or origin than they do."""
        return self.scene.cameras if self.scene.measurable else None

    def found_on_request(self) -> set[str]:
        return self.found


@dataclass
class Tracked:
    tracker: "LiveTracker"
    snapshot: Snapshot  # The one that was opened, and then that of its last map, whose objects refer to its frames.

    def map(self, request: Request) -> ObjectMap:
        mapped, self.snapshot = self.tracker.map(self.snapshot, request)
        return mapped

    def mapped_scene(self) -> Scene:
        return self.snapshot.mapped_scene

    def cameras(self) -> Cameras:
        return self.tracker.cameras(self.snapshot)

    def found_on_request(self) -> set[str]:
        return self.tracker.found_on_request


MapSource = Supplied | Scanned | Tracked
