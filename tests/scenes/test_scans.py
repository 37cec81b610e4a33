import contextlib
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from spatioroute import Scene, SpatialAgent, SpatioRouteError
from tests.helpers import DATA, FakeModel, needs_data
from tests.scenes.layouts import DEPTHS, IMAGES, LAYOUTS, POSES, K, scannet, sens_bytes

IN_MEMORY = Scene(IMAGES, depths=DEPTHS, poses=POSES, intrinsics=K)
SENS = sens_bytes()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_loads_to_the_same_points(tmp_path, layout):
    scene = Scene(LAYOUTS[layout](tmp_path / "scan one"))
    assert len(scene) == 4 and scene.measurable
    for index in range(4):
        assert np.allclose(scene.cameras.points(index), IN_MEMORY.cameras.points(index), atol=1e-3)
        assert np.abs(np.asarray(scene.read([index], 320)[index], float) - IMAGES[index]).mean() < 5
    assert np.allclose(scene.cameras.color_intrinsics.focal, IN_MEMORY.cameras.color_intrinsics.focal)


@pytest.mark.parametrize("given_up", [False, True])
def test_a_world_that_is_not_z_up_is_turned(given_up):
    tilt = np.eye(4)
    tilt[:3, :3] = Rotation.from_euler("xy", [-90, 20], degrees=True).as_matrix()
    scene = Scene(
        IMAGES,
        depths=[d / 1000 for d in DEPTHS],
        poses=tilt @ POSES,
        intrinsics=K,
        up=tilt[:3, 2] if given_up else None,
    )
    assert np.allclose(scene.cameras.points(0)[:, 2], IN_MEMORY.cameras.points(0)[:, 2], atol=0.05)


def test_files_are_joined_by_number_when_one_is_missing(tmp_path, caplog):
    folder = scannet(tmp_path / "scan")
    (folder / "depth/2.png").unlink()
    (folder / "pose/0.txt").unlink()
    cameras = Scene(folder).cameras
    assert cameras.tracked == [1, 2, 3] and cameras.depth(1) is None
    assert np.allclose(cameras.points(2), IN_MEMORY.cameras.points(2))
    assert "1 of 4 frames have no depth" in caplog.text and "1 of 4 frames have no pose" in caplog.text


@pytest.mark.parametrize("select", ["uniform", "coverage"])
def test_lost_poses_and_empty_depth_put_no_nan_in_a_prompt(tmp_path, select):
    folder, model = scannet(tmp_path / "scan"), FakeModel()
    (folder / "pose/2.txt").write_text("-inf -inf -inf -inf\n" * 4)
    Image.fromarray(DEPTHS[0] * 0).save(folder / "depth/11.png")
    answer = SpatialAgent("spatial-prompting", model=model, select=select).invoke(
        {"scene": folder, "question": "What?"}
    )
    assert answer.frames == ([0, 2, 3] if select == "uniform" else [0, 3])
    assert "nan" not in answer.prompt and "inf" not in answer.prompt and "yaw=" in answer.prompt


def test_numbers_as_people_save_them(tmp_path):
    folder = scannet(tmp_path / "scan")
    for path in [*folder.glob("pose/*"), *folder.glob("intrinsic/*")]:
        path.write_bytes(b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b" ", b", ").replace(b"\n", b"\r\n\r\n"))
    assert np.allclose(Scene(folder).cameras.points(1), IN_MEMORY.cameras.points(1))


@pytest.mark.parametrize(
    ("text", "message"),
    [("1 2 3", "3 numbers"), ("one two", "only numbers"), ("2 0 0 0 0 2 0 0 0 0 2 0 0 0 0 1", "not a rotation")],
)
def test_a_bad_pose_loses_its_frame_and_many_are_refused(tmp_path, text, message, caplog):
    (scannet(tmp_path / "scan") / "pose/2.txt").write_text(text)
    assert Scene(tmp_path / "scan").cameras.tracked == [0, 2, 3] and "1 of 4 frames" in caplog.text
    for path in tmp_path.glob("scan/pose/*"):
        path.write_text(text)
    with pytest.raises(SpatioRouteError, match=message):
        Scene(tmp_path / "scan")


def test_a_cut_off_sens_keeps_its_whole_frames(tmp_path, caplog):
    (tmp_path / "a.sens").write_bytes(SENS[:-100])
    assert len(Scene(tmp_path / "a.sens")) == 3
    assert "3 of its 4 frames" in caplog.text


@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(
    st.integers(0, 12) | st.integers(265, 410), st.binary(min_size=1, max_size=8), st.integers(0, len(SENS)) | st.none()
)
def test_a_damaged_sens_is_read_or_refused_within_its_own_size(tmp_path_factory, place, junk, length):
    path = tmp_path_factory.getbasetemp() / "damaged.sens"
    path.write_bytes((SENS[:place] + junk + SENS[place + len(junk) :])[:length])
    tracemalloc.start()
    with contextlib.suppress(SpatioRouteError):
        scene = Scene(path)
        assert 1 <= len(scene) <= 4
        scene.read([0])
        assert scene.measurable in (True, False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


@needs_data
@pytest.mark.parametrize("gravity", [True, False])
def test_the_real_kitchen_table_is_level(tmp_path, gravity):
    for path in (DATA / "kitchen").iterdir():
        if gravity or "gravity" not in path.name:
            (tmp_path / path.name).symlink_to(path)
    cameras = Scene(tmp_path).cameras
    points = cameras.points(35)
    counts, edges = np.histogram(points[:, 2], 25)
    top = points[np.abs(points[:, 2] - edges[counts.argmax()] - np.diff(edges)[0] / 2) < 0.08]
    normal = np.linalg.svd(top - top.mean(axis=0), full_matrices=False)[2][2]
    assert len(top) > 3000 and np.degrees(np.arccos(abs(normal[2]))) < 5


@needs_data
def test_the_real_tum_sample_loads():
    cameras = Scene(DATA / "tum_desk").cameras
    assert len(cameras.tracked) == 8 and cameras.depth_intrinsics.focal[0] == pytest.approx(517.3 / 640)
    assert np.median(cameras.points(0)[:, 2]) == pytest.approx(0.78, abs=0.15)  # A desk's height.


def rename_to_timestamps(folder):
    for kind, lag in (("color", 0), ("depth", 0.004), ("pose", 0.002)):
        for path in (folder / kind).iterdir():
            path.rename(path.with_stem(f"{1305031102 + int(path.stem) / 30 + lag:.6f}"))


def save_depth_as_npy(folder):
    for path in list(folder.glob("depth/*")):
        np.save(path.with_suffix(".npy"), np.asarray(Image.open(path), np.float32) / 1000)
        path.unlink()


def drop_the_last_row(folder):
    for path in folder.glob("pose/*"):
        np.savetxt(path, np.loadtxt(path)[:3])


def rename_pose_folder(folder):
    (folder / "pose").rename(folder / "poses")


@pytest.mark.parametrize("change", [rename_to_timestamps, save_depth_as_npy, drop_the_last_row, rename_pose_folder])
def test_a_scan_as_other_tools_save_it(tmp_path, change):
    change(scannet(tmp_path / "scan"))
    assert np.allclose(Scene(tmp_path / "scan").cameras.points(2), IN_MEMORY.cameras.points(2), atol=1e-3)


@pytest.mark.parametrize("select", ["uniform", "coverage"])
def test_a_cut_picture_is_skipped_and_counted(tmp_path, select, caplog):
    path = scannet(tmp_path / "scan") / "color/0.jpg"
    path.write_bytes(path.read_bytes()[:5000])
    answer = SpatialAgent(model=FakeModel(), frames=3, select=select).invoke(
        {"scene": tmp_path / "scan", "question": "What?"}
    )
    assert answer.frames == [1, 2, 3] and "1 of 4 frames" in caplog.text


@needs_data
def test_7_scenes_colour_camera_has_a_lens_of_its_own():
    cameras = Scene(DATA / "kitchen").cameras
    assert [640 * lens.focal[0] for lens in (cameras.color_intrinsics, cameras.depth_intrinsics)] == pytest.approx(
        [525, 585]
    )
