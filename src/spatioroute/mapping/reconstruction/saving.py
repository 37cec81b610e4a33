"""Keeps a reconstruction as a folder, in ScanNet's layout."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.files import json_bytes
from spatioroute.geometry import Floats
from spatioroute.mapping.reconstruction.result import Reconstruction
from spatioroute.scenes.readers.scans import RECONSTRUCTION_FILE, RECONSTRUCTION_FORMAT
from spatioroute.scenes.scene import Scene

_SIDE = 960
_READ_TOGETHER = 60


def require_unused(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SpatioRouteError(f"{out} is not empty. Choose another --out, or delete it.")


def save(scene: Scene, result: Reconstruction, out: Path) -> dict[str, Any]:
    """Writes `out` whole or not at all, and returns its record. Frames that were not placed get a lost pose."""
    require_unused(out := out.resolve())
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".reconstruct-") as work:
        folder, frames = Path(work, "scene"), list[int]()
        for kind in ("color", "depth", "pose", "intrinsic"):
            (folder / kind).mkdir(parents=True)
        for start in range(0, len(result.tried), _READ_TOGETHER):
            for index, image in scene.read(result.tried[start : start + _READ_TOGETHER], _SIDE).items():
                _save_frame(folder, f"{len(frames):06}", image, result.poses.get(index), result.depths.get(index))
                frames.append(index)
        for kind, size in (("color", image.size), ("depth", next(iter(result.depths.values())).shape[::-1])):
            matrix = np.eye(4)
            matrix[:3, :3] = result.lens.matrix(size)
            np.savetxt(folder / "intrinsic" / f"intrinsic_{kind}.txt", matrix, "%.6f")
        record = {
            "format": RECONSTRUCTION_FORMAT,
            "metric": result.metric,
            "frames": frames,
            "placed": len(result.poses),
            "swept": result.swept,
            "notes": result.notes,
        }
        (folder / RECONSTRUCTION_FILE).write_bytes(json_bytes(record))
        folder.replace(out)
    return record


def _save_frame(folder: Path, name: str, image: Image.Image, pose: Floats | None, depth: Floats | None) -> None:
    image.save(folder / "color" / f"{name}.jpg", quality=95)
    np.savetxt(folder / "pose" / f"{name}.txt", np.full((4, 4), -np.inf) if pose is None else pose, "%.6f")
    if depth is not None:
        millimetres = np.rint(depth * 1000)
        readings = np.where((millimetres > 0) & (millimetres < 65535), millimetres, 0).astype(np.uint16)
        Image.fromarray(readings).save(folder / "depth" / f"{name}.png", compress_level=1)
