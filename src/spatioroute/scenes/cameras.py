"""The poses and depth of a posed scene, in one form: metres, z up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.convention import Convention
from spatioroute.geometry.poses import Z_UP
from spatioroute.scenes.frames import spread

NEW_VIEW = 0.3  # Between `viewpoints`: a step of this many metres, or a turn of 9 degrees.
_FEW_VIEWS = 24  # With fewer, views that differ less are taken too.


@dataclass(frozen=True)
class Intrinsics:
    """Pinhole intrinsics as fractions of the image, so that they survive resizing."""

    focal: tuple[float, float]
    centre: tuple[float, float]

    @classmethod
    def of(cls, matrix: ArrayLike, size: Sequence[float]) -> "Intrinsics":
        k = np.asarray(matrix, float)
        if k.shape not in ((3, 3), (4, 4)) or not np.isfinite(k).all() or min(k[0, 0], k[1, 1]) <= 0:
            raise SpatioRouteError("Intrinsics must be a 3x3 or 4x4 matrix with positive focal lengths.")
        if min(k[0, 2], k[1, 2]) <= 0:
            raise SpatioRouteError("The intrinsics' centre must be positive, in the last column. Are they transposed?")
        width, height = size
        return cls((k[0, 0] / width, k[1, 1] / height), (k[0, 2] / width, k[1, 2] / height))

    @classmethod
    def pinhole(cls, fx: float, fy: float, cx: float, cy: float, width: float, height: float) -> "Intrinsics":
        return cls.of(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), (width, height))

    def matrix(self, size: Sequence[float]) -> Floats:
        """3x3, in the pixels of an image of this size."""
        (fx, fy), (cx, cy) = np.multiply(self.focal, size), np.multiply(self.centre, size)
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def centred(self) -> "Intrinsics":
        """As it would be if it had been given for an image of another size, with its centre in the middle."""
        return Intrinsics((self.focal[0] / self.centre[0] / 2, self.focal[1] / self.centre[1] / 2), (0.5, 0.5))

    def zoomed(self, factor: float) -> "Intrinsics":
        return Intrinsics((self.focal[0] * factor, self.focal[1] * factor), self.centre)

    def project(self, points: Floats) -> Floats:
        """Camera-frame points to image fractions. Points behind the camera land far outside 0..1."""
        depth = points[..., 2:]
        return np.where(depth > 1e-3, points[..., :2] / np.maximum(depth, 1e-3) * self.focal + self.centre, -9)

    def lift(self, depth: Floats, step: int = 1) -> Floats:
        """A depth map to a grid of camera-frame points, taking every `step`-th pixel."""
        height, width = depth.shape
        x = (np.arange(0, width, step) / width - self.centre[0]) / self.focal[0]
        y = (np.arange(0, height, step) / height - self.centre[1]) / self.focal[1]
        z = depth[::step, ::step]
        return np.stack([x * z, y[:, None] * z, z], axis=-1)


@dataclass(frozen=True, eq=False)
class Cameras:
    poses: Floats  # (frames, 4, 4) camera to world, NaN where lost. Cameras are x right, y down, z forward.
    color_intrinsics: Intrinsics
    depth_intrinsics: Intrinsics
    depth: Callable[[int], Floats | None]  # Metres, with 0 for no reading. None if the frame has no depth.
    metric: bool = True  # False if its scale is unknown, or only estimated.
    up: Sequence[float] | None = None  # The world's up direction, if the source states it.
    checked: bool = False  # Whether all of the above is known to hold. Until then it is only what the source says.
    swept: bool = False  # Its depth comes from comparing its pictures, and is rougher than a sensor's.
    placed: float = 1  # The share of its walk for which poses were found.
    convention: Convention = field(default_factory=Convention)  # What was done to the source's poses to get these.

    def moved(self, transform: Floats) -> "Cameras":
        """Return these cameras in another world. `transform` is 4x4 and rigid, and `convention` records it."""
        return replace(self, poses=transform @ self.poses, convention=self.convention.then(transform))

    @cached_property
    def tracked(self) -> list[int]:
        """The frames that have a pose."""
        return [int(index) for index in np.flatnonzero(np.isfinite(self.poses).all(axis=(1, 2)))]

    @cached_property
    def has_depth(self) -> bool:
        return any(len(self.local_points(index, about=100)) for index in self.spread(64))

    def spread(self, count: int) -> list[int]:
        return [self.tracked[index] for index in spread(len(self.tracked), count)]

    def local_points(self, index: int, about: int = 20_000) -> Floats:
        """Roughly `about` camera-frame points of one frame; none if its depth is empty."""
        depth = self.depth(index)
        if depth is None:
            return np.empty((0, 3))
        grid = self.depth_intrinsics.lift(depth, max(1, round((np.count_nonzero(depth) / about) ** 0.5)))
        return grid[grid[..., 2] > 0]

    def points(self, index: int, about: int = 20_000) -> Floats:
        return self.to_world(index, self.local_points(index, about))

    def to_world(self, index: int, points: Floats) -> Floats:
        return np.asarray(points @ self.poses[index, :3, :3].T + self.poses[index, :3, 3])

    def to_camera(self, index: int, points: Floats) -> Floats:
        return np.asarray((points - self.poses[index, :3, 3]) @ self.poses[index, :3, :3])


Reread = Callable[[Cameras], Cameras]


def quarter_turns(pose: Floats, up: Sequence[float] = Z_UP) -> int:
    """How often to turn a frame anticlockwise for it to stand upright. One that looks straight down stays."""
    right, down = np.asarray(up) @ pose[:3, :2]
    return round(float(np.arctan2(right, -down)) / (np.pi / 2)) % 4 if np.hypot(right, down) > 0.25 else 0


def viewpoints(poses: Floats) -> Floats:
    """A vector for each pose, such that distance says how much two views differ. Turning counts as moving."""
    return np.concatenate([poses[:, :3, 3], 2 * poses[:, :3, 2]], axis=1)


def distinct_views(cameras: Cameras, apart: float = NEW_VIEW) -> list[int]:
    """In order, the frames that stand or look elsewhere than any before them. A pause in a scan takes one frame."""
    views = viewpoints(cameras.poses[cameras.tracked])
    gaps, chosen = np.full(len(views), np.inf), []
    while len(fresh := np.flatnonzero(gaps >= apart)):
        chosen.append(cameras.tracked[fresh[0]])
        gaps = np.minimum(gaps, np.linalg.norm(views - views[fresh[0]], axis=1))
    return distinct_views(cameras, apart / 2) if len(chosen) < _FEW_VIEWS and apart > NEW_VIEW / 8 else chosen


def to_metres(depth: ArrayLike, per_metre: float = 1000) -> Floats:
    """Integers are sensor units (65535 means no reading); floats are already metres."""
    array = np.asarray(depth)
    array = array[..., 0] if array.shape[2:] == (1,) else array  # As Habitat gives it.
    if array.ndim != 2 or array.dtype.itemsize == 1:
        raise SpatioRouteError(f"Depth must be a 16-bit or float height x width map, not {array.dtype} {array.shape}.")
    if array.dtype.kind == "f":
        return np.where(np.isfinite(array) & (array > 0), array, 0).astype(np.float32)
    return np.where(array == 65535, 0, array).astype(np.float32) / np.float32(per_metre)
