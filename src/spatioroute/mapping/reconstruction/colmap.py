"""The script that runs pycolmap for `sfm.solve`: WORK. Nothing imports it.

WORK holds `frames`, and `chosen.txt` with the names of those to try first. It reports on stdout, as
`progress: DOING,TOTAL,COUNT`, and it ends when its stdin is closed.
"""

import os
import shutil
import sys
import threading
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap
from numpy.lib.stride_tricks import sliding_window_view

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
_ZOOM = 1.12  # The ratio of focal lengths that is taken for a zoom. Without one, frames differ by up to 1.08.
_STRETCH = 9  # The fewest frames that show it.
_ZOOM_ROUNDS = 2  # A model with the wrong cameras shows only roughly where the zoom changes.
_LOOSE = {"loss_function_type": "HUBER", "solver_options": {"max_num_iterations": 15}}


def main(work: Path) -> None:
    threading.Thread(target=_end_with_parent, args=(work,), daemon=True).start()
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    pycolmap.set_random_seed(0)
    everything, names = (
        sorted(path.name for path in (work / "frames").iterdir()),
        (work / "chosen.txt").read_text().split(),
    )
    model = _solve(work, names, names)
    placed = set(_placed(model))
    if len(placed) < _ENOUGH * len(names) and (more := _at_breaks(everything, names, placed)):
        model = max(model, _solve(work, sorted(names + more), more), key=lambda found: found.num_reg_images())
    arrays = {
        f"{name}/{part}": array
        for name, image in _placed(model).items()
        for part, array in _parts(model, image).items()
    }
    np.savez(work / "solved.npz", names=np.array(list(_placed(model)), str), **arrays)


def _end_with_parent(work: Path) -> None:
    """Wait for stdin to close, as it does however the parent ends. Then remove the pictures, and stop."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(work / "frames", ignore_errors=True)
    os._exit(1)


def _solve(work: Path, names: list[str], new: list[str]) -> pycolmap.Reconstruction:
    """Add the `new` frames to the database, and return a model of all `names`."""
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
    model = _place(work, {})
    _report("Placing frames", 2, 1)
    for _ in range(_ZOOM_ROUNDS):
        guesses = _cameras_by_zoom(model, names)
        if not _has_zoom(guesses.values()) or len(set(guesses.values())) == len(set(_focals(model).values())):
            break
        zoomed = _place(work, guesses)
        if not _has_zoom(_focals(zoomed).values()) or zoomed.num_reg_images() < _ENOUGH * model.num_reg_images():
            break
        model = zoomed
    _report("Placing frames", 2, 1)
    return model


def _place(work: Path, focals: dict[str, float]) -> pycolmap.Reconstruction:
    """Return the largest model of the matched frames, in which those with the same first guess share a camera."""
    database = _with_cameras(work, focals)
    pycolmap.calibrate_view_graph(database)
    options = pycolmap.GlobalPipelineOptions(random_seed=0, multiple_models=False, mapper=_MAPPER)
    models = pycolmap.global_mapping(database, work / "frames", work, options).values()
    return max(models, key=lambda model: model.num_reg_images(), default=pycolmap.Reconstruction())


def _placed(model: pycolmap.Reconstruction) -> dict[str, Any]:
    return {image.name: image for image in model.images.values() if image.has_pose}


def _focals(model: pycolmap.Reconstruction) -> dict[str, float]:
    return {name: abs(image.camera.focal_length) for name, image in _placed(model).items()}


def _with_cameras(work: Path, focals: dict[str, float]) -> Path:
    """Return a copy of the database, with a camera for each distinct focal length. With none, it keeps its one."""
    database = Path(shutil.copy(work / "features.db", work / "calibrated.db"))
    if not focals:
        return database
    with pycolmap.Database.open(database) as opened:
        opened.clear_frames()  # They name the old camera. The mapper makes new ones.
        opened.clear_rigs()
        camera, ids = opened.read_camera(1), {}
        for focal in sorted(set(focals.values())):
            camera.focal_length = focal
            ids[focal] = opened.write_camera(camera)
        for image in opened.read_all_images():
            own = ids[focals[image.name]]
            opened.update_image(pycolmap.Image(name=image.name, camera_id=own, image_id=image.image_id))
    return database


def _has_zoom(focals: Iterable[float]) -> bool:
    """Return whether two of the focal lengths differ as a zoom would make them, and each has a stretch of frames."""
    steady = [focal for focal, count in Counter(focals).items() if count >= _STRETCH]
    return bool(steady) and max(steady) > _ZOOM * min(steady)


def _cameras_by_zoom(model: pycolmap.Reconstruction, names: list[str]) -> dict[str, float]:
    """Return each frame's focal length in pixels, which is the same all through a stretch at one zoom."""
    if len(own := _own_focals(model)) < _STRETCH:
        return {}
    known = [number for number, name in enumerate(names) if name in own]
    padded = np.pad([own[names[number]] for number in known], _STRETCH // 2, "reflect")
    smooth = np.median(sliding_window_view(padded, _STRETCH), axis=1)
    stretches: list[list[float]] = []
    for focal in smooth:
        if not stretches or abs(np.log(focal / np.median(stretches[-1]))) > np.log(_ZOOM):
            stretches.append([])
        stretches[-1].append(focal)
    levels = [float(np.median(stretch)) for stretch in stretches for _ in stretch]
    nearest = np.rint(np.interp(range(len(names)), known, range(len(known)))).astype(int)
    return {name: levels[index] for name, index in zip(names, nearest, strict=True)}


def _own_focals(model: pycolmap.Reconstruction) -> dict[str, float]:
    """Return the focal length that each placed frame settles on, when a bundle adjustment gives it its own camera."""
    loose = pycolmap.Reconstruction()
    for name, image in _placed(model).items():
        loose.add_camera_with_trivial_rig(pycolmap.Camera(image.camera.todict() | {"camera_id": image.image_id}))
        pixels = np.array([point.xy for point in image.points2D])
        copy = pycolmap.Image(name=name, keypoints=pixels, camera_id=image.image_id, image_id=image.image_id)
        loose.add_image_with_trivial_frame(copy, image.cam_from_world())
    for point in model.points3D.values():
        loose.add_point3D(point.xyz, point.track)
    if loose.num_points3D():
        pycolmap.bundle_adjustment(loose, pycolmap.BundleAdjustmentOptions(print_summary=False, ceres=_LOOSE))
    return _focals(loose)


def _report(doing: str, total: int, count: int) -> None:
    sys.stdout.write(f"progress: {doing},{total},{count}\n")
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
        "intrinsics": image.camera.calibration_matrix(),
        "pose": np.linalg.inv(to_camera),
        "pixels": np.array([point.xy for point in seen]),
        "depths": world @ to_camera[2, :3] + to_camera[2, 3],
    }


if __name__ == "__main__":
    main(Path(sys.argv[1]))
