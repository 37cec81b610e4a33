"""The one store of scenes: what a name means, which map is whose, and what an untrusted caller may reach."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakValueDictionary

import platformdirs

from spatioroute.files import expanded
from spatioroute.live.scene import LiveScene
from spatioroute.mapping import MapperConfig
from spatioroute.mapping.supplied import SuppliedMaps
from spatioroute.models.roles import Models
from spatioroute.scenes import library
from spatioroute.scenes.readers import scene_root
from spatioroute.scenes.readers.folders import SAVED_LIVE
from spatioroute.scenes.scene import Scene
from spatioroute.store.opened import Live, OpenScene
from spatioroute.store.sources import MapSource, Scanned, Supplied, Tracked

if TYPE_CHECKING:
    from spatioroute.live.tracker import LiveTracker

SceneLike = str | Path | Scene | LiveScene


class SceneStore:
    """With `confined`, here or in a call, a name reaches no path outside `data`."""

    def __init__(
        self,
        models: Models,
        mapper: MapperConfig,
        data: str | Path | None = None,
        objects: str | Path | None = None,
        confined: bool = False,
    ) -> None:
        data = data or os.environ.get("SPATIOROUTE_DATA")
        self.data = expanded(data) if data else None
        self.supplied = SuppliedMaps(expanded(objects)) if objects else None
        self._models, self._confined, self.mapper = models, confined, mapper
        self._in_memory: WeakValueDictionary[str, Scene | LiveScene] = WeakValueDictionary()
        self._trackers: WeakKeyDictionary[LiveScene, LiveTracker] = WeakKeyDictionary()
        # The further names that each scene proved to have. One on disk may leave the cache, and be opened again.
        self._found: WeakKeyDictionary[Scene, set[str]] = WeakKeyDictionary()
        self._found_on_disk: dict[str, set[str]] = {}

    def add(self, scene: Scene | LiveScene) -> str:
        """Makes a scene reachable by its name, for as long as the caller keeps it."""
        self._in_memory[scene.name] = scene
        return scene.name

    def get(self, given: SceneLike, confined: bool = False) -> OpenScene:
        """Return the scene as it is now. Later frames, and later changes to its files, make another."""
        name = given.name if isinstance(given, Scene | LiveScene) else str(given)
        scene = given if isinstance(given, Scene | LiveScene) else self._in_memory.get(name)
        path = None if scene is None else scene.path if isinstance(scene, Scene) else scene.folder
        if not (held := scene is not None) and (path := self.path(name, confined)):
            key = ("scene", path.absolute(), library.stamp(path))
            if scene_root(path).suffix.lower() == ".json":  # It is only a map.
                maps = Supplied(self._models.cache.get(key, lambda: SuppliedMaps(path)), str(path), None)
                return OpenScene(str(path), None, maps, self._models, self.corrections(name, path))
            scene = self._models.cache.get(key, lambda: _opened(path, name))
        if isinstance(scene, LiveScene):
            live, corrections = Live(scene, scene.snapshot(), held), path and self.corrections(name, path)
            source = self._source(name, live.snapshot.scene, live)
            return OpenScene(name, live.snapshot.scene, source, self._models, corrections, live)
        return OpenScene(name, scene, self._source(name, scene), self._models, self.corrections(name, path))

    def _source(self, name: str, scene: Scene | None, live: Live | None = None) -> MapSource | None:
        if self.supplied:
            return Supplied(self.supplied, name, scene)
        if live:
            return Tracked(self._tracker_of(live.scene), live.snapshot) if live.snapshot.keyframes else None
        if scene is None:
            return None
        found = (
            self._found_on_disk.setdefault(scene.stamp, set()) if scene.stamp else self._found.setdefault(scene, set())
        )
        return Scanned(scene, self._models, found, self.mapper)

    def _tracker_of(self, scene: LiveScene) -> "LiveTracker":
        from spatioroute.live.tracker import LiveTracker  # Other scenes do not wait for SciPy to load.

        return self._trackers.get(scene) or self._trackers.setdefault(
            scene, LiveTracker(scene, lambda: self._models.detector, self.mapper, self._models.matcher)
        )

    def corrections(self, name: str, path: Path | None) -> Path | None:
        """Beside the scene, or else beside its supplied map. The demo lies in the package, so its own lie elsewhere."""
        if path == library.DEMO:
            return platformdirs.user_data_path("spatioroute") / f"demo{library.CORRECTIONS}"
        if path:
            return Path(f"{os.path.abspath(path)}{library.CORRECTIONS}")  # noqa: PTH100 - it stays beside a link, not its target.
        return self.supplied.file.parent / f"{Path(name).name}{library.CORRECTIONS}" if self.supplied else None

    def path(self, name: str, confined: bool = False) -> Path | None:
        """None for a scene in memory, or one that is known only by its map."""
        try:
            find = library.find_confined if confined or self._confined else library.find
            return None if name in self._in_memory else find(name, self.data)
        except library.SceneNotFoundError:
            if self.supplied and self.supplied.stands_in_for(name):
                return None
            raise

    def offered(self) -> list[str]:
        """The names that a confined caller can use."""
        on_disk = library.names_in(self.data) if self.data else ()
        names = []
        for name in sorted({"demo", *on_disk, *self._in_memory, *(self.supplied.scenes if self.supplied else ())}):
            with contextlib.suppress(library.SceneNotFoundError):
                self.path(name, confined=True)
                names.append(name)
        return names


def _opened(path: Path, name: str) -> Scene | LiveScene:
    return LiveScene.load(path) if path.is_dir() and (path / SAVED_LIVE).is_file() else Scene(path, name=name)
