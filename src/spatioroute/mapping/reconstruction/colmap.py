"""The script that runs pycolmap for `sfm.solve`: WORK. Nothing imports it.

WORK holds `frames`, and `chosen.txt` with the names of those to try first. Its progress lines are `DOING,TOTAL,COUNT`.
"""

import shutil
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

# Rooms have little texture, so faint features count. Doubling the picture, as COLMAP does, is four times slower.
_SIFT = {"max_num_features": 1500, "peak_threshold": 0.001, "first_octave": 0, "max_num_orientations": 1}
_STEPS = (1, 2, 3, 5, 8)  # Each frame is matched with these later ones,
_REVISITS = 4  # and with so many from elsewhere in the video that look most like it.
_WORDS = 4096
# All frames are placed at once. One at a time is faster, but on bare walls it can lose the focal length.
_MAPPER = {
    "keep_max_num_tracks": 12_000,
    "skip_retriangulation": True,
    "ba_num_iterations": 2,
    "bundle_adjustment": {"ceres": {"solver_options": {"max_num_iterations": 25}}},
}
_ENOUGH = 0.92  # The share of frames in one model, past which no more are added.
_MOST_ADDED = 100
_BATCH = 20


def main(work: Path) -> None:
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    pycolmap.set_random_seed(0)
    everything, names = (
        sorted(path.name for path in (work / "frames").iterdir()),
        (work / "chosen.txt").read_text().split(),
    )
    placed, lens = _solve(work, names, names)
    if len(placed) < _ENOUGH * len(names) and (more := _at_breaks(everything, names, set(placed))):
        placed, lens = max((placed, lens), _solve(work, sorted(names + more), more), key=lambda found: len(found[0]))
    arrays = {f"{name}/{part}": array for name, parts in placed.items() for part, array in parts.items()}
    np.savez(work / "solved.npz", intrinsics=lens, names=np.array(list(placed), str), **arrays)


def _solve(work: Path, names: list[str], new: list[str]) -> tuple[dict[str, dict[str, Any]], Any]:
    database, frames = work / "features.db", work / "frames"
    for start in range(0, len(new), _BATCH):
        camera = {"existing_camera_id": 1} if database.exists() else {}
        reader = pycolmap.ImageReaderOptions(camera_model="SIMPLE_PINHOLE", default_focal_length_factor=0.85, **camera)
        batch, sift = new[start : start + _BATCH], pycolmap.FeatureExtractionOptions(sift=_SIFT)
        pycolmap.extract_features(database, frames, batch, pycolmap.CameraMode.SINGLE, reader, sift)
        _report("Finding features", len(new), len(batch))
    pairs = _pairs(database, names)
    for start in range(0, len(pairs), _BATCH**2):
        (work / "pairs.txt").write_text("\n".join(batch := pairs[start : start + _BATCH**2]))
        pycolmap.match_image_pairs(
            database,
            pycolmap.FeatureMatchingOptions(sift={"max_ratio": 0.85}),
            pycolmap.ImportedPairingOptions(match_list_path=work / "pairs.txt"),
            pycolmap.TwoViewGeometryOptions(detect_watermark=False, ransac={"max_num_trials": 1000, "random_seed": 0}),
        )
        _report("Matching frames", len(pairs), len(batch))
    _report("Placing frames", 2, 0)
    calibrated = Path(shutil.copy(database, work / "calibrated.db"))
    pycolmap.calibrate_view_graph(calibrated)
    _report("Placing frames", 2, 1)
    options = pycolmap.GlobalPipelineOptions(random_seed=0, multiple_models=False, mapper=_MAPPER)
    models = pycolmap.global_mapping(calibrated, frames, work, options).values()
    if (best := max(models, key=lambda model: model.num_reg_images(), default=None)) is None:
        return {}, np.eye(3)
    placed = {image.name: _parts(best, image) for image in best.images.values() if image.has_pose}
    return placed, next(iter(best.cameras.values())).calibration_matrix()


def _report(doing: str, total: int, count: int) -> None:
    sys.stdout.write(f"{doing},{total},{count}\n")
    sys.stdout.flush()


def _pairs(database: Path, names: list[str]) -> list[str]:
    """Revisits are found by a bag of words, whose words are a sample of the video's own features."""
    with pycolmap.Database.open(database) as opened:
        ids = {image.name: image.image_id for image in opened.read_all_images()}
        features = [np.asarray(opened.read_descriptors(ids[name]).data, np.float32).reshape(-1, 128) for name in names]
    pairs = {(first, first + step) for step in _STEPS for first in range(len(names) - step)}
    if len(words := np.random.default_rng(0).permutation(np.concatenate(features))[:_WORDS]):
        halves = (words**2).sum(axis=1) / 2
        counts = np.array(
            [np.bincount((own @ words.T - halves).argmax(axis=1), minlength=len(words)) for own in features]
        )
        bags = np.sqrt(counts) * np.log(len(names) / (1 + (counts > 0).sum(axis=0))).clip(0)
        bags /= np.linalg.norm(bags, axis=1, keepdims=True) + 1e-9
        alike = bags @ bags.T * (np.abs(np.subtract.outer(range(len(names)), range(len(names)))) > max(_STEPS))
        for first, row in enumerate(alike):
            pairs |= {
                (min(first, other), max(first, other)) for other in np.argsort(-row)[:_REVISITS] if row[other] > 0
            }
    return [f"{names[first]} {names[second]}" for first, second in sorted(pairs)]


def _at_breaks(everything: list[str], chosen: list[str], placed: set[str]) -> list[str]:
    """The spare frames that lie nearest to where tracking was lost or found again."""
    breaks = [everything.index(b) for a, b in pairwise(chosen) if (a in placed) != (b in placed)]
    spare = [number for number, name in enumerate(everything) if name not in chosen] if breaks else []
    return [everything[n] for n in sorted(spare, key=lambda n: np.abs(np.subtract(breaks, n)).min())[:_MOST_ADDED]]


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
    main(Path(sys.argv[1]))
