"""The exports of scanning apps and of reconstruction tools. Each reader finds files and states conventions."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from spatioroute.outputs import RECORDS
from spatioroute.scenes.readers.apps import arkitscenes, colmap, nerfstudio, polycam, record3d, scanner3d, stray
from spatioroute.scenes.readers.folders import NERFSTUDIO
from spatioroute.scenes.readers.posed import Capture

Finder = Callable[[Path], Path | None]


def _first(*patterns: str) -> Finder:
    return lambda folder: next((path for pattern in patterns for path in folder.glob(pattern)), None)


# What finds the file that marks each, and its reader, which is given that file. An export with depth comes first.
_READERS: dict[str, tuple[Finder, Callable[[Path], Capture]]] = {
    "3D Scanner App": (_first("frame_[0-9]*.json"), scanner3d.read),
    "Stray Scanner": (_first("odometry.csv"), stray.read),
    "Record3D": (record3d.find, record3d.read),
    "Polycam": (_first("keyframes/cameras", "keyframes/corrected_cameras"), polycam.read),
    "ARKitScenes": (_first("lowres_wide.traj", "*_frames/lowres_wide.traj"), arkitscenes.read),
    "Nerfstudio": (_first(NERFSTUDIO), nerfstudio.read),
    "COLMAP": (colmap.find, colmap.read),
}
SUFFIXES = {".traj", ".pincam", ".depth", ".conf", ".exr", ".bin"}
NAMES = tuple(_READERS)
_FOLDERS = ("rgbd", "confidence", "keyframes/*", "*_frames", "*_frames/*", "lowres_*", "sparse", "sparse/*")


def reader_of(folder: Path) -> Callable[[], Capture] | None:
    for find, read in _READERS.values():
        if mark := find(folder):
            return partial(read, mark)
    return None


def folders_in(folder: Path) -> list[Path]:
    """Return the folders under `folder` from which an export's reader may open files."""
    found = [inner for pattern in _FOLDERS for inner in folder.glob(pattern)]
    found += [mark.parent for mark in colmap.models_in(folder)]
    if (folder / NERFSTUDIO).exists():  # It may name pictures in any folder.
        found += [inner for inner in folder.glob("[!.]*/") if not (inner / RECORDS).exists()]
    return found
