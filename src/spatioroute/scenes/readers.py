"""Tells from a path what kind of scene it holds."""

import logging
from pathlib import Path

from spatioroute.errors import SpatioRouteError
from spatioroute.scenes import scans
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.folders import IMAGES, VIDEOS, listing
from spatioroute.scenes.frames import Source, Stills
from spatioroute.scenes.sens import read_sens

log = logging.getLogger(__name__)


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
    from spatioroute.scenes.video import Video  # PyAV is slow to import.

    return Video(path), None


def _read_folder(folder: Path) -> tuple[Source, Cameras | None]:
    if (folder / "color").is_dir():
        return scans.read_scannet(folder)
    if (folder / "rgb.txt").is_file():
        return scans.read_tum(folder)
    if any(folder.glob("frame-*.color.*")):
        return scans.read_flat(folder)
    if len(sensors := listing(folder, {".sens"})) == 1:
        return _read_file(sensors[0])
    if unreadable := listing(folder, {".heic", ".heif"}):
        raise SpatioRouteError(f"{unreadable[0]} is HEIC, which cannot be read. Export the photos as JPEG.")
    if images := listing(folder, IMAGES):
        return Stills(images), None
    if len(videos := listing(folder, VIDEOS)) == 1:
        return _read_file(videos[0])
    raise SpatioRouteError(f"{folder} holds no images, scan or single video.")
