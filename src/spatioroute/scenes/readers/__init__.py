"""Tells from a path what kind of scene it holds."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from spatioroute.errors import SpatioRouteError
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.frames import Source, Stills
from spatioroute.scenes.readers import scans
from spatioroute.scenes.readers.arkitscenes import frames_folder, read_arkitscenes
from spatioroute.scenes.readers.folders import IMAGES, VIDEOS, listing, photos_among
from spatioroute.scenes.readers.posed import Capture
from spatioroute.scenes.readers.sens import read_sens

log = logging.getLogger(__name__)

_MOST_COVERS = 2  # So few pictures beside a video are its cover or stills from it, not the scene.


def read_path(path: Path) -> tuple[Source, Cameras | None]:
    if not path.exists():
        raise SpatioRouteError(f"{path} does not exist.")
    frames, cameras = _read_folder(path) if path.is_dir() else _read_file(path)
    if cameras and (lost := len(frames) - len(cameras.tracked)):
        level = logging.WARNING if lost > len(frames) / 10 else logging.INFO
        log.log(level, "%s: %d of %d frames have no pose; geometry skips them.", path.name, lost, len(frames))
    return frames, cameras


def _read_file(path: Path) -> tuple[Source, Cameras | None]:
    if path.suffix.lower() == ".sens":
        return read_sens(path)
    if path.suffix.lower() in IMAGES:
        return Stills([path]), None
    from spatioroute.scenes.readers.video import Video  # PyAV is slow to import.

    return Video(path), None


def _read_folder(folder: Path) -> tuple[Source, Cameras | None]:
    if (reader := _reader_of(folder)) is None:
        raise SpatioRouteError(f"{folder} holds no images, scan or single video.")
    return reader()


def holds_scene(path: Path) -> bool:
    """False for a folder with nothing to look at, such as one that has only a scan's mesh."""
    return not path.is_dir() or _reader_of(path) is not None


def _reader_of(folder: Path) -> Callable[[], tuple[Source, Cameras | None]] | None:
    if (folder / "rgb.txt").is_file():
        return partial(scans.read_tum, folder)
    if inner := frames_folder(folder):
        return partial(_read_capture, read_arkitscenes, inner)
    if scans.subfolder(folder, "color"):
        return partial(scans.read_scannet, folder)
    if any(folder.glob("frame-*.color.*")):
        return partial(scans.read_flat, folder)
    if (folder / "intrinsic.txt").is_file() and any(folder.glob("*.jpg")):
        return partial(scans.read_posed_images, folder)
    if len(sensors := listing(folder, {".sens"})) == 1:
        return partial(_read_file, sensors[0])
    images, videos = listing(folder, IMAGES), listing(folder, VIDEOS)
    return partial(_read_pictures, folder, images, videos) if images or len(videos) == 1 else None


def _read_capture(reader: Callable[[Path], Capture], folder: Path) -> tuple[Source, Cameras | None]:
    capture = reader(folder)
    return capture.frames, capture.cameras(folder.name)


def _read_pictures(folder: Path, images: list[Path], videos: list[Path]) -> tuple[Source, Cameras | None]:
    photos = photos_among(images, videos)
    if len(videos) == 1 and len(photos) <= _MOST_COVERS:
        return _read_file(videos[0])
    if videos and not photos:
        raise SpatioRouteError(f"{folder} holds {len(videos)} videos. Name one of them.")
    if left_out := len(videos) + (len(images) - len(photos) if photos else 0):
        log.warning("%s: using its %d photos, and not %d videos or other pictures.", folder, len(photos), left_out)
    return Stills(photos or images), None
