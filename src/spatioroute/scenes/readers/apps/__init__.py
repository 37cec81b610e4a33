"""The exports of scanning apps and of reconstruction tools. Each reader finds files and states conventions."""

from collections.abc import Callable
from pathlib import Path

from spatioroute.scenes.readers.apps import arkitscenes, colmap, nerfstudio, polycam, record3d, scanner3d, stray
from spatioroute.scenes.readers.posed import Capture

# What marks each, and its reader, which is given the mark. An export with depth comes first.
_READERS: dict[str, tuple[tuple[str, ...], Callable[[Path], Capture]]] = {
    "3D Scanner App": (("frame_[0-9]*.json",), scanner3d.read),
    "Stray Scanner": (("odometry.csv",), stray.read),
    "Record3D": (("rgbd/../metadata", "rgbd/../metadata.json", "rgb/../metadata.json"), record3d.read),
    "Polycam": (("keyframes/cameras", "keyframes/corrected_cameras"), polycam.read),
    "ARKitScenes": (("lowres_wide.traj", "*_frames/lowres_wide.traj"), arkitscenes.read),
    "Nerfstudio": (("transforms.json",), nerfstudio.read),
    "COLMAP": (
        tuple(
            f"{place}images.{kind}"
            for place in ("", "sparse/", "sparse/0/", "colmap/sparse/0/")
            for kind in ("bin", "txt")
        ),
        colmap.read,
    ),
}
SUFFIXES = {".traj", ".pincam", ".depth", ".conf", ".exr", ".bin"}
NAMES = tuple(_READERS)
FOLDERS = (
    "rgbd",
    "confidence",
    "keyframes/*",
    "*_frames",
    "*_frames/*",
    "lowres_*",
    "sparse",
    "sparse/*",
    "colmap/sparse/0",
)


def reader_of(folder: Path) -> Callable[[], Capture] | None:
    for patterns, read in _READERS.values():
        if mark := next((path for pattern in patterns for path in folder.glob(pattern)), None):
            return lambda: read(mark)
    return None
