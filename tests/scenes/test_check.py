"""The demo's frames in other tools' conventions."""

import logging

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from spatioroute import Scene, SpatialAgent, SpatioRouteError
from spatioroute.scenes.library import DEMO
from tests.helpers import DATA, FakeModel, needs_data

TRUE = Scene(DEMO)
TRACKED = TRUE.cameras.tracked
IMAGES = [DEMO / f"color/{index}.jpg" for index in TRACKED]
DEPTHS = [TRUE.cameras.depth(index) for index in TRACKED]
POSES = TRUE.cameras.poses[TRACKED]
K = np.array([[520.0, 0, 320], [0, 520, 240], [0, 0, 1]])
OPENGL = np.diag([1.0, -1, -1, 1])
Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
IN_MILLIMETRES = np.ones((4, 4)) + 999 * np.outer([1, 1, 1, 0], [0, 0, 0, 1])


def scene(images=IMAGES, **changes):
    return Scene(images, **{"depths": DEPTHS, "poses": POSES, "intrinsics": K} | changes)


def saved(folder, poses=POSES, depth_unit=1000, depth_size=(320, 240), color_size=(640, 480)):
    for kind in ("color", "depth", "pose", "intrinsic"):
        (folder / kind).mkdir()
    for number in range(0, len(IMAGES), 2):
        Image.open(IMAGES[number]).resize(color_size).save(folder / f"color/{number}.jpg")
        depth = Image.fromarray((DEPTHS[number] * depth_unit).astype(np.uint16))
        depth.resize(depth_size, Image.NEAREST).save(folder / f"depth/{number}.png")
        np.savetxt(folder / f"pose/{number}.txt", poses[number])
    np.savetxt(folder / "intrinsic/intrinsic_color.txt", K)
    np.savetxt(folder / "intrinsic/intrinsic_depth.txt", np.diag([0.5, 0.5, 1]) @ K)
    return folder


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"poses": Y_UP @ POSES}, "Up is +y"),
        ({"poses": np.linalg.inv(POSES[0]) @ POSES}, "Up is"),
        ({"poses": POSES @ OPENGL}, "OpenGL"),
        ({"poses": Y_UP @ POSES @ OPENGL}, "OpenGL"),
        ({"poses": np.linalg.inv(POSES)}, "world to camera"),
        ({"poses": POSES * IN_MILLIMETRES}, "millimetres"),
        ({"depth_unit": 5000}, "multiplied by 0.2"),
        ({"depth_unit": 256}, "multiplied by 3.9"),
        ({"depth_size": (256, 192)}, "depth intrinsics"),
        ({"color_size": (400, 300)}, "colour intrinsics"),
    ],
)
def test_another_convention_is_read_rightly_and_said(tmp_path, changes, said, caplog):
    cameras = Scene(saved(tmp_path, **changes)).cameras
    found, true = (np.percentile(c.points(i)[:, 2], [1, 50, 99]) for c, i in ((cameras, 5), (TRUE.cameras, 10)))
    assert np.diff(found) == pytest.approx(np.diff(true), abs=0.03) and said in caplog.text
    assert np.allclose(*(np.linalg.inv(p[0]) @ p[1] for p in (cameras.poses[[0, 5]], POSES[[0, 10]])), atol=1e-3)
    assert cameras.color_intrinsics.focal == pytest.approx(TRUE.cameras.color_intrinsics.focal)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"depths": [depth * 2 for depth in DEPTHS]}, "different units"),
        ({"intrinsics": K * [[1.7, 1, 1], [1, 1.7, 1], [1, 1, 1]]}, "intrinsics look wrong"),
        ({"poses": np.random.default_rng(0).permutation(POSES)}, "poses may belong to other frames"),
    ],
)
def test_frames_that_agree_under_no_convention_are_refused_but_still_looked_at(changes, cause):
    agent, bad = SpatialAgent(model=FakeModel()), scene(**changes)
    assert agent.invoke({"scene": bad, "question": "What color is it?"}).source == "vlm"
    with pytest.raises(SpatioRouteError, match=cause):
        agent.invoke({"scene": bad, "question": "How tall is the table?"})


@needs_data
@pytest.mark.parametrize("name", ["kitchen", "tum_desk", "moved/after", "rooms/scans/room0005_00"])
def test_sound_scans_are_taken_at_their_word(name, caplog):
    assert Scene(DATA / name).cameras and not [r for r in caplog.records if r.levelno >= logging.WARNING]


@pytest.mark.weights
@settings(derandomize=True, database=None, deadline=None, max_examples=5)
@given(st.tuples(*[st.floats(-180, 180)] * 3), st.tuples(*[st.floats(-30, 30)] * 3))
@example((0.35, 0, 0), (0, 0, 0))
@example((3, -4, 20), (5, 5, 5))
def test_the_table_is_as_tall_in_any_world_frame(angles, shift):
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix(), shift
    answer = SpatialAgent().invoke({"scene": scene(poses=motion @ POSES), "question": "How tall is the table?"})
    assert answer.source == "geometry" and float(answer.answer.split()[0]) == pytest.approx(0.74, abs=0.05)


def test_other_camera_axes_do_not_turn_the_frames_that_are_shown():
    flipped = scene(poses=POSES @ OPENGL, up=(0, 0, 1))
    assert flipped.shown(flipped.read([0])) == flipped.read([0])


@pytest.mark.weights
def test_looks_are_answered_in_a_scan_that_cannot_be_measured():
    agent, shuffled = SpatialAgent(model=FakeModel()), scene(poses=np.random.default_rng(0).permutation(POSES))
    with pytest.raises(SpatioRouteError, match="cannot be measured"):
        agent.invoke({"scene": shuffled, "question": "How many chairs are there?"})
    assert agent.invoke({"scene": shuffled, "question": "What color is the chair next to the table?"}).source == "vlm"


def test_a_world_that_begins_at_the_first_camera_is_not_taken_to_have_z_up():
    cameras = scene(IMAGES[:4], depths=DEPTHS[:4], poses=np.linalg.inv(POSES[0]) @ POSES[:4], up=(0, 0, 1)).cameras
    assert np.allclose(cameras.poses[:, 2, :3], POSES[:4, 2, :3], atol=0.1)
