"""A room's frames, with camera poses and depth where they exist."""

import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.files import expanded
from spatioroute.scenes.cameras import Cameras, Lens, checked_poses, to_metres
from spatioroute.scenes.frames import FramesLostError, Source, Stills, to_image
from spatioroute.scenes.readers import read_path


class Scene:
    """Frames are read only when they are needed.

    `source` is the path of a video, an image, a folder of images or a scan; or any sequence of
    images (PIL images, RGB arrays, paths, a `decord.VideoReader`). With a sequence, `poses` are 4x4
    camera-to-world matrices, `intrinsics` is the colour camera's 3x3 matrix, `depths` are aligned
    with the colour frames (floats in metres, or integers in millimetres), and `up` is the world's
    up direction if that is not +z.
    """

    def __init__(
        self,
        source: str | Path | Sequence[Any],
        *,
        depths: Sequence[ArrayLike | None] | None = None,
        poses: ArrayLike | None = None,
        intrinsics: ArrayLike | None = None,
        up: Sequence[float] | None = None,
        name: str | None = None,
    ) -> None:
        self.version = uuid.uuid4().hex  # What is derived from a scene is remembered under this.
        self.name = name or (str(source) if isinstance(source, str | Path) else f"scene-{self.version[:8]}")
        self.frames: Source
        self.cameras: Cameras | None = None
        posed = depths is not None or poses is not None
        if isinstance(source, str | Path):
            if posed:
                raise SpatioRouteError("Give poses and depths with a sequence of frames, not with a path.")
            self.frames, self.cameras = read_path(expanded(source))
        elif not len(source):
            raise SpatioRouteError("A scene needs at least one frame.")
        else:
            self.frames = Stills(source)
            if posed:
                self.cameras = _cameras(source, depths, poses, intrinsics).upright(up)
        if self.cameras and not self.cameras.tracked:
            self.cameras = None

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return f"Scene({self.name!r}, {len(self)} frames{', posed' if self.cameras else ''})"

    @property
    def measurable(self) -> bool:
        """Whether it has poses and depth in metres, which an object map needs."""
        return self.cameras is not None and self.cameras.metric and self.cameras.has_depth

    def read(self, indices: Sequence[int], side: int | None = None) -> dict[int, Image.Image]:
        return self.frames.read(indices, side)

    def sample(self, count: int, side: int | None = None) -> dict[int, Image.Image]:
        """Up to `count` distinct frames, evenly spread in time, by index."""
        return self.choose(lambda: self.frames.spread(count), side)

    def choose(self, pick: Callable[[], Sequence[int]], side: int | None = None) -> dict[int, Image.Image]:
        """Reads the frames that `pick` names. If a video proves damaged, picks again among its real frames."""
        try:
            return self.read(pick(), side)
        except FramesLostError:
            return self.read(pick(), side)


def _cameras(
    frames: Sequence[Any],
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
    lens = Lens.of(np.asarray(intrinsics), to_image(frames[0]).size)
    return Cameras(checked, lens, lens, lambda i: None if (depth := maps[i]) is None else to_metres(depth))
