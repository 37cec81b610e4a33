"""Turns a video into a posed scene, saved in ScanNet's layout."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.files import json_bytes
from spatioroute.mapping.reconstruction.sfm import ADVICE, Placed, median_depth, solve
from spatioroute.scenes.cameras import Cameras, Floats, Intrinsics, to_metres
from spatioroute.scenes.check.gravity import estimate_up, turned
from spatioroute.scenes.readers.scans import RECONSTRUCTION_FILE, RECONSTRUCTION_FORMAT
from spatioroute.scenes.scene import Scene

log = logging.getLogger(__name__)

_SIDE = 960
_UNSCALED_DEPTH = 2.5  # With no scale, the median depth is set to this, so that sizes suit the keyframe selectors.


def reconstruct(
    scene: Scene, out: Path, depth_model: Callable[[Image.Image], Floats] | None, frames: int | None = None
) -> dict[str, Any]:
    """Writes `out` whole or not at all, and returns its record. Frames that cannot be placed get a lost pose."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SpatioRouteError(f"{out} is not empty. Choose another --out, or delete it.")
    images = scene.sample(frames or min(max(60, len(scene) // 15), 200), _SIDE)
    if len({image.size for image in images.values()}) > 1:
        raise SpatioRouteError(f"The frames differ in size, so they are not from one video. {ADVICE}")
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".reconstruct-") as work:
        folder = Path(work, "scene")
        names = [f"{number:06}" for number in range(len(images))]  # Padded: COLMAP pairs frames by sorted name.
        for kind in ("color", "depth", "pose", "intrinsic"):
            (folder / kind).mkdir(parents=True)
        for name, image in zip(names, images.values(), strict=True):
            image.save(folder / "color" / f"{name}.jpg", quality=95)
        intrinsics, solved = solve(folder / "color", Path(work))
        placed = [solved.get(f"{name}.jpg") for name in names]
        pictures = list(images.values())
        scale = _UNSCALED_DEPTH / median_depth(solved)
        if depth_model:
            scale, depths = align(placed, _predict(depth_model, pictures, placed))
        else:
            depths = [_sparse(frame, scale, pictures[0].size) if frame else None for frame in placed]
        _save(
            folder,
            names,
            intrinsics,
            _upright(placed, scale, depths, Intrinsics.of(intrinsics, pictures[0].size), bool(depth_model)),
            depths,
        )
        record = {
            "format": RECONSTRUCTION_FORMAT,
            "metric": bool(depth_model),
            "frames": list(images),
            "placed": len(solved),
        }
        (folder / RECONSTRUCTION_FILE).write_bytes(json_bytes(record))
        folder.replace(out)
    return record


def align(placed: Sequence[Placed | None], predicted: Sequence[Floats | None]) -> tuple[float, list[Floats | None]]:
    """Metres a unit, and depth maps that agree with the sparse points.

    A depth model's scale wanders from frame to frame. The median over frames sets the scene's
    scale, and each frame's depth is then rescaled to its own sparse points.
    """
    ratios = [
        np.nan if frame is None or depth is None else _ratio(frame, depth)
        for frame, depth in zip(placed, predicted, strict=True)
    ]
    if not np.isfinite(ratios).any():
        raise SpatioRouteError("The depth model gave no usable depth. Name another, or pass --depth-model none.")
    scale = float(np.nanmedian(ratios))
    return scale, [
        None if depth is None or np.isnan(ratio) else depth * (scale / ratio)
        for depth, ratio in zip(predicted, ratios, strict=True)
    ]


def _predict(
    model: Callable[[Image.Image], Floats], images: list[Image.Image], placed: list[Placed | None]
) -> list[Floats | None]:
    depths = []
    for number, (image, frame) in enumerate(zip(images, placed, strict=True), 1):
        log.info("Estimating the depth of frame %d of %d", number, len(images))
        depths.append(model(image) if frame else None)
    return depths


def _cells(frame: Placed, shape: tuple[int, ...]) -> tuple[Any, Any]:
    columns, rows = frame.pixels.astype(int).clip(0, (shape[1] - 1, shape[0] - 1)).T
    return rows, columns


def _ratio(frame: Placed, depth: Floats) -> float:
    sampled = depth[_cells(frame, depth.shape)]
    usable = (sampled > 0) & np.isfinite(sampled) & (frame.depths > 0)
    return float(np.median(sampled[usable] / frame.depths[usable])) if usable.sum() >= 5 else np.nan


def _sparse(frame: Placed, scale: float, size: tuple[int, int]) -> Floats:
    depth = np.zeros(size[::-1], np.float32)
    depth[_cells(frame, depth.shape)] = frame.depths * scale
    return depth


def _upright(
    placed: list[Placed | None], scale: float, depths: list[Floats | None], lens: Intrinsics, dense: bool
) -> Floats:
    poses = np.array([frame.pose if frame else np.full((4, 4), np.nan) for frame in placed])
    poses[:, :3, 3] *= scale
    cameras = Cameras(poses, lens, lens, lambda index: depths[index] if dense else None)
    return turned(cameras, estimate_up(cameras)[0]).poses


def _save(folder: Path, names: list[str], intrinsics: Floats, poses: Floats, depths: list[Floats | None]) -> None:
    for kind in ("color", "depth"):
        matrix = np.eye(4)
        matrix[:3, :3] = intrinsics
        np.savetxt(folder / "intrinsic" / f"intrinsic_{kind}.txt", matrix, "%.6f")
    for name, pose, depth in zip(names, poses, depths, strict=True):
        np.savetxt(folder / "pose" / f"{name}.txt", np.where(np.isnan(pose), -np.inf, pose), "%.6f")
        if depth is not None:
            millimetres = np.rint(to_metres(depth) * 1000)
            Image.fromarray(np.where(millimetres < 65535, millimetres, 0).astype(np.uint16)).save(
                folder / "depth" / f"{name}.png", compress_level=1
            )
