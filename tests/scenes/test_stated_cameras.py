"""Each picture shows, as its colour, the direction in which each of its pixels looks.

So a scene is read rightly if its pictures agree with its poses and its intrinsics, whatever camera it chooses.
"""

import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from spatioroute import Scene, SpatioRouteError

WIDTH, HEIGHT = 160, 120
PIXELS = np.stack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), axis=-1) + 0.5
DISTORTED = {
    "SIMPLE_RADIAL": [130, 82, 57, -0.15],
    "RADIAL": [130, 82, 57, 0.3, 0.1],
    "OPENCV": [130, 135, 82, 57, -0.2, 0.05, 0.03, -0.02],
    "FULL_OPENCV": [130, 135, 82, 57, 0.1, 0.05, 0.03, -0.02, 0.1, 0.3, -0.1, 0.05],
    "OPENCV_FISHEYE": [90, 95, 82, 57, 0.1, -0.05, 0.03, 0.02],
    "SIMPLE_RADIAL_FISHEYE": [90, 82, 57, 0.1],
    "RADIAL_FISHEYE": [90, 82, 57, 0.1, 0.05],
    "THIN_PRISM_FISHEYE": [100, 105, 82, 57, 0.1, -0.05, 0.02, -0.02, 0.03, 0.02, 0.03, -0.02],
    "SIMPLE_FISHEYE": [90, 82, 57],
    "FISHEYE": [90, 95, 82, 57],
}
needs_colmap = pytest.mark.skipif(not find_spec("pycolmap"), reason="pycolmap has no wheel for this machine")


@pytest.fixture(scope="module")
def by_colmap(tmp_path_factory):
    """A folder with each camera's rays, and its binary file, as COLMAP itself gives them."""
    folder = tmp_path_factory.mktemp("cameras")
    np.save(folder / "pixels.npy", PIXELS.reshape(-1, 2))
    script = f"""
import numpy as np, os, pycolmap
for name, params in {DISTORTED}.items():
    camera = pycolmap.Camera(model=name, width={WIDTH}, height={HEIGHT}, params=params, camera_id=1)
    np.save(name, camera.cam_from_img(np.load("pixels.npy")).reshape({HEIGHT}, {WIDTH}, 2))
    model = pycolmap.Reconstruction()
    model.add_camera_with_trivial_rig(camera)
    model.add_image_with_trivial_frame(pycolmap.Image(name="0.png", camera_id=1, image_id=1), pycolmap.Rigid3d())
    os.mkdir(name)
    model.write_binary(name)
"""
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    return folder


def pinhole(focal, centre=(82, 57)):
    return (PIXELS - centre) / focal


def colours(rays, rotation):
    directions = np.dstack([rays, np.ones(rays.shape[:2])]) @ rotation.T
    return 128 + 120 * directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def paint(path, rays, rotation=None, orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    pixels = np.rint(colours(rays, np.eye(3) if rotation is None else rotation)).astype(np.uint8)
    Image.fromarray(pixels).save(path, exif=exif, quality=100, keep_rgb=True)


def write_model(folder, cameras, images):
    """`cameras` are lines without their ids, and `images` are (name, camera id, rotation)."""
    folder.mkdir(parents=True)
    (folder / "cameras.txt").write_text("".join(f"{n} {line}\n" for n, line in enumerate(cameras, 1)))
    quaternions = [np.roll(Rotation.from_matrix(rotation.T).as_quat(), 1) for *_, rotation in images]
    (folder / "images.txt").write_text(
        "".join(
            f"{n} {' '.join(map(str, quaternions[n]))} {n} 0 0 {camera} {name}\n\n"
            for n, (name, camera, _) in enumerate(images)
        )
    )


def rays_of(scene, shape):
    lens, grid = scene.stated.color_intrinsics, np.stack(np.meshgrid(*map(np.arange, shape[1::-1])), axis=-1)
    return ((grid + 0.5) / shape[1::-1] - lens.centre) / lens.focal


def seen_rightly(scene, index=0, side=None):
    """Check every pixel that is not black, and return their share."""
    picture = np.asarray(scene.read([index], side)[index])
    seen = picture.any(axis=-1)
    errors = np.abs(picture - colours(rays_of(scene, picture.shape), scene.stated.poses[index, :3, :3]))[seen]
    assert errors.max() < 3.5 and errors.mean() < 0.6
    return seen.mean()


@needs_colmap
@pytest.mark.parametrize("model", DISTORTED)
def test_the_distortion_in_a_colmap_model_is_undone(by_colmap, tmp_path, model):
    for folder in (by_colmap / model, tmp_path):
        paint(folder / "images/0.png", np.load(by_colmap / f"{model}.npy"))
    camera = " ".join(map(str, [model, WIDTH, HEIGHT, *DISTORTED[model]]))
    write_model(tmp_path / "sparse/0", [camera], [("0.png", 1, np.eye(3))])
    assert seen_rightly(Scene(tmp_path)) > 0.75 and seen_rightly(Scene(by_colmap / model), side=100) > 0.75


@needs_colmap
@pytest.mark.parametrize(
    ("model", "stated"),
    [
        ("OPENCV", {"k1": -0.2, "k2": 0.05, "p1": 0.03, "p2": -0.02}),
        ("OPENCV", {"distortion_params": [-0.2, 0.05, 0, 0, 0.03, -0.02]}),
        ("OPENCV_FISHEYE", {"camera_model": "OPENCV_FISHEYE", "k1": 0.1, "k2": -0.05, "k3": 0.03, "k4": 0.02}),
        ("FISHEYE", {"is_fisheye": True}),
    ],
)
def test_the_distortion_in_a_nerfstudio_file_is_undone_in_pictures_and_depth(by_colmap, tmp_path, model, stated):
    rays = np.load(by_colmap / f"{model}.npy")
    paint(tmp_path / "0.png", rays)
    np.save(tmp_path / "0.npy", 2 / (1 + 0.3 * rays[..., 0]))  # A wall at a slant.
    frame = {"file_path": "0.png", "depth_file_path": "0.npy", "transform_matrix": np.diag([1, -1, -1, 1]).tolist()}
    lens = dict(zip(("fl_x", "fl_y", "cx", "cy"), DISTORTED[model], strict=False))
    (tmp_path / "transforms.json").write_text(json.dumps(lens | stated | {"frames": [frame]}))
    scene = Scene(tmp_path)
    points = scene.stated.points(0)
    assert seen_rightly(scene) > 0.9 and scene.measurable
    assert np.abs(points[:, 2] + 0.3 * points[:, 0] - 2).max() < 0.02


def test_a_full_opencv_camera_with_zeros_is_a_pinhole(tmp_path):
    paint(tmp_path / "images/0.png", pinhole(130))
    write_model(tmp_path / "sparse/0", ["FULL_OPENCV 160 120 130 130 82 57" + " 0" * 8], [("0.png", 1, np.eye(3))])
    assert Scene(tmp_path).read([0])[0].tobytes() == Image.open(tmp_path / "images/0.png").tobytes()
    assert seen_rightly(Scene(tmp_path)) == 1


def test_each_picture_has_its_own_camera_and_none_is_cropped(tmp_path):
    focals, turn = (100, 200, 200), Rotation.from_euler("y", 0.3).as_matrix()
    for n, focal in enumerate(focals):
        paint(tmp_path / f"images/{n}.png", pinhole(focal), turn)
    cameras = [f"SIMPLE_PINHOLE 160 120 {focal} 82 57" for focal in focals]
    write_model(tmp_path / "sparse/0", cameras, [(f"{n}.png", n + 1, turn) for n in range(3)])
    assert [seen_rightly(Scene(tmp_path), n) for n in range(3)] == pytest.approx([1, 0.25, 0.25], abs=0.02)


def test_distortion_that_folds_back_outside_a_narrow_picture_leaves_no_ghost(tmp_path):
    paint(tmp_path / "images/0.png", pinhole(40))
    Image.new("RGB", (WIDTH, HEIGHT), "white").save(tmp_path / "images/1.png")
    cameras = ["SIMPLE_PINHOLE 160 120 40 82 57", "SIMPLE_RADIAL 160 120 300 82 57 -0.3"]
    write_model(tmp_path / "sparse/0", cameras, [(f"{n}.png", n + 1, np.eye(3)) for n in range(2)])
    scene = Scene(tmp_path)
    seen = np.asarray(scene.read([1])[1]).any(axis=-1)
    assert seen.any() and np.abs(rays_of(scene, seen.shape)[seen]).max() < 0.32


@pytest.mark.parametrize("orientations", [(6, 6), (8, 8), (3, 3), (1, 6)])
def test_photos_that_exif_turns_stand_upright_with_their_cameras(tmp_path, orientations):
    rolls = [Rotation.from_euler("z", {1: 0, 3: 180, 6: 90, 8: -90}[o], degrees=True).as_matrix() for o in orientations]
    for n, orientation in enumerate(orientations):
        paint(tmp_path / f"images/{n}.jpg", pinhole((130, 140)), rolls[n], orientation)
    write_model(tmp_path / "sparse/0", ["PINHOLE 160 120 130 140 82 57"], [(f"{n}.jpg", 1, rolls[n]) for n in (0, 1)])
    scene = Scene(tmp_path)
    assert min(seen_rightly(scene, n) for n in (0, 1)) > (0.99 if len(set(orientations)) == 1 else 0.65)
    assert np.allclose(scene.stated.poses[:, :3, :3], np.eye(3), atol=1e-6)


def test_a_model_that_was_made_from_the_turned_photos_is_not_turned_again(tmp_path):
    paint(tmp_path / "images/0.jpg", pinhole(130), Rotation.from_euler("z", 90, degrees=True).as_matrix(), 6)
    write_model(tmp_path / "sparse/0", ["SIMPLE_PINHOLE 120 160 130 63 82"], [("0.jpg", 1, np.eye(3))])
    assert seen_rightly(Scene(tmp_path)) == 1


@pytest.mark.parametrize(
    ("camera", "orientation", "said"),
    [
        ("FOV 160 120 130 130 82 57 0.9", 1, "image_undistorter"),
        ("SIMPLE_RADIAL 160 120 130 82 57 nan", 1, "distortion coefficient"),
        ("SIMPLE_PINHOLE 160 120 130 82 57", 2, "mirrored"),
        ("SIMPLE_PINHOLE 120 160 130 57 82", 1, "its camera is 120x160"),
    ],
)
def test_a_camera_that_cannot_be_undone_is_refused_with_the_cause(tmp_path, camera, orientation, said):
    paint(tmp_path / "images/0.jpg", pinhole(130), orientation=orientation)
    write_model(tmp_path / "sparse/0", [camera], [("0.jpg", 1, np.eye(3))])
    with pytest.raises(SpatioRouteError, match=said):
        Scene(tmp_path)


@pytest.mark.parametrize("place", ["sparse", "colmap/sparse"])
def test_the_largest_colmap_model_is_read_unless_one_is_named(tmp_path, place):
    for n in range(6):
        paint(tmp_path / f"images/{n}.png", pinhole(130))
    for number, count in enumerate((3, 6, 4)):
        images = [(f"{n}.png", 1, np.eye(3)) for n in range(count)]
        write_model(tmp_path / place / str(number), ["SIMPLE_PINHOLE 160 120 130 82 57"], images)
    assert [len(Scene(tmp_path / name)) for name in ("", place, f"{place}/0", f"{place}/2")] == [6, 6, 3, 4]


@pytest.mark.parametrize(("step", "marks"), [(9, {"colmap_im_id": 1}), (9, {}), (1, {"colmap_im_id": 1})])
def test_depth_from_structure_from_motion_is_not_taken_for_metres(tmp_path, step, marks):
    paint(tmp_path / "0.png", pinhole(130))
    depth = np.zeros((HEIGHT, WIDTH), np.uint16)
    depth[::step, ::step] = 4000
    Image.fromarray(depth).save(tmp_path / "depth.png")
    frame = {"file_path": "0.png", "depth_file_path": "depth.png", "transform_matrix": np.eye(4).tolist()}
    (tmp_path / "transforms.json").write_text(json.dumps({"fl_x": 130, "frames": [frame | marks]}))
    assert not Scene(tmp_path).stated.metric
