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
from spatioroute.outputs import RECORDS, is_ours
from spatioroute.scenes.readers import READ, apps, holds_scene, scene_root, unwrapped
from spatioroute.scenes.readers.apps import colmap
from spatioroute.scenes.readers.archives import ARCHIVES
from spatioroute.scenes.readers.folders import NERFSTUDIO, VIDEOS
from spatioroute.scenes.readers.scans import SUBFOLDERS, companions

CORRECTIONS = ".corrections.txt"  # After a scene's own name.
DEMO = Path(__file__).with_name("demo")
_SCAN_FOLDERS = {name for names in SUBFOLDERS.values() for name in names}
_SAMPLES, _SAMPLE_BYTES = 4, 2048  # Read from each file for a fingerprint. A change to compressed data shifts the rest.


class SceneNotFoundError(SpatioRouteError):
    pass


def find(name: str, data: Path | None) -> Path:
    """A name is `demo`, an id under `data`, or a path."""
    if name == "demo":
        return DEMO
    places = [*(_places(data, name) if data else []), expanded(name)]
    if name.strip() and (found := _best_of(places)):
        return found
    alike = get_close_matches(places[-1].name, _neighbours(places[-1]), n=1, cutoff=0.7)
    advice = f"Did you mean {alike[0]}?" if alike else "Give a path, `demo`, or an id under --data."
    if re.fullmatch(r"scene\d{4}_\d\d", name):
        advice += " SQA3D's videos are in Zenodo record 7792397, and its full scans come from ScanNet, under its terms."
    looked = ", ".join(map(str, dict.fromkeys([*places[:3], places[-1]])))
    raise SceneNotFoundError(f"Scene {name!r} was not found. Looked for: {looked}. {advice}")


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
        if path and all(_stays_in(data.resolve(), part, set()) for part in (path, *companions(path), *_beside(path))):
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
    return digest(sorted((s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, _files(path))))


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


def _places(data: Path, name: str) -> list[Path]:
    """Last come videos that a data set keeps in a folder for each of their sources."""
    sources = sorted(Path(entry) for entry in os.scandir(data) if entry.is_dir()) if data.is_dir() else []
    videos = [folder / f"{name}.mp4" for folder in (data, *sources)]
    return [data / "scans" / name, data / "video" / f"{name}.mp4", data / name, *videos]


def _best_of(places: list[Path]) -> Path | None:
    """The first that holds a scene, or else the first that exists, whose reader will say what is wrong with it."""
    existing = [place for place in places if os.path.exists(place)]  # noqa: PTH110 - pathlib's raises on a long name.
    return next((place for place in existing if len(existing) > 1 and holds_scene(place)), next(iter(existing), None))


def _beside(path: Path) -> list[Path]:
    """What else is read with a scene: its corrections, and the pictures of an export that was named by a part."""
    pictures = colmap.pictures_of(path) if path.is_dir() and any(path.glob("images.*")) else scene_root(path)
    return [Path(f"{path}{CORRECTIONS}"), pictures]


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
    path = unwrapped(scene_root(path))
    yield from (file for file in (path, *companions(path)) if file.is_file())
    # Nerfstudio's file may name pictures in any folder.
    named = (
        [inner for inner in path.glob("[!.]*/") if not (inner / RECORDS).exists()]
        if (path / NERFSTUDIO).exists()
        else []
    )
    exported = (inner for name in apps.FOLDERS for inner in path.glob(name))
    for folder in dict.fromkeys([path, *(path / name for name in _SCAN_FOLDERS), *exported, *named]):
        for entry in os.scandir(folder) if folder.is_dir() else ():
            if entry.is_file() and entry.name[0] != "." and _is_read(entry.name):
                yield Path(entry)


def _is_read(name: str) -> bool:
    return name == "metadata" or "." + name.rpartition(".")[2].lower() in READ  # The first holds Record3D's poses.
