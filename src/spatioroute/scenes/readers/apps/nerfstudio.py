"""Nerfstudio's transforms.json. It does not say which way is up, and its poses have a scale only if it has depth."""

from pathlib import Path
from typing import Any

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_json
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.readers.posed import Capture, stills, within


def read(mark: Path) -> Capture:
    folder, record = mark.parent, read_json(mark)
    if (model := record.get("camera_model", "OPENCV")) not in ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE"):
        raise SpatioRouteError(f"{mark} has a {model} camera. Only ordinary lenses are read.")
    rows = sorted((record | row for row in record["frames"]), key=lambda row: (len(row["file_path"]), row["file_path"]))
    rows = [row for row in rows if _picture(folder, row).is_file()]
    frames = stills([_picture(folder, row) for row in rows], folder)
    depths = [within(folder, row["depth_file_path"]) if "depth_file_path" in row else None for row in rows]
    return Capture(
        frames,
        [row["transform_matrix"] for row in rows],
        Intrinsics.pinhole(*np.median([_lens(row, *frames.size) for row in rows], axis=0)),
        depths=depths,
        opengl=True,
        metric=any(depths),
    )


def _picture(folder: Path, row: dict[str, Any]) -> Path:
    path = within(folder, row["file_path"])
    return path if path.suffix else path.with_suffix(".png")


def _lens(row: dict[str, Any], width: float, height: float) -> list[float]:
    width, height = row.get("w", width), row.get("h", height)
    focal = row["fl_x"] if "fl_x" in row else width / 2 / np.tan(row["camera_angle_x"] / 2)
    return [focal, row.get("fl_y", focal), row.get("cx", width / 2), row.get("cy", height / 2), width, height]
