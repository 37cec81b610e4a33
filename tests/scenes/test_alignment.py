import numpy as np
import pytest

from spatioroute.scenes.check.alignment import DepthFrame, compare, find_alignment
from tests.scenes.faulty import CAMERAS, DEPTHS, POSES, motion


def frames(indices, error=None):
    poses = POSES if error is None else error @ POSES
    return [DepthFrame(poses[index], DEPTHS[index], CAMERAS.depth_intrinsics) for index in indices]


@pytest.mark.parametrize("error", [motion(x=0.4, yaw=5), motion(x=1, yaw=15), motion(y=-0.3, z=0.2, roll=4)])
@pytest.mark.parametrize("indices", [[1], [1, 3, 5], range(25, 47, 2)])
def test_frames_that_were_moved_are_put_back(error, indices):
    fixed, moving = frames(range(0, 47, 2)), frames(indices, error)
    assert compare(fixed, frames(indices)).conflict < 0.03 < 0.1 < compare(fixed, moving).conflict
    assert find_alignment(fixed, moving) @ error == pytest.approx(np.eye(4), abs=0.02)


def test_no_motion_is_given_for_another_room_a_bare_wall_or_no_depth():
    fixed, lens = frames(range(0, 47, 2)), CAMERAS.depth_intrinsics
    mirrored = [DepthFrame(POSES[index], DEPTHS[index][:, ::-1] * 0.8, lens) for index in range(5, 15)]
    wall = DepthFrame(POSES[0], np.full((240, 320), 2.0), lens)
    assert find_alignment(fixed, mirrored) is None
    assert find_alignment([wall], [wall.moved(motion(x=0.2))]) is None
    assert find_alignment(fixed, [DepthFrame(POSES[0], np.zeros((240, 320)), lens)]) is None
