"""The scenes on disk: where a name leads, which names there are, and whether a scene's files have changed."""

import contextlib
import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from spatioroute.cache import digest
from spatioroute.errors import SpatioRouteError
from spatioroute.files import expanded
from spatioroute.outputs import is_ours
from spatioroute.scenes.readers import files_of, holds_scene, reached_from
from spatioroute.scenes.readers.archives import ARCHIVES
from spatioroute.scenes.readers.folders import VIDEOS

CORRECTIONS = ".corrections.txt"  # After a scene's own name.
DEMO = Path(__file__).with_name("demo")
_SAMPLES, _SAMPLE_BYTES = 4, 2048  # Read from each file for a fingerprint. A change to compressed data shifts the rest.


class SceneNotFoundError(SpatioRouteError):
    """A name leads to no scene. The folder around `near` is searched for a similar one only if the error is shown."""

    def __init__(self, message: str, near: Path | None = None) -> None:
        super().__init__(message)
        self._near = near

    def __str__(self) -> str:
        if self._near is None:
            return super().__str__()
        alike = get_close_matches(self._near.name, _neighbours(self._near), n=1, cutoff=0.7)
        advice = f"Did you mean {alike[0]}?" if alike else "Give a path, `demo`, or an id under --data."
        return f"{super().__str__()} {advice}"


def find(name: str, data: Path | None) -> Path:
    """A name is `demo`, an id under `data`, or a path."""
    if name == "demo":
        return DEMO
    places = [*(_places(data, name) if data else []), expanded(name)]
    if name.strip() and (found := _best_of(places)):
        return found
    looked = ", ".join(map(str, dict.fromkeys([*places[:3], places[-1]])))
    message = f"Scene {name!r} was not found. Looked for: {looked}."
    if re.fullmatch(r"scene\d{4}_\d\d", name):
        message += " SQA3D's videos are in Zenodo record 7792397. Its full scans come from ScanNet, under its terms."
    raise SceneNotFoundError(message, near=places[-1])


def _neighbours(path: Path) -> list[str]:
    with contextlib.suppress(OSError, ValueError):
        return [entry.name for entry in path.parent.iterdir()]
    return []


def find_confined(name: str, data: Path | None) -> Path:
    """For a name that a model or a remote caller wrote: only the demo, or a scene that lies wholly under `data`."""
    if name == "demo":
        return DEMO
    if data and name.strip() and ".." not in Path(name).parts and "://" not in name and "\0" not in name:
        path = _best_of(_places(data, name))
        parts = [*reached_from(path), Path(f"{path}{CORRECTIONS}")] if path else []
        if path and all(_stays_in(data.resolve(), part, set()) for part in parts):
            return path
    # One message for every case, so that it tells nothing of files outside.
    raise SceneNotFoundError(f"There is no scene {name[:100]!r} among those offered. list_scenes has their names.")


def names_in(data: Path) -> Iterator[str]:
    for path in (path for folder in (data / "scans", data / "video", data) for path in folder.glob("[!.]*")):
        if path.suffix.lower() in VIDEOS | ARCHIVES | {".sens"}:
            yield path.stem if path.suffix == ".mp4" else path.name
        elif path.is_dir() and path.name not in ("scans", "video") and holds_scene(path):
            yield path.name


def stamp(path: Path) -> str:
    """Changes whenever one of the scene's files does."""
    return digest(sorted((s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, files_of(path))))


def fingerprint(path: Path) -> str:
    """Of a scene's content, wherever it has been moved or copied."""
    samples = []
    for file in sorted(files_of(path)):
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


def _places(data: Path, name: str) -> list[Path]:
    """Last come videos that a data set keeps in a folder for each of their sources."""
    sources = sorted(Path(entry) for entry in os.scandir(data) if entry.is_dir()) if data.is_dir() else []
    videos = [folder / f"{name}.mp4" for folder in (data, *sources)]
    return [data / "scans" / name, data / "video" / f"{name}.mp4", data / name, *videos]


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
