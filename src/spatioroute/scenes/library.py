"""Finds scenes by name, and keeps the recent ones open."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from weakref import WeakValueDictionary

from spatioroute.cache import Memo, digest
from spatioroute.errors import SpatioRouteError
from spatioroute.files import expanded
from spatioroute.outputs import is_ours
from spatioroute.scenes.live import LiveScene
from spatioroute.scenes.readers import holds_scene
from spatioroute.scenes.readers.folders import IMAGES, VIDEOS
from spatioroute.scenes.readers.scans import SUBFOLDERS, companions
from spatioroute.scenes.scene import Scene

DEMO = Path(__file__).with_name("demo")
_VSI_FOLDERS = ("scannet", "scannetpp", "arkitscenes")
_SCAN_FOLDERS = {name for names in SUBFOLDERS.values() for name in names}
_READ = IMAGES | VIDEOS | {".txt", ".json", ".pgm", ".npy", ".sens"}
_SAMPLES, _SAMPLE_BYTES = 4, 2048  # Read from each file for a fingerprint. A change to compressed data shifts the rest.

_held: ContextVar[tuple["Library", str, Scene] | None] = ContextVar("held_scene", default=None)


class SceneNotFoundError(SpatioRouteError):
    pass


class Library:
    """A name is a scene in memory, `demo`, an id under `data`, or a path."""

    def __init__(self, data: str | Path | None = None, confined: bool = False) -> None:
        self._confined = confined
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
        if self._confined:
            return self.find_offered(name)
        places = [*(self._places(self.data, name) if self.data else []), expanded(name)]
        if name.strip() and (found := _best_of(places)):
            return found
        looked = ", ".join(map(str, dict.fromkeys([*places[:3], places[-1]])))
        raise SceneNotFoundError(
            f"Scene {name!r} was not found. Looked for: {looked}. "
            "Give a path, `demo`, or an id under --data. SQA3D's videos are in Zenodo record 7792397, "
            "and its full scans come from ScanNet, under ScanNet's terms."
        )

    def find_offered(self, name: str) -> Path:
        """For a name that a model or a remote caller wrote: only a scene that lies wholly under `data`."""
        if self.data and name.strip() and ".." not in Path(name).parts and "://" not in name and "\0" not in name:
            root, path = self.data.resolve(), _best_of(self._places(self.data, name))
            if path and all(_stays_in(root, part, set()) for part in (path, *companions(path))):
                return path
        # One message for every case, so that it tells nothing of files outside.
        raise SceneNotFoundError(f"There is no scene {name[:100]!r} in the data folder.")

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


def fingerprint(path: Path) -> str:
    """Of a scene's content, wherever it has been moved or copied."""
    samples = []
    for file in sorted(_files(path)):
        # A map that was saved in the scene's folder is no part of it.
        if file == path or not (file.parent == path and is_ours(file)):
            size = file.stat().st_size
            with file.open("rb", buffering=0) as opened:
                last = max(size - _SAMPLE_BYTES, 0)
                starts = sorted({last * number // (_SAMPLES - 1) for number in range(_SAMPLES)})
                for start in starts:
                    opened.seek(start)
                    samples.append(digest(size, opened.read(_SAMPLE_BYTES)))
    return digest(samples)


def _best_of(places: list[Path]) -> Path | None:
    """The first that holds a scene, or else the first that exists, whose reader will say what is wrong with it."""
    existing = [place for place in places if os.path.exists(place)]  # noqa: PTH110 - pathlib's raises on a long name.
    return next((place for place in existing if len(existing) > 1 and holds_scene(place)), next(iter(existing), None))


def _stays_in(root: Path, path: Path, seen: set[Path]) -> bool:
    """Whether no link in or under `path` leads out of `root`."""
    target = Path(os.path.realpath(path))
    if not os.path.lexists(path) or target in seen:
        return True
    seen.add(target)
    if not target.is_relative_to(root):
        return False
    inner = [Path(e) for e in os.scandir(target) if e.is_symlink() or e.is_dir()] if target.is_dir() else []
    return all(_stays_in(root, entry, seen) for entry in inner)


def _files(path: Path) -> Iterator[Path]:
    """Those that a scene's reader may open."""
    yield from (file for file in (path, *companions(path)) if file.is_file())
    for folder in (path, *(path / name for name in _SCAN_FOLDERS)):
        for entry in os.scandir(folder) if folder.is_dir() else ():
            if entry.is_file() and entry.name[0] != "." and "." + entry.name.rpartition(".")[2].lower() in _READ:
                yield Path(entry)


def _stamp(path: Path) -> str:
    """Changes whenever one of the scene's files does."""
    return digest([(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, _files(path))])
