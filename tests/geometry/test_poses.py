from types import SimpleNamespace

import numpy as np
import pytest

from spatioroute import LiveScene, SpatioRouteError
from spatioroute.geometry.poses import read_known_pose
from tests.helpers import ask, solid

HALF = 0.5**0.5
BODY = [[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 0], [0, 0, 0, 1]]
CAMERA = [[1, 0, 0, 1], [0, 0, 1, 2], [0, -1, 0, 1.2], [0, 0, 0, 1]]
ROS = {"position": {"x": 1, "y": 2, "z": 0}, "orientation": {"x": 0, "y": 0, "z": HALF, "w": HALF}}
MESSAGE = SimpleNamespace(
    header=None, pose=SimpleNamespace(**{key: SimpleNamespace(**part) for key, part in ROS.items()})
)
FORMS = [
    (1, 2, 90),
    "1, 2, 90",
    {"x": 1, "y": 2, "heading": 90},
    BODY,
    np.array(CAMERA),
    ROS,
    MESSAGE,
    ([1, 2, 1.2], [-HALF, 0, 0, HALF]),
    [1, 2, 0, 0, 0, HALF, HALF],
    '{"x": 1, "y": 2, "heading": 90}',
    {"position": [1, 2, 0], "rotation": [0, 0, HALF, HALF]},
]


@pytest.mark.parametrize("given", FORMS)
def test_every_form_is_the_same_pose(given):
    assert ask("Which way is the refrigerator?", pose=given).pose == pytest.approx((1, 2, 90))


@pytest.mark.parametrize(
    "given", [(1, 2), "here", {"x": 1}, ([1, 2, 3], [0, 0, 0, 0]), (1, 2, float("nan")), ([1, 2], [0, 0, 0, 1, 0])]
)
def test_what_is_no_pose_is_refused(given):
    with pytest.raises(SpatioRouteError, match="pose"):
        read_known_pose(given)


@pytest.mark.parametrize(
    ("given", "mount"),
    [
        (CAMERA, None),
        (([1, 2, 1.2], [0, 0, HALF, HALF]), None),
        ((1, 2, 90), ([0, 0, 1.2], [0, 0, 0, 1])),
        (BODY, [0, 0, 1.2, -0.5, 0.5, -0.5, 0.5]),
    ],
)
def test_a_live_scene_finds_the_camera_from_each(given, mount):
    live = LiveScene(intrinsics=[[50, 0, 32], [0, 50, 24], [0, 0, 1]], mount=mount)
    live.add(solid("red"), pose=given)
    assert np.allclose(live.snapshot().here, CAMERA)
