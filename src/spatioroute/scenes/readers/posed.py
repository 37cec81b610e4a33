"""The one path from a scan's files to its cameras. A reader only finds the files, and states their conventions."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_text
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import checked_poses
from spatioroute.scenes.cameras import Cameras, Intrinsics, to_metres
from spatioroute.scenes.frames import Source, Stills
from spatioroute.scenes.readers.rectify import CameraModel, Rectified, rectify

log = logging.getLogger(__name__)

Y_UP = (0.0, 1.0, 0.0)  # ARKit's world.


def pixels_in(path: Path) -> ArrayLike:
    return np.squeeze(np.load(path)) if path.suffix.lower() == ".npy" else np.asarray(Image.open(path))


@dataclass(frozen=True)
class Capture:
    frames: Source
    poses: ArrayLike  # Camera to world, one for each frame.
    intrinsics: Intrinsics
    depths: Sequence[Path | None] = ()  # For each frame. A file may be missing.
    confidences: Sequence[Path] = ()  # ARKit's, where the lowest level is 0.
    depth_matrix: Floats | None = None  # If depth is not aligned to colour.
    per_metre: float = 1000
    opengl: bool = False  # The cameras are y up and z back.
    up: Sequence[float] | None = None
    metric: bool = True
    load: Callable[[Path], ArrayLike] = pixels_in  # Of a depth or a confidence.
    rolls: Floats | None = None  # (frames, 4, 4), from each frame's camera as it is read to the one that was posed.

    @classmethod
    def rectified(cls, frames: Stills, poses: ArrayLike, cameras: Sequence[CameraModel], **stated: Any) -> "Capture":
        """Return the capture of pictures that each have their own camera, as one upright pinhole camera sees them.

        Args:
            frames: The picture files.
            poses: Camera to world, for each picture as it is stored, before any EXIF turn.
            cameras: The camera of each picture as it is stored.
            stated: The capture's other fields.
        """
        cameras = [camera.oriented(path) for camera, path in zip(cameras, frames.files, strict=True)]
        source, intrinsics = rectify(frames, dict(enumerate(cameras)))
        return cls(source, poses, intrinsics, rolls=np.array([camera.roll for camera in cameras]), **stated)

    def cameras(self, name: str) -> Cameras:
        paths = [path if path and path.is_file() else None for path in self.depths] or [None] * len(self.frames)

        def depth(index: int) -> Floats | None:
            try:
                return None if (path := paths[index]) is None else self._trusted(index, path)
            except (OSError, ValueError, EOFError, SpatioRouteError) as error:
                log.warning("Skipping the depth in %s: %s", paths[index], error)
                return None

        first = next((found for index in range(len(paths)) if (found := depth(index)) is not None), None)
        if first is not None and (missing := paths.count(None)):
            log.warning("%s: %d of %d frames have no depth; geometry skips them.", name, missing, len(paths))
        try:
            own = (
                None if first is None or self.depth_matrix is None else Intrinsics.of(self.depth_matrix, first.T.shape)
            )
            poses = checked_poses(self.poses) * ([1, -1, -1, 1] if self.opengl else 1)
        except SpatioRouteError as error:
            raise SpatioRouteError(f"{name}: {error}") from error
        poses = poses if self.rolls is None else poses @ self.rolls
        return Cameras(poses, self.intrinsics, own or self.intrinsics, depth, self.metric, self.up)

    def _trusted(self, index: int, path: Path) -> Floats:
        metres = to_metres(self.load(path), self.per_metre)
        if self.confidences and self.confidences[index].is_file():
            metres = np.where(np.asarray(self.load(self.confidences[index])).reshape(metres.shape) > 0, metres, 0)
        return self.frames.resample_depth(index, metres) if isinstance(self.frames, Rectified) else metres


def stills(pictures: list[Path], folder: Path) -> Stills:
    if not pictures:
        raise SpatioRouteError(f"{folder} has camera poses, but none of their pictures.")
    return Stills(pictures)


def within(folder: Path, name: str) -> Path:
    """A file that an export names. It may have come from anyone, so it names nothing outside itself."""
    if (path := Path(name.replace("\\", "/"))).is_absolute() or ".." in path.parts:
        raise SpatioRouteError(f"{folder} names a file outside itself: {name[:200]!r}.")
    return folder / path


def numbers_in(path: Path, text: str | None = None) -> Floats:
    """Of the file, or of `text` from it."""
    text = read_text(path) if text is None else text
    text = re.sub(r"-?1\.#(INF|IND|QNAN)\d*", "nan", text)  # Visual C++ writes a lost pose this way.
    try:
        return np.array(re.findall(r"[^\s,;]+", re.sub(r"#.*", "", text)), float)
    except ValueError as error:
        raise SpatioRouteError(f"{path} must hold only numbers: {error}") from error
