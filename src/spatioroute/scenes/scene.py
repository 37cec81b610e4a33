"""A room's frames, with camera poses and depth where they exist."""

import contextlib
import copy
import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from spatioroute.cache import digest
from spatioroute.errors import SpatioRouteError
from spatioroute.files import expanded
from spatioroute.geometry.convention import Convention, right_handed_up
from spatioroute.geometry.poses import Axes, checked_poses
from spatioroute.scenes import library
from spatioroute.scenes.cameras import Cameras, Intrinsics, quarter_turns, to_metres
from spatioroute.scenes.check import ScanError, mend_scan
from spatioroute.scenes.frames import Channels, FramesLostError, Source, Stills
from spatioroute.scenes.readers import read_path


class Scene:
    """Frames are read only when they are needed.

    `source` is the path of a video, an image, a folder of images or a scan; or any sequence of
    images (PIL images, RGB arrays, paths, a `decord.VideoReader`). With a sequence, `poses` are 4x4
    camera-to-world matrices, `intrinsics` is the colour camera's 3x3 matrix, `depths` are aligned
    with the colour frames (floats in metres, or integers in millimetres), and `up` is the world's
    up direction if that is not +z. `axes` names the poses' axes ("opencv", "opengl", "ros" or "unity"), which
    the check of the scan otherwise finds. `channels` is "bgr" for arrays as OpenCV gives them.
    """

    def __init__(
        self,
        source: str | Path | Sequence[Any],
        *,
        depths: Sequence[ArrayLike | None] | None = None,
        poses: ArrayLike | None = None,
        intrinsics: ArrayLike | None = None,
        up: Sequence[float] | None = None,
        axes: Axes | None = None,
        channels: Channels = "rgb",
        name: str | None = None,
    ) -> None:
        self.version = uuid.uuid4().hex  # What is derived from a scene is remembered under this.
        self.name = name or (str(source) if isinstance(source, str | Path) else f"scene-{self.version[:8]}")
        self.frames: Source
        self.path = expanded(source) if isinstance(source, str | Path) else None
        self.stamp: str | None = None  # For a scene on disk, it names this state of its files in any process.
        self.notes: list[str] = []  # How the check of the scan read it, where that is not as it was stated.
        self.stated: Cameras | None = None  # As the source has them, unchecked.
        self._checked: Cameras | SpatioRouteError | None = None
        self._undistorted: Source | None = None
        self._checking = threading.Lock()
        posed = depths is not None or poses is not None
        if isinstance(source, str | Path):
            if posed or axes or channels != "rgb":
                raise SpatioRouteError(
                    "Give poses, depths, axes and channels with a sequence of frames, not with a path."
                )
            self.frames, self.stated = read_path(expanded(source))
            self.stamp = library.stamp(expanded(source))
        elif not len(source):
            raise SpatioRouteError("A scene needs at least one frame.")
        else:
            self.frames = stills = Stills(source, channels)
            if posed:
                given, convention = _cameras(stills, depths, poses, intrinsics), Convention.of(axes)
                self.stated = replace(
                    given, poses=convention.apply(given.poses), up=right_handed_up(up, axes), convention=convention
                )
        if self.stated and not self.stated.tracked:
            self.stated = None

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return f"Scene({self.name!r}, {len(self)} frames{', posed' if self.stated else ''})"

    @property
    def measurable(self) -> bool:
        """Whether it has poses and depth in metres."""
        return self.stated is not None and self.stated.metric and self.stated.has_depth

    @property
    def mappable(self) -> bool:
        """Whether it can be mapped as it is, if only at an estimated scale."""
        return self.measurable or (self.stated is not None and self.stated.swept)

    def with_cameras(self, cameras: Cameras, notes: list[str]) -> "Scene":
        """The same frames, with poses and depth that were worked out for them."""
        other = copy.copy(self)
        other.stated = other._checked = cameras
        other.version, other.notes = uuid.uuid4().hex, notes
        # No two reconstructions have quite the same frame, so what was mapped in one must not be joined to another.
        other.stamp = self.stamp and digest(self.stamp, cameras.poses.tobytes())
        return other

    @property
    def cameras(self) -> Cameras | None:
        """In metres, with z up. The first use checks the scan, and refuses one whose frames do not agree."""
        with self._checking:
            if self.stated and self._checked is None:
                try:
                    mended = mend_scan(self.name, self.stated, self.frames)
                    self._checked, self._undistorted, self.notes = mended.cameras, mended.frames, mended.notes
                except SpatioRouteError as error:
                    self._checked = error
        if isinstance(self._checked, SpatioRouteError):
            raise self._checked
        return self._checked

    def undistorted(self) -> "Scene":
        """Return the scene with the pictures that fit `cameras`. They differ if the check found a lens distortion."""
        other = copy.copy(self) if self.cameras else self
        other.frames = self._undistorted or self.frames
        return other

    @property
    def files(self) -> list[Path]:
        """The pictures that it reads from disk."""
        return self.frames.files

    def read(self, indices: Sequence[int], side: int | None = None) -> dict[int, Image.Image]:
        return self.frames.read(indices, side)

    def upright(self, index: int, image: Image.Image) -> Image.Image:
        """A frame, or a crop of it, as it was seen. Phones store theirs sideways, which only the poses show."""
        turns = self.count_turns(index)
        return image.rotate(90 * turns, expand=True) if turns else image

    def count_turns(self, index: int) -> int:
        """Return how many quarter turns anticlockwise make a frame stand upright."""
        stated = self.stated
        if not (stated and stated.up is not None and index in stated.tracked):
            return 0
        if not quarter_turns(stated.poses[index], stated.up):  # Most frames need not wait for the check.
            return 0
        with contextlib.suppress(ScanError):  # Other camera axes look like a turn, until the check has found them.
            if cameras := self.cameras:
                return quarter_turns(cameras.poses[index])
        return 0

    def shown(self, images: dict[int, Image.Image]) -> dict[int, Image.Image]:
        """Frames that were read, as a person or a model should see them."""
        return {index: self.upright(index, image) for index, image in images.items()}

    def sample(self, count: int, side: int | None = None) -> dict[int, Image.Image]:
        """Up to `count` distinct frames, evenly spread in time, by index."""
        return self.choose(lambda: self.frames.spread(count), side)

    def choose(self, pick: Callable[[], Sequence[int]], side: int | None = None) -> dict[int, Image.Image]:
        """Reads the frames that `pick` names. If a video proves damaged, picks again among its real frames.

        A picture that cannot be read gives way to the nearest one that can.
        """
        try:
            images = self.read(picked := pick(), side)
        except FramesLostError:
            images = self.read(picked := pick(), side)
        for damaged in [index for index in picked if index not in images]:
            spare = sorted(set(range(len(self))) - {*picked, *images}, key=lambda index: (abs(index - damaged), index))
            images |= next(filter(None, (self.read([index], side) for index in spare)), {})
        return dict(sorted(images.items()))


def _cameras(
    frames: Stills,
    depths: Sequence[ArrayLike | None] | None,
    poses: ArrayLike | None,
    intrinsics: ArrayLike | None,
) -> Cameras:
    if poses is None or intrinsics is None:
        raise SpatioRouteError("A posed scene needs both poses and intrinsics.")
    checked = checked_poses(poses)
    maps = [None] * len(frames) if depths is None else depths
    if not len(frames) == len(checked) == len(maps):
        raise SpatioRouteError(f"{len(frames)} frames, {len(checked)} poses and {len(maps)} depths do not match.")
    lens = Intrinsics.of(np.asarray(intrinsics), frames.size)
    return Cameras(checked, lens, lens, lambda i: None if (depth := maps[i]) is None else to_metres(depth))
