"""Resamples pictures from their own cameras, with any lens distortion, to one shared pinhole camera."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray
from PIL import ExifTags, Image

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.frames import Source

_CELLS = 32  # Along each side of a picture. The warp is exact at their corners, and bilinear between them.
_COVERED = 0.9  # The shared camera's view is as wide as that of this share of the frames. The rest may be mistakes.
_EXIF_TURNS = {3: 2, 6: 3, 8: 1}
_EXIF_MIRRORS = (2, 4, 5, 7)


@dataclass(frozen=True)
class CameraModel:
    """The camera of a picture as it is stored. The distortion coefficients are OpenCV's."""

    intrinsics: Intrinsics
    size: tuple[float, float] = (1, 1)  # Width and height, in pixels, where a file states them.
    radial: tuple[float, ...] = ()  # Of r^2, r^4 and so on.
    rational: tuple[float, ...] = ()  # The same, in the denominator.
    tangential: tuple[float, ...] = (0, 0)
    prism: tuple[float, ...] = (0, 0)
    fisheye: bool = False  # The radius is a ray's angle from the axis, and not its tangent.
    turns: int = 0  # The anticlockwise quarter turns that EXIF applies to the stored picture.

    def __post_init__(self) -> None:
        if not np.isfinite(self._coefficients).all():
            raise ValueError("a distortion coefficient is not a finite number")

    @property
    def _coefficients(self) -> tuple[float, ...]:
        return *self.radial, *self.rational, *self.tangential, *self.prism

    @property
    def is_pinhole(self) -> bool:
        return not (self.fisheye or self.turns or any(self._coefficients))

    @property
    def roll(self) -> Floats:
        """The 4x4 rotation from the upright picture's camera to the stored picture's."""
        quarter = np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        return np.linalg.matrix_power(quarter, self.turns)

    def oriented(self, picture: Path) -> "CameraModel":
        """Return it with the turn in `picture`'s EXIF tag, which COLMAP and Nerfstudio do not apply."""
        try:
            with Image.open(picture) as image:
                # Asking a PNG for its EXIF would decode the whole picture.
                tag, size = Image.Image.getexif(image).get(ExifTags.Base.Orientation), image.size
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            return self  # Reading it will say what is wrong.
        if tag in _EXIF_MIRRORS:
            raise SpatioRouteError(f"{picture} is stored mirrored, so a model made from it has left and right swapped.")
        turns = _EXIF_TURNS.get(tag or 1, 0)
        if (size[0] - size[1]) * (self.size[0] - self.size[1]) >= 0:
            return replace(self, turns=turns)
        if turns % 2:  # The camera was found for the turned picture.
            return self
        raise SpatioRouteError(
            f"{picture} is {size[0]}x{size[1]}, but its camera is {self.size[0]:g}x{self.size[1]:g}. "
            "Was it turned after the poses were found?"
        )

    def project(self, rays: Floats) -> Floats:
        """Return where upright rays (..., 2), as x/z and y/z, land in the stored picture, as fractions of it.

        Past the radius at which the distortion folds back on itself, the result is NaN.
        """
        rays = rays @ self.roll[:2, :2].T
        if self.fisheye:
            tangent = np.linalg.norm(rays, axis=-1, keepdims=True) + 1e-12
            rays = rays * np.arctan(tangent) / tangent
        squared = (rays**2).sum(axis=-1, keepdims=True)
        radii = np.linspace(0, squared.max() ** 0.5, 200)
        fold = radii[:-1][np.diff(radii * self._gain(radii**2)) < 0].min(initial=np.inf)
        shear = np.array(self.tangential[::-1])
        bent = rays * (self._gain(squared) + 2 * rays @ shear[:, None]) + squared * (shear + self.prism)
        return np.where(squared <= fold**2, bent * self.intrinsics.focal + self.intrinsics.centre, np.nan)

    def _gain(self, squared: Floats) -> Floats:
        return np.asarray(polyval(squared, (1, *self.radial)) / polyval(squared, (1, *self.rational)))


class Rectified:
    """A source's frames as one upright pinhole camera would have seen them. What a frame did not see is black.

    Args:
        source: The frames as they were taken.
        cameras: Each frame's own camera, by index. A frame that has none is read as it is.
    """

    def __init__(self, source: Source, cameras: Mapping[int, CameraModel]) -> None:
        self._source, self._cameras = source, cameras
        self.intrinsics, self._shape = _shared_camera(list(cameras.values()))

    @property
    def files(self) -> list[Path]:
        return self._source.files

    def __len__(self) -> int:
        return len(self._source)

    def spread(self, count: int) -> list[int]:
        return self._source.spread(count)

    def read(self, indices: Sequence[int], side: int | None) -> dict[int, Image.Image]:
        images = self._source.read(indices, side)
        for index in images.keys() & self._cameras.keys():
            camera = self._cameras[index]
            stored = images[index].rotate(-90 * camera.turns, expand=True)
            images[index] = self._warp(stored, camera, Image.Resampling.BICUBIC)
        return images

    def resample_depth(self, index: int, depth: Floats) -> Floats:
        """Return frame `index`'s (height, width) depth along z in the shared camera, with 0 where it saw nothing."""
        image = Image.fromarray(depth.astype(np.float32))
        return np.array(self._warp(image, self._cameras[index], Image.Resampling.NEAREST))

    def _warp(self, image: Image.Image, camera: CameraModel, resample: Image.Resampling) -> Image.Image:
        width, height = (max(1, round(share * max(image.size))) for share in self._shape)
        shrink = self.intrinsics.focal[0] * width / (camera.intrinsics.focal[0] * image.width)
        if shrink < 0.9:  # A warp does not average pixels, so a zoomed picture would alias.
            image = image.resize((max(1, round(image.width * shrink)), max(1, round(image.height * shrink))), resample)
        xs, ys = (np.unique(np.linspace(0, side, _CELLS + 1).astype(int)).tolist() for side in (width, height))
        grid = np.stack(np.meshgrid(xs, ys), axis=-1) / (width, height)
        pixels = camera.project((grid - self.intrinsics.centre) / self.intrinsics.focal) * image.size
        quads = np.concatenate([pixels[:-1, :-1], pixels[1:, :-1], pixels[1:, 1:], pixels[:-1, 1:]], axis=-1)
        mesh = [
            ((xs[column], ys[row], xs[column + 1], ys[row + 1]), quads[row, column].tolist())
            for row, column in np.argwhere(np.isfinite(quads).all(axis=-1)).tolist()
        ]
        return image.transform((width, height), Image.Transform.MESH, mesh, resample)


def rectify(source: Source, cameras: Mapping[int, CameraModel]) -> tuple[Source, Intrinsics]:
    """Return the frames in one pinhole camera, and that camera. If they share one already, they are left alone."""
    first = next(iter(cameras.values()))
    if all(camera.is_pinhole and camera.intrinsics == first.intrinsics for camera in cameras.values()):
        return source, first.intrinsics
    frames = Rectified(source, cameras)
    return frames, frames.intrinsics


def seen_in(frames: Source, index: int, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return which pixels of frame `index`, read at this height and width, its own camera saw."""
    if not isinstance(frames, Rectified):
        return np.ones(shape, bool)
    return frames.resample_depth(index, np.ones(shape)) > 0


def _shared_camera(cameras: list[CameraModel]) -> tuple[Intrinsics, Floats]:
    """Return the pinhole camera that covers these views, and its width and height as shares of the longer."""
    corners = [
        ((np.array([[0, 0], [1, 1]]) - camera.intrinsics.centre) / camera.intrinsics.focal) @ camera.roll[:2, :2]
        for camera in cameras
    ]
    before = np.quantile(-np.min(corners, axis=1), _COVERED, axis=0, method="higher")
    span = before + np.quantile(np.max(corners, axis=1), _COVERED, axis=0, method="higher")
    return Intrinsics.pinhole(1, 1, *[*before, *span]), span / span.max()
