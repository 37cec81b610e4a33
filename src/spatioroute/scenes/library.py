"""Finds scenes by name, and keeps the recent ones open."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from weakref import WeakValueDictionary

from spatioroute.errors import SpatioRouteError
from spatioroute.files import expanded
from spatioroute.scenes.cache import Memo, digest
from spatioroute.scenes.folders import VIDEOS
from spatioroute.scenes.live import LiveScene
from spatioroute.scenes.scene import Scene

DEMO = Path(__file__).with_name("demo")
_VSI_FOLDERS = ("scannet", "scannetpp", "arkitscenes")
_SCAN_FOLDERS = {"color", "depth", "pose", "intrinsic", "rgb"}

_held: ContextVar[tuple["Library", str, Scene] | None] = ContextVar("held_scene", default=None)


class SceneNotFoundError(SpatioRouteError):
    pass


class Library:
    """A name is a scene in memory, `demo`, an id under `data`, or a path."""

    def __init__(self, data: str | Path | None = None) -> None:
        data = data or os.environ.get("SPATIOROUTE_DATA")
        self.data = expanded(data) if data else None
        self.in_memory: WeakValueDictionary[str, Scene | LiveScene] = WeakValueDictionary()
        self._open: Memo[Scene] = Memo(8)

    def add(self, scene: Scene | LiveScene) -> str:
        """Makes a scene reachable by its name, for as long as the caller keeps it."""
        self.in_memory[scene.name] = scene
        return scene.name

    def get(self, name: str) -> Scene:
        if (held := _held.get()) and held[:2] == (self, name):
            return held[2]
        if (scene := self.in_memory.get(name)) is not None:
            return scene.snapshot() if isinstance(scene, LiveScene) else scene
        path = self.find(name)
        return self._open.get((path.absolute(), _stamp(path)), lambda: Scene(path, name=name))

    @contextlib.contextmanager
    def holding(self, name: str, scene: Scene) -> Iterator[None]:
        """Pins what a name means, so that a batch sees one version of its scene and checks it once."""
        token = _held.set((self, name, scene))
        try:
            yield
        finally:
            _held.reset(token)

    def find(self, name: str) -> Path:
        if name == "demo":
            return DEMO
        places = [*(self._places(self.data, name) if self.data else []), expanded(name)]
        if name.strip() and (found := next((p for p in places if os.path.exists(p)), None)):  # noqa: PTH110
            return found
        looked = ", ".join(map(str, dict.fromkeys([*places[:3], places[-1]])))
        raise SceneNotFoundError(
            f"Scene {name!r} was not found. Looked for: {looked}. "
            "Give a path, `demo`, or an id under --data. SQA3D's videos are in Zenodo record 7792397, "
            "and its full scans come from ScanNet, under ScanNet's terms."
        )

    def names(self) -> list[str]:
        """Every scene that can be asked about without a path."""
        found = set()
        for folder in (self.data / "scans", self.data / "video", self.data) if self.data else ():
            for path in folder.glob("[!.]*"):
                if path.suffix.lower() in VIDEOS | {".sens"}:
                    found.add(path.stem if path.suffix == ".mp4" else path.name)
                elif path.is_dir() and path.name not in ("scans", "video", "sqa_task"):
                    found.add(path.name)
        return sorted({"demo", *found, *self.in_memory})

    @staticmethod
    def _places(data: Path, name: str) -> list[Path]:
        videos = [data / folder / f"{name}.mp4" for folder in ("", *_VSI_FOLDERS)]
        return [data / "scans" / name, data / "video" / f"{name}.mp4", data / name, *videos]


def _files(path: Path) -> Iterator[os.DirEntry[str]]:
    """The entries of a scene's folder that a reader may open."""
    for entry in os.scandir(path):
        yield entry
        if entry.name in _SCAN_FOLDERS and entry.is_dir():
            yield from os.scandir(entry)


def _stamp(path: Path) -> str:
    """Changes whenever one of the scene's files does."""
    stats = [entry.stat() for entry in _files(path) if entry.is_file()] if path.is_dir() else []
    return digest([(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in (path.stat(), *stats)])
