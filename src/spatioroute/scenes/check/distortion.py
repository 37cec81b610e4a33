"""Finds and undoes a radial lens distortion that no file states."""

from dataclasses import replace

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.scenes.cameras import Cameras, Intrinsics
from spatioroute.scenes.check.pairs import Pairs
from spatioroute.scenes.frames import Source
from spatioroute.scenes.readers.rectify import CameraModel, Rectified

_CANDIDATES = np.arange(-12, 33) / 40  # Values of the distortion in `Pairs.fit_with_distortion`. Barrels are positive.
_LEAST = 0.075  # The sound scans that were tried fit best within 0.05 of no distortion.
_MIN_GAIN, _MIN_FIT = 1.15, 0.25  # A distortion must raise the fit by this factor, and to this share.
_MIN_PAIRS = 8


def find_distortion(cameras: Cameras, pairs: Pairs) -> float:
    """Return the radial distortion under which the depth of neighbouring frames agrees clearly better, or 0."""
    if len(pairs.first) < 2 * _MIN_PAIRS:
        return 0
    straight = pairs.fit_with_distortion(cameras, 0)
    if max(pairs.fit_with_distortion(cameras, probe) for probe in (-0.2, -_LEAST, _LEAST, 0.2, 0.4)) < straight:
        return 0
    fit, distortion = max((pairs.fit_with_distortion(cameras, value), float(value)) for value in _CANDIDATES)
    return distortion if abs(distortion) >= _LEAST and fit > max(_MIN_GAIN * straight, _MIN_FIT) else 0


def undistort(cameras: Cameras, frames: Source, distortion: float) -> tuple[Cameras, Source, Pairs]:
    """Return the cameras, pictures and pairs of pinhole cameras. Pictures that fit better as they are stay so."""
    depths, pictures = (
        Rectified(frames, dict.fromkeys(range(len(frames)), _model(lens, distortion)))
        for lens in (cameras.depth_intrinsics, cameras.color_intrinsics)
    )

    def depth(index: int) -> Floats | None:
        return None if (bent := cameras.depth(index)) is None else depths.resample_depth(index, bent)

    pairs = Pairs(mended := replace(cameras, depth=depth, depth_intrinsics=depths.intrinsics))
    if pairs.likeness(mended, frames, [mended.color_intrinsics]) > pairs.likeness(
        mended, pictures, [pictures.intrinsics]
    ):
        return mended, frames, pairs
    return replace(mended, color_intrinsics=pictures.intrinsics), pictures, pairs


def _model(lens: Intrinsics, distortion: float) -> CameraModel:
    """Return the same distortion in OpenCV's terms, which go from the ray to the pixel."""
    corner = np.linalg.norm(np.maximum(lens.centre, np.subtract(1, lens.centre)) / lens.focal)
    bent = np.linspace(0.01, corner, 32)
    straight = bent * (1 + distortion * bent**2)
    radial = np.linalg.lstsq(straight[:, None] ** [2, 4, 6], bent / straight - 1, rcond=None)[0]
    return CameraModel(lens, (1 / lens.focal[0], 1 / lens.focal[1]), tuple(radial))
