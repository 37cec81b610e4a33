"""Tells from a path what kind of scene it holds."""

import contextlib
import logging
import os
import struct
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from spatioroute.errors import SpatioRouteError
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.frames import Source, Stills
from spatioroute.scenes.readers import apps, scans
from spatioroute.scenes.readers.apps import colmap
from spatioroute.scenes.readers.archives import ARCHIVES, unpack
from spatioroute.scenes.readers.folders import IMAGES, NERFSTUDIO, SAVED_LIVE, VIDEOS, listing, photos_among
from spatioroute.scenes.readers.posed import Capture
from spatioroute.scenes.readers.scratch import remove_abandoned, scratch_folder
from spatioroute.scenes.readers.sens import read_sens

log = logging.getLogger(__name__)

# The suffixes of the files that any reader opens.
READ = IMAGES | VIDEOS | {".txt", ".json", ".csv", ".pgm", ".npy", ".sens", ".safetensors"} | apps.SUFFIXES
_MOST_WRAPPERS = 3
_MOST_COVERS = 2  # So few pictures beside a video are its cover or stills from it, not the scene.
Reader = Callable[[], tuple[Source, Cameras | None]]


def read_path(path: Path) -> tuple[Source, Cameras | None]:
    if not path.exists():
        raise SpatioRouteError(f"{path} does not exist.")
    remove_abandoned()
    root = scene_root(path)
    frames, cameras = _read_folder(root) if root.is_dir() else _read_file(root)
    if cameras and (lost := len(frames) - len(cameras.tracked)):
        level = logging.WARNING if lost > len(frames) / 10 else logging.INFO
        log.log(level, "%s: %d of %d frames have no pose; geometry skips them.", path.name, lost, len(frames))
    return frames, cameras


def scene_root(path: Path) -> Path:
    """Nerfstudio's users name a scene by its transforms.json, though it is the whole folder."""
    return path.parent if path.name == NERFSTUDIO else path


def _read_file(path: Path) -> tuple[Source, Cameras | None]:
    if path.suffix.lower() in ARCHIVES:
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(scratch_folder())
            unpack(path, READ | {""}, folder)
            frames, cameras = _read_folder(folder, path)
            weakref.finalize(frames, stack.pop_all().close)
        return frames, cameras
    if path.suffix.lower() == ".sens":
        return read_sens(path)
    if path.suffix.lower() in IMAGES:
        return Stills([path]), None
    from spatioroute.scenes.readers.video import Video  # PyAV is slow to import.

    return Video(path), None


def _read_folder(folder: Path, shown: Path | None = None) -> tuple[Source, Cameras | None]:
    if reader := _reader_of(inner := unwrapped(folder)):
        return reader()
    kinds = Counter("folder" if entry.is_dir() else entry.suffix.lower() or "other" for entry in inner.glob("[!._]*"))
    found = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(6)) or "nothing that is read"
    raise SpatioRouteError(
        f"{shown or folder} holds no images, scan or single video. It has: {found}. These are read: a video, pictures, "
        f"scans in the layouts of ScanNet, 7-Scenes and TUM, and the raw data of {', '.join(apps.NAMES)}."
    )


def unwrapped(folder: Path, most: int = _MOST_WRAPPERS) -> Path:
    """Return the folder that holds the scene. An export often lies in a wrapper, perhaps beside a README or a cover."""
    subfolders = list(islice(folder.glob("[!._]*/"), 2))
    if len(subfolders) != 1 or not most or _scan_reader(folder):
        return folder
    inner = unwrapped(subfolders[0], most - 1)
    images, videos = listing(folder, IMAGES), listing(folder, VIDEOS)
    if videos or len(images) > _MOST_COVERS:
        return folder
    if _scan_reader(inner) or list(folder.glob("[!._]*")) == subfolders:
        return inner
    # A scan's mesh may lie beside a folder of label maps, which are no scene.
    return inner if not images and (listing(inner, VIDEOS) or photos_among(listing(inner, IMAGES), [])) else folder


def files_of(path: Path) -> Iterator[Path]:
    """Yield the files that the reader of the scene at `path` may open."""
    path = unwrapped(scene_root(path))
    yield from (file for file in (path, *scans.companions(path)) if file.is_file())
    scanned = (path / name for names in scans.SUBFOLDERS.values() for name in names)
    for folder in dict.fromkeys([path, *scanned, *apps.folders_in(path)]):
        for entry in os.scandir(folder) if folder.is_dir() else ():
            if entry.is_file() and entry.name[0] != "." and _is_read(entry.name):
                yield Path(entry)


def _is_read(name: str) -> bool:
    return name == "metadata" or "." + name.rpartition(".")[2].lower() in READ  # The first holds Record3D's poses.


def reached_from(path: Path) -> list[Path]:
    """Return `path`, and every file or folder outside it that its reader may open."""
    root = scene_root(path)
    pictures = [colmap.pictures_of(mark.parent) for mark in colmap.models_in(root)]
    return [path, root, *scans.companions(path), *pictures]


def holds_scene(path: Path) -> bool:
    """False for a folder with nothing to look at, such as one that has only a scan's mesh."""
    return not path.is_dir() or (path / SAVED_LIVE).is_file() or _reader_of(unwrapped(path)) is not None


def _reader_of(folder: Path) -> Reader | None:
    if reader := _scan_reader(folder):
        return reader
    images, videos = listing(folder, IMAGES), listing(folder, VIDEOS)
    return partial(_read_pictures, folder, images, videos) if images or len(videos) == 1 else None


def _scan_reader(folder: Path) -> Reader | None:
    if (folder / "rgb.txt").is_file():
        return partial(scans.read_tum, folder)
    if export := apps.reader_of(folder):
        return partial(_read_capture, export, folder)
    if scans.subfolder(folder, "color"):
        return partial(scans.read_scannet, folder)
    if any(folder.glob("frame-*.color.*")):
        return partial(scans.read_flat, folder)
    if (folder / "intrinsic.txt").is_file() and any(folder.glob("*.jpg")):
        return partial(scans.read_posed_images, folder)
    if len(sensors := listing(folder, {".sens"})) == 1:
        return partial(_read_file, sensors[0])
    return None


def _read_capture(read: Callable[[], Capture], folder: Path) -> tuple[Source, Cameras | None]:
    try:
        capture = read()
        return capture.frames, capture.cameras(folder.name)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, FileNotFoundError, struct.error) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise SpatioRouteError(f"The export in {folder} is damaged, or of another version: {cause}.") from error


def _read_pictures(folder: Path, images: list[Path], videos: list[Path]) -> tuple[Source, Cameras | None]:
    photos = photos_among(images, videos)
    if len(videos) == 1 and len(photos) <= _MOST_COVERS:
        return _read_file(videos[0])
    if videos and not photos:
        raise SpatioRouteError(f"{folder} holds {len(videos)} videos. Name one of them.")
    if left_out := len(videos) + (len(images) - len(photos) if photos else 0):
        log.warning("%s: using its %d photos, and not %d videos or other pictures.", folder, len(photos), left_out)
    return Stills(photos or images), None
