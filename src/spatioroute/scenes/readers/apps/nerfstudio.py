"""Nerfstudio's transforms.json. It does not say which way is up, and its poses have a scale only with sensor depth."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_json
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.frames import spread
from spatioroute.scenes.readers.posed import Capture, pixels_in, stills, within
from spatioroute.scenes.readers.rectify import CameraModel

_MODELS = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "OPENCV_FISHEYE")
_DENSE = 0.05  # A sensor reads more than this share of a picture. Structure from motion gives a few thousand points.


def read(mark: Path) -> Capture:
    folder, record = mark.parent, read_json(mark)
    rows = sorted((record | row for row in record["frames"]), key=lambda row: (len(row["file_path"]), row["file_path"]))
    rows = [row for row in rows if _picture(folder, row).is_file()]
    frames = stills([_picture(folder, row) for row in rows], folder)
    depths = [within(folder, row["depth_file_path"]) if "depth_file_path" in row else None for row in rows]
    # COLMAP's poses are in a unit of its own, and so is the depth that `--use-sfm-depth` draws from its points.
    metric = "colmap_im_id" not in rows[0] and _is_dense([path for path in depths if path and path.is_file()])
    size = frames.size
    return Capture.rectified(
        frames,
        [row["transform_matrix"] for row in rows],
        [_camera(row, size, mark) for row in rows],
        depths=depths if metric else (),
        opengl=True,
        metric=metric,
    )


def _picture(folder: Path, row: dict[str, Any]) -> Path:
    path = within(folder, row["file_path"])
    return path if path.suffix else path.with_suffix(".png")


def _is_dense(depths: list[Path]) -> bool:
    for index in spread(len(depths), 8):
        with contextlib.suppress(OSError, ValueError, EOFError):
            if np.mean(np.asarray(pixels_in(depths[index])) > 0) > _DENSE:
                return True
    return False


def _camera(row: dict[str, Any], size: tuple[int, int], mark: Path) -> CameraModel:
    if (model := row.get("camera_model", "OPENCV")) not in _MODELS:
        raise SpatioRouteError(f"{mark} has a {model} camera. These are read: {', '.join(_MODELS)}.")
    width, height = row.get("w", size[0]), row.get("h", size[1])
    focal = row["fl_x"] if "fl_x" in row else width / 2 / np.tan(row["camera_angle_x"] / 2)
    centre = row.get("cx", width / 2), row.get("cy", height / 2)
    listed = row.get("distortion_params") or [row.get(key, 0) for key in ("k1", "k2", "k3", "k4", "p1", "p2")]
    *radial, p1, p2 = map(float, listed)
    if len(radial) != 4:
        raise ValueError("distortion_params must hold k1, k2, k3, k4, p1 and p2")
    return CameraModel(
        Intrinsics.pinhole(focal, row.get("fl_y", focal), *centre, width, height),
        (width, height),
        radial=tuple(radial),
        tangential=(p1, p2),
        fisheye=model == "OPENCV_FISHEYE" or bool(row.get("is_fisheye")),
    )
