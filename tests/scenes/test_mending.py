"""Scans whose poses jump, whose pictures are late, or whose lens is distorted."""

import numpy as np
import pytest
from PIL import Image

from spatioroute import Scene
from spatioroute.scenes.check import check_scan
from tests.helpers import DATA, needs_data
from tests.scenes.faulty import DEPTHS, IMAGES, POSES, K, bent, motion, scan


def jumping(change, start, stop=None):
    poses = POSES.copy()
    poses[start:stop] = change @ poses[start:stop]
    return poses


@pytest.mark.parametrize(
    ("change", "start", "stop"),
    [
        (motion(x=1, yaw=15), 24, 47),
        (motion(x=0.4, yaw=5), 14, 47),
        (motion(y=2, yaw=120), 30, 47),
        (motion(z=0.4, roll=6), 20, 47),
        (motion(y=-0.8), 15, 25),
        (motion(x=0.7, y=0.7), 0, 2),
    ],
)
def test_the_parts_of_a_scan_whose_poses_jump_are_aligned(change, start, stop):
    scene = scan(poses=jumping(change, start, stop))
    assert scene.cameras.poses == pytest.approx(POSES, abs=0.03)
    assert len(scene.notes) == 1 and f"Frames {start} to {stop - 1} were aligned" in scene.notes[0]


def test_a_part_that_cannot_be_aligned_is_left_out():
    scene = scan(depths=DEPTHS[:41] + [depth[::-1] * 0.6 for depth in DEPTHS[41:]])
    assert scene.cameras.tracked == list(range(41)) and "Frames 41 to 46 could not be aligned" in scene.notes[0]


def test_a_leap_to_what_may_be_another_room_is_named_and_not_undone():
    scene = scan(poses=(poses := jumping(motion(x=20), 24)))
    assert np.allclose(scene.cameras.poses, poses) and "leaps at frame 24" in scene.notes[0]


@pytest.mark.parametrize(
    "kept", [np.r_[:12, 25:47], np.r_[:47:3], np.r_[24:47, :24], np.r_[:47:2, 45:0:-2], np.r_[:8, 16:24, 32:40]]
)
def test_gaps_and_second_walks_are_no_jumps(kept):
    scene = scan([IMAGES[index] for index in kept], [DEPTHS[index] for index in kept], POSES[kept])
    assert np.allclose(scene.cameras.poses, POSES[kept]) and not scene.notes


@needs_data
@pytest.mark.parametrize("name", ["kitchen", "tum_desk", "phone/arkitscenes/40777060", "phone/3d-scanner-app"])
def test_real_scans_need_no_mending(name):
    scene = Scene(DATA / name)
    assert scene.cameras.tracked == scene.stated.tracked and not scene.notes


@pytest.mark.parametrize(("delay", "said"), [(1, "1 frame behind"), (-1, "1 frame ahead"), (3, "3 frames behind")])
def test_late_pictures_get_their_own_depth_and_pose(delay, said):
    shown = np.arange(3, 44)
    scene = scan([IMAGES[index] for index in shown], [DEPTHS[index] for index in shown + delay], POSES[shown + delay])
    tracked = scene.cameras.tracked
    assert len(tracked) == len(shown) - abs(delay) and np.allclose(scene.cameras.poses[tracked], POSES[shown[tracked]])
    assert np.array_equal(scene.cameras.depth(10), DEPTHS[13]) and said in scene.notes[0]


def test_pictures_that_fit_no_depth_are_named():
    scene = scan([IMAGES[index] for index in np.random.default_rng(0).permutation(47)])
    assert scene.cameras and "do not line up" in scene.notes[0]


@pytest.mark.parametrize(("distortion", "kind"), [(0.35, "barrel"), (0.15, "barrel"), (-0.15, "pincushion")])
def test_a_distortion_that_no_file_states_is_undone(distortion, kind):
    pictures = [np.array(Image.open(path).convert("L").reduce(2)) for path in IMAGES]
    images = [np.dstack([bent(picture, distortion, 1)] * 3) for picture in pictures]
    scene = scan(images, [bent(depth, distortion, 0) for depth in DEPTHS], intrinsics=np.diag([0.5, 0.5, 1]) @ K)
    depth, picture = scene.cameras.depth(5), np.array(scene.undistorted().read([5])[5])[..., 0]
    assert np.percentile(np.abs(depth - DEPTHS[5])[depth > 0], 90) < 0.02 and kind in scene.notes[0]
    errors = [np.abs(own - pictures[5].astype(float))[depth > 0].mean() for own in (picture, images[5][..., 0])]
    assert errors[0] < errors[1] / 2
    assert "lengths may be wrong" in check_scan("live", scene.stated, scene.frames).notes[0]
