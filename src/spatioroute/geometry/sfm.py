"""Camera poses and sparse points from images alone, by pycolmap."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spatioroute.errors import SpatioRouteError, require
from spatioroute.scenes.cameras import Floats

log = logging.getLogger(__name__)

_LEAST_SHARE = 0.5  # Of the frames, that must be placed.
_LEAST_FRAMES = 5
_LEAST_PARALLAX = 0.1  # The path's extent, over the scene's depth.
ADVICE = (
    "Walk slowly through the room, and do not turn on the spot. Keep furniture in view, not bare walls; "
    "use good light; do not zoom; and let each view overlap the last."
)


@dataclass(frozen=True)
class Placed:
    pose: Floats  # Camera to world, with no scale.
    pixels: Floats  # (points, 2)
    depths: Floats  # (points,)


def solve(images: Path, work: Path) -> tuple[Floats, dict[str, Placed]]:
    """The intrinsics, and each frame that could be placed, by file name."""
    colmap = require("pycolmap", "reconstruct")
    colmap.logging.minloglevel = int(colmap.logging.FATAL)
    colmap.set_random_seed(0)
    database, total = work / "features.db", len(list(images.iterdir()))
    log.info("Finding features in %d frames", total)
    reader = colmap.ImageReaderOptions(camera_model="SIMPLE_PINHOLE", default_focal_length_factor=0.9)
    features = colmap.FeatureExtractionOptions(sift={"max_num_features": 3000, "peak_threshold": 0.004})
    colmap.extract_features(
        database, images, camera_mode=colmap.CameraMode.SINGLE, reader_options=reader, extraction_options=features
    )
    log.info("Matching frames")
    colmap.match_sequential(database)
    log.info("Placing cameras")
    options = colmap.IncrementalPipelineOptions(
        random_seed=0, min_model_size=_LEAST_FRAMES, extract_colors=False, structure_less_registration_fallback=False
    )
    models = colmap.incremental_mapping(database, images, work, options).values()
    best = max(models, key=lambda model: model.num_reg_images(), default=None)
    placed = {image.name: _placed(best, image) for image in best.images.values() if image.has_pose} if best else {}
    placed = {name: frame for name, frame in placed.items() if len(frame.depths) >= 10}
    if best is None or len(placed) < max(_LEAST_FRAMES, _LEAST_SHARE * total):
        raise SpatioRouteError(f"Only {len(placed)} of {total} frames could be placed. {ADVICE}")
    extent = np.linalg.norm(np.ptp([frame.pose[:3, 3] for frame in placed.values()], axis=0))
    if extent < _LEAST_PARALLAX * median_depth(placed):
        raise SpatioRouteError(f"The camera hardly moved, so its poses cannot be found. {ADVICE}")
    return np.asarray(next(iter(best.cameras.values())).calibration_matrix()), placed


def median_depth(placed: dict[str, Placed]) -> float:
    return float(np.median(np.concatenate([frame.depths for frame in placed.values()])))


def _placed(model: Any, image: Any) -> Placed:
    seen = [point for point in image.points2D if point.has_point3D()]
    to_camera = np.vstack([image.cam_from_world().matrix(), [0, 0, 0, 1]])
    world = np.array([model.points3D[point.point3D_id].xyz for point in seen]).reshape(-1, 3)
    return Placed(
        np.linalg.inv(to_camera), np.array([point.xy for point in seen]), world @ to_camera[2, :3] + to_camera[2, 3]
    )
