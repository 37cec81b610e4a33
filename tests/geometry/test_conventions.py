"""A pose's axes and world are stated, or known from the scene. They are never guessed from its tilt."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spatioroute import LiveScene, Scene, SpatialAgent, SpatioRouteError
from spatioroute.scenes.library import DEMO
from spatioroute.tools import scene_tools
from tests.helpers import ROOM, ask

pytestmark = pytest.mark.usefixtures("scripted")

K = [[520, 0, 320], [0, 520, 240], [0, 0, 1]]
_demo = Scene(DEMO)
IMAGES = list(_demo.read(range(8)).values())
DEPTHS = [_demo.stated.depth(index) for index in range(8)]
POSES = _demo.stated.poses[:8]

OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
OPENGL = np.diag([1.0, -1, -1, 1])
Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
ARKIT = Y_UP @ POSES @ OPENGL
UNITY = np.diag([1.0, 1, -1, 1]) @ Y_UP @ POSES @ np.diag([1.0, -1, 1, 1])


def body(heading=40, pitch=0, roll=0):
    """A body at (1, 2). A positive pitch looks up."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("ZYX", [heading, -pitch, roll], degrees=True).as_matrix()
    pose[:3, 3] = 1, 2, 0.5
    return pose


def quaternion(pose):
    return pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat()


def planar(camera):
    return pytest.approx((*camera[:2, 3], np.degrees(np.arctan2(camera[1, 2], camera[0, 2]))), abs=0.01)


def scan(poses, **options):
    return Scene(IMAGES, depths=DEPTHS, poses=poses, intrinsics=K, **options)


def live(poses, depths=DEPTHS, **options):
    scene = LiveScene(intrinsics=K, **options)
    for time, frame in enumerate(zip(IMAGES, depths, poses, strict=True)):
        scene.add(*frame, time=time)
    return scene


def asker(scene, pose=None):
    return SpatialAgent().invoke({"scene": scene, "question": "How far is the sofa?", "pose": pose}).pose


TILTED = {
    "rolled left": (body(roll=16), "ros"),
    "rolled right": (body(roll=-25), "ros"),
    "looking up": (body(pitch=80) @ OPTICAL, "opencv"),
    "arkit": (body(pitch=-10) @ OPTICAL @ OPENGL, "opengl"),
}


@pytest.mark.parametrize("case", TILTED)
def test_a_doubtful_pose_is_refused_until_its_axes_are_stated(case):
    pose, axes = TILTED[case]
    for form in (pose, quaternion(pose)):
        with pytest.raises(SpatioRouteError, match="axes"):
            ask("Which way is the sofa?", pose=form)
        assert ask("Which way is the sofa?", pose={"pose": form, "axes": axes}).pose == pytest.approx((1, 2, 40))


@pytest.mark.parametrize(
    "pose", [body(pitch=20, roll=5), body(pitch=-90) @ OPTICAL, body(pitch=45) @ OPTICAL, body(roll=20) @ OPTICAL]
)
def test_a_pose_with_one_plausible_reading_needs_no_axes(pose):
    assert ask("Which way is the sofa?", pose=pose).pose == pytest.approx((1, 2, 40))


def test_axes_can_be_stated_to_the_command_line_and_the_tools(cli, tmp_path):
    (room := tmp_path / "room.json").write_text(json.dumps(ROOM))
    numbers = np.concatenate(quaternion(body(roll=16))).tolist()
    run = cli("ask", "Where is the sofa?", "--scene", room, "--pose", str(numbers), "--axes", "ros", "--json")
    assert json.loads(run.out)["pose"] == pytest.approx((1, 2, 40))
    tool = next(tool for tool in scene_tools(SpatialAgent(data=tmp_path)) if tool.name == "locate_object")
    arguments = {"scene": "room.json", "name": "sofa", "pose": {"pose": numbers, "axes": "ros"}}
    reply = tool.invoke({"type": "tool_call", "id": "1", "name": tool.name, "args": arguments})
    assert reply.artifact["pose"] == pytest.approx((1, 2, 40))


@pytest.mark.parametrize("make", [scan, live])
@pytest.mark.parametrize(
    ("poses", "options"),
    [
        (ARKIT, {"up": (0, 1, 0)}),
        (ARKIT, {"up": (0, 1, 0), "axes": "opengl"}),
        (UNITY, {"axes": "unity"}),
        (np.diag([100, 100, 100, 1]) @ np.linalg.inv(POSES) @ np.diag([0.01, 0.01, 0.01, 1]), {}),
    ],
    ids=["found", "stated", "left-handed", "inverted centimetres"],
)
def test_poses_are_given_and_got_in_the_scenes_own_convention(make, poses, options):
    scene = make(poses, **options)
    assert asker(scene, poses[5]) == planar(POSES[5])
    assert asker(scene, {"pose": POSES[5], "world": "map"}) == planar(POSES[5])
    own = SpatialAgent().to_scene_pose(scene, (1, -2, 70), height=1.5)
    assert asker(scene, {"pose": own, "world": "scene"}) == pytest.approx((1, -2, 70), abs=0.01)


def test_the_transform_of_a_scan_is_stored_and_a_pose_on_its_map_still_works():
    scene = scan(ARKIT, up=(0, 1, 0))
    assert np.allclose(scene.cameras.convention.undo(scene.cameras.poses), ARKIT, atol=1e-5)
    assert asker(scene, scene.cameras.poses[5]) == planar(POSES[5])


def test_stated_axes_hold_at_any_tilt():
    assert asker(scan(POSES, axes="opencv"), body(pitch=80) @ OPTICAL) == pytest.approx((1, 2, 40))


def test_a_left_handed_pose_is_refused_on_a_right_handed_scene():
    with pytest.raises(SpatioRouteError, match="handedness"):
        ask("Which way is the sofa?", pose={"pose": UNITY[0], "axes": "unity"})
    with pytest.raises(SpatioRouteError, match="mirror image"):
        scan(POSES @ np.diag([1, -1, 1, 1]))


def test_left_handed_poses_that_do_not_say_so_are_never_mapped_as_a_mirror_image():
    with pytest.raises(SpatioRouteError, match="left-handed"):
        _ = scan(UNITY, up=(0, 1, 0)).cameras


def test_a_robot_that_rolls_keeps_the_axes_of_its_first_quaternion():
    scene = LiveScene(intrinsics=K)
    for roll in (0, 16, -30):
        scene.add(IMAGES[0], pose=quaternion(body(roll=roll)))
        assert np.allclose(scene.snapshot().here, body(roll=roll) @ OPTICAL)


@pytest.mark.parametrize("axes", [None, "opengl"])
def test_habitat_has_a_mount_with_y_up_and_depth_with_one_channel(axes):
    mount = np.eye(4)
    mount[1, 3] = 1.5
    robots = [quaternion(pose @ np.linalg.inv(mount)) for pose in ARKIT]
    scene = live(robots, [depth[..., None] for depth in DEPTHS], up=(0, 1, 0), mount=mount, axes=axes)
    assert asker(scene) == planar(POSES[7]) and asker(scene, robots[5]) == planar(POSES[5])


def test_the_order_of_an_arrays_colours_can_be_stated():
    blue = np.full((48, 64, 3), (220, 20, 20), np.uint8)
    growing = LiveScene(channels="bgr")
    growing.add(blue)
    for scene in (Scene([blue], channels="bgr"), growing.snapshot().scene):
        assert np.allclose(scene.read([0])[0].getpixel((0, 0)), (20, 20, 220), atol=2)


def test_the_askers_height_picks_a_storey(tmp_path):
    def storey(number, name, x):
        floor = {"name": "floor", "min": [-4, -4, 2.8 * number - 0.02], "max": [4, 4, 2.8 * number]}
        return [floor, {"name": name, "min": [x, 0, 2.8 * number], "max": [x + 1, 1, 2.8 * number + 0.8]}]

    house = [*storey(0, "sofa", -3), *storey(1, "sofa", 2)]
    for height, way in ((1.2, "left"), (4, "right")):
        pose = {"x": 0, "y": 0.5, "heading": 90, "height": height}
        assert ask("Which way is the sofa?", pose=pose, objects=house).answer == way
    with pytest.raises(SpatioRouteError, match="needs a height"):
        ask("Which way is the sofa?", pose=(0, 0.5, 90), objects=house)
