"""The script that runs pycolmap for `sfm.solve`: IMAGES RESULT.npz. Nothing imports it."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap


def main(images: Path, result: Path) -> None:
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    pycolmap.set_random_seed(0)
    database = result.with_name("features.db")
    reader = pycolmap.ImageReaderOptions(camera_model="SIMPLE_PINHOLE", default_focal_length_factor=0.9)
    features = pycolmap.FeatureExtractionOptions(sift={"max_num_features": 3000, "peak_threshold": 0.004})
    pycolmap.extract_features(
        database, images, camera_mode=pycolmap.CameraMode.SINGLE, reader_options=reader, extraction_options=features
    )
    pycolmap.match_sequential(database)
    options = pycolmap.IncrementalPipelineOptions(
        random_seed=0, min_model_size=5, extract_colors=False, structure_less_registration_fallback=False
    )
    models = pycolmap.incremental_mapping(database, images, result.parent, options).values()
    best = max(models, key=lambda model: model.num_reg_images(), default=None)
    placed = [image for image in best.images.values() if image.has_pose] if best else []
    arrays = {f"{image.name}/{part}": array for image in placed for part, array in _parts(best, image).items()}
    intrinsics = next(iter(best.cameras.values())).calibration_matrix() if best else np.eye(3)
    np.savez(result, intrinsics=intrinsics, names=np.array([image.name for image in placed], str), **arrays)


def _parts(model: Any, image: Any) -> dict[str, Any]:
    seen = [point for point in image.points2D if point.has_point3D()]
    to_camera = np.vstack([image.cam_from_world().matrix(), [0, 0, 0, 1]])
    world = np.array([model.points3D[point.point3D_id].xyz for point in seen]).reshape(-1, 3)
    return {
        "pose": np.linalg.inv(to_camera),
        "pixels": np.array([point.xy for point in seen]),
        "depths": world @ to_camera[2, :3] + to_camera[2, 3],
    }


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
