import json
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spatioroute import Scene, SpatialAgent
from spatioroute.mapping.reconstruction import reconstruct as module
from spatioroute.mapping.reconstruction.sfm import Placed
from tests.helpers import DATA, FakeModel, needs_data, solid, write_video
from tests.scenes.layouts import DEPTHS, IMAGES, POSES, K

needs_colmap = pytest.mark.skipif(not find_spec("pycolmap"), reason="pycolmap has no wheel for this machine")


def similarity_error(found, true):
    """The RMS distance after the best rotation, scale and shift."""
    found, true = found - found.mean(axis=0), true - true.mean(axis=0)
    turned = Rotation.align_vectors(true, found)[0].apply(found)
    return np.sqrt(((turned * (turned * true).sum() / (turned**2).sum() - true) ** 2).sum(axis=1).mean())


def sparse(depth, pose, unit, random):
    """What structure from motion might give: a few points, in a unit of its own, some of them wrong."""
    rows, columns = random.permutation(np.argwhere(depth > 0))[:300].T
    scaled = pose.copy()
    scaled[:3, 3] /= unit
    return Placed(
        scaled, np.column_stack([columns, rows]), depth[rows, columns] / unit * random.choice([1, 3], 300, p=[0.9, 0.1])
    )


@needs_data
@needs_colmap
def test_the_kitchen_from_its_video_alone(cli, tmp_path):
    record = json.loads(
        cli("reconstruct", DATA / "kitchen.mp4", "--out", tmp_path / "scan", "--depth-model", "none", "--json").out
    )
    scene, true = Scene(tmp_path / "scan"), Scene(DATA / "kitchen").cameras.poses[:, :3]
    placed = scene.cameras.tracked
    path = np.column_stack([np.interp(record["frames"], 4 * np.arange(len(true)), axis) for axis in true[..., 3].T])
    assert len(placed) >= 0.9 * len(scene) and similarity_error(scene.cameras.poses[placed, :3, 3], path[placed]) < 0.08
    assert (
        cli("keyframes", "--scene", tmp_path / "scan", "--select", "coverage", "--out", tmp_path / "frames").code == 0
    )
    answer = SpatialAgent("spatial-prompting", model=FakeModel(), select="uniform").invoke(
        {"scene": scene, "question": "How far?"}
    )
    assert "yaw=" in answer.prompt and " m," not in answer.prompt and not scene.measurable
    assert "depth in metres" in cli("map", "--scene", tmp_path / "scan", "--out", tmp_path / "map").err


@needs_data
def test_alignment_recovers_the_kitchens_depth_from_rescaled_noisy_copies():
    cameras, random = Scene(DATA / "kitchen").cameras, np.random.default_rng(0)
    true = [cameras.depth(index) for index in range(0, 63, 2)]
    placed = [sparse(depth, np.eye(4), 0.37, random) for depth in true]
    errors = random.permutation(np.geomspace(0.75, 1 / 0.75, len(true)))
    scale, depths = module.align(
        placed, [d * e * random.normal(1, 0.03, d.shape) for d, e in zip(true, errors, strict=True)]
    )
    assert scale == pytest.approx(0.37, rel=0.02)
    assert (
        np.std([np.median(found[real > 0] / real[real > 0]) for found, real in zip(depths, true, strict=True)]) < 0.01
    )


def test_with_a_depth_model_the_scene_is_in_metres(tmp_path, monkeypatch):
    random, metres = np.random.default_rng(0), [depth / 1000 for depth in DEPTHS]
    solved = {f"{n:06}.jpg": sparse(metres[n], POSES[n], 0.2, random) for n in (0, 1, 3)}
    monkeypatch.setattr(module, "solve", lambda *_: (K[:3, :3], solved))
    module.reconstruct(Scene(IMAGES), tmp_path / "scan", lambda image: metres[IMAGES.index(image)])
    scene = Scene(tmp_path / "scan")
    assert scene.measurable and scene.cameras.tracked == [0, 1, 3]
    assert np.allclose(scene.cameras.poses[[0, 1, 3]], POSES[[0, 1, 3]], atol=0.05)
    assert np.allclose(scene.cameras.depth(3), metres[3], atol=0.01)


@needs_colmap
@pytest.mark.parametrize("frame", [solid("red", (320, 240)), IMAGES[0]])
def test_a_hopeless_video_gets_advice_and_no_poses(cli, tmp_path, frame):
    run = cli(
        "reconstruct",
        write_video(tmp_path / "a.mp4", [frame] * 12),
        "--out",
        tmp_path / "scan",
        "--depth-model",
        "none",
    )
    assert run.code == 1 and "Walk slowly" in run.err and [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
    assert "pycolmap" not in sys.modules  # Beside torch, it would abort the process on macOS.


@needs_colmap
def test_a_folder_in_use_is_not_overwritten(cli, tmp_path):
    assert (
        "not empty"
        in cli("reconstruct", write_video(tmp_path / "a.mp4", IMAGES), "--out", tmp_path, "--depth-model", "none").err
    )
