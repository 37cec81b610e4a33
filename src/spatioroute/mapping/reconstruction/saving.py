"""Keeps a reconstruction as a folder, in ScanNet's layout."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.files import json_bytes
from spatioroute.geometry import Floats
from spatioroute.mapping.reconstruction.result import Reconstruction
from spatioroute.scenes.readers.scans import RECONSTRUCTION_FILE, RECONSTRUCTION_FORMAT
from spatioroute.scenes.readers.scratch import remove_abandoned, scratch_folder
from spatioroute.scenes.scene import Scene

_SIDE = 960
_READ_TOGETHER = 60
_FOLDERS = ("intrinsic", "pose", "depth", "color")  # It is not read as a scene until the last is in place.


def require_unused(out: Path) -> None:
    remove_abandoned(out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SpatioRouteError(f"{out} is not empty. Choose another --out, or delete it.")


def save(scene: Scene, result: Reconstruction, out: Path) -> dict[str, Any]:
    """Writes `out` whole or not at all, and returns its record. Frames that were not placed get a lost pose."""
    require_unused(out := out.resolve())
    out.mkdir(parents=True, exist_ok=True)
    with scratch_folder(out) as folder:
        source, frames = result.frames(scene.frames), list[int]()
        for kind in _FOLDERS:
            (folder / kind).mkdir()
        for start in range(0, len(result.tried), _READ_TOGETHER):
            for index, image in source.read(result.tried[start : start + _READ_TOGETHER], _SIDE).items():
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
        # `out` itself stays: Windows cannot rename onto a folder, and it may be a mount or the working folder.
        for name in (RECONSTRUCTION_FILE, *_FOLDERS):
            (folder / name).rename(out / name)
    return record


def _save_frame(folder: Path, name: str, image: Image.Image, pose: Floats | None, depth: Floats | None) -> None:
    image.save(folder / "color" / f"{name}.jpg", quality=95)
    np.savetxt(folder / "pose" / f"{name}.txt", np.full((4, 4), -np.inf) if pose is None else pose, "%.6f")
    if depth is not None:
        millimetres = np.rint(depth * 1000)
        readings = np.where((millimetres > 0) & (millimetres < 65535), millimetres, 0).astype(np.uint16)
        Image.fromarray(readings).save(folder / "depth" / f"{name}.png", compress_level=1)
