import json
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from spatioroute import Scene, SpatialAgent
from spatioroute.mapping.reconstruction import completing, sfm, stereo
from spatioroute.mapping.reconstruction.saving import save
from spatioroute.mapping.reconstruction.sfm import Placed, Solved
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.library import DEMO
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
        scaled,
        np.column_stack([columns, rows]) / depth.shape[::-1] + 1e-6,
        depth[rows, columns] / unit * random.choice([1, 3], 300, p=[0.9, 0.1]),
    )


@needs_data
@needs_colmap
def test_the_kitchen_from_its_video_alone(cli, tmp_path):
    record = json.loads(
        cli(
            "reconstruct",
            DATA / "kitchen.mp4",
            "--out",
            tmp_path / "scan",
            "--depth-model",
            "none",
            "--frames",
            60,
            "--json",
        ).out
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
    assert scene.mappable and abs(np.median(scene.cameras.poses[placed, 2, 3]) - 1.38) < 0.01
    scale = np.linalg.norm(scene.cameras.poses[placed, :3, 3].std(axis=0)) / np.linalg.norm(path[placed].std(axis=0))
    assert 0.75 < scale < 1.25


@needs_data
def test_alignment_recovers_the_kitchens_depth_from_rescaled_noisy_copies():
    cameras, random = Scene(DATA / "kitchen").cameras, np.random.default_rng(0)
    true = [cameras.depth(index) for index in range(0, 63, 2)]
    placed = [sparse(depth, np.eye(4), 0.37, random) for depth in true]
    errors = random.permutation(np.geomspace(0.75, 1 / 0.75, len(true)))
    predicted = [d * e * random.normal(1, 0.03, d.shape) for d, e in zip(true, errors, strict=True)]
    scale, depths = completing.align(dict(enumerate(placed)), dict(enumerate(predicted)))
    assert scale == pytest.approx(0.37, rel=0.02)
    assert (
        np.std([np.median(found[real > 0] / real[real > 0]) for found, real in zip(depths.values(), true, strict=True)])
        < 0.01
    )


def test_with_a_depth_model_the_scene_is_in_metres(tmp_path, monkeypatch):
    random, metres = np.random.default_rng(0), [depth / 1000 for depth in DEPTHS]
    placed = {n: sparse(metres[n], POSES[n], 0.2, random) for n in (0, 1, 3)}
    monkeypatch.setattr(
        completing,
        "solve",
        lambda *_: Solved(dict.fromkeys(placed, Intrinsics.of(K, (320, 240))), [0, 1, 2, 3], placed),
    )
    source = Scene(IMAGES)
    save(source, completing.completed(source, lambda image: metres[IMAGES.index(image)]), tmp_path / "scan")
    scene = Scene(tmp_path / "scan")
    assert scene.measurable and scene.cameras.tracked == [0, 1, 3]
    assert np.allclose(scene.cameras.poses[[0, 1, 3]], POSES[[0, 1, 3]], atol=0.06)
    assert np.allclose(scene.cameras.depth(3), metres[3][::2, ::2], atol=0.03)


@needs_data
def test_a_sweep_agrees_with_the_kitchens_sensor():
    scene = Scene(DATA / "kitchen")
    cameras = scene.cameras
    depths = stereo.sweep(scene.read(range(24), stereo.SIDE), cameras.poses, cameras.color_intrinsics, 2)
    ratios = [
        np.median(depth[depth > 0]) / np.median(cameras.local_points(index)[:, 2]) for index, depth in depths.items()
    ]
    assert np.mean([depth > 0 for depth in depths.values()]) > 0.4 and abs(np.median(ratios) - 1) < 0.1


@needs_data
@needs_colmap
@pytest.mark.weights
def test_a_video_is_measured_when_a_question_first_needs_it_and_only_once(tmp_path, monkeypatch):
    runs, run = [], sfm._run
    monkeypatch.setattr(sfm, "_run", lambda work: runs.append(1) or run(work))
    video = write_video(tmp_path / "walk.mp4", list(Scene(DATA / "kitchen.mp4").sample(60).values()))

    def ask(question):
        return SpatialAgent(model=FakeModel()).invoke({"scene": video, "question": question})

    assert ask("What color is the chair on my left?").source == "vlm" and not runs
    # Placing is not exactly repeatable, so nothing here rests on one object. test_exports.py checks an estimated size.
    assert ask("How far is the table from the chair?").reason != "no_map" and len(runs) == 1
    room = SpatialAgent().rooms.get(video)
    assert room.map().estimated and len(runs) == 1
    tallest = max(room.map().objects, key=lambda found: found.sides[2])
    room.correct(f"set {tallest.id} height to 90 cm")
    assert not room.map().estimated and max(found.sides[2] for found in room.map().objects) == pytest.approx(
        0.9, abs=0.01
    )


@needs_colmap
def test_a_turn_on_the_spot_still_answers_about_looks_and_gives_advice_for_the_rest(tmp_path):
    picture = Scene(DEMO).read([3])[3]
    lens = np.array([[520, 0, 320], [0, 520, 240], [0, 0, 1]])
    turns = [
        lens @ Rotation.from_euler("y", angle, degrees=True).as_matrix() @ np.linalg.inv(lens)
        for angle in range(-20, 20, 2)
    ]
    frames = [
        picture.transform(picture.size, Image.PERSPECTIVE, (turn / turn[2, 2]).ravel()[:8], Image.BILINEAR)
        for turn in turns
    ]
    video = write_video(tmp_path / "turn.mp4", frames)
    questions = ["What color is the sofa?", "How far is the sofa from the table?"]
    looks, metres = SpatialAgent(model=FakeModel()).batch({"scene": video, "question": text} for text in questions)
    assert (
        looks.source == "vlm"
        and (metres.answer, metres.reason) == ("unknown", "no_map")
        and "Walk slowly" in metres.sentence
    )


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


def test_a_table_that_fills_the_video_is_not_taken_for_the_floor():
    random = np.random.default_rng(0)
    table = random.uniform([0, 0, 0.74], [2, 1, 0.76], (50_000, 3))
    floor = random.uniform([-1, -1, -0.02], [0, 2, 0.02], (3_000, 3))
    assert completing._floor(np.vstack([table, floor]), eye=1.5) == pytest.approx(0, abs=0.04)
