"""Writes the whole demo room as each app's specification lays it out."""

import json
import shutil
import subprocess
import sys

import av
import lzfse
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from spatioroute import Scene
from spatioroute.scenes.library import DEMO
from tests.helpers import write_video

SCENE = Scene(DEMO)
FRAMES = SCENE.cameras.tracked
K = np.array([[520.0, 0, 320], [0, 520, 240], [0, 0, 1]])
TO_Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
OPENCV = TO_Y_UP @ SCENE.cameras.poses[FRAMES]
OPENGL = OPENCV * [1, -1, -1, 1]
DOUBTED = np.s_[:8, :8]  # Of each depth map. Its readings are wrong, and its confidence says so.


def shots(folder, color, depth=None, confidence=None):
    """Writes the pictures, and yields each frame's number, metres and confidence."""
    for number, index in enumerate(FRAMES):
        metres, levels = SCENE.cameras.depth(index).copy(), np.full((240, 320), 2, np.uint8)
        metres[DOUBTED], levels[DOUBTED] = 0.123, 0
        for pattern in filter(None, (color, depth, confidence)):
            (folder / pattern.format(number)).parent.mkdir(parents=True, exist_ok=True)
        if color:
            shutil.copy(DEMO / f"color/{index}.jpg", folder / color.format(number))
        if depth:
            Image.fromarray(np.rint(metres * 1000).astype(np.uint16)).save(
                folder / depth.format(number), compress_level=1
            )
        if confidence:
            Image.fromarray(levels).save(folder / confidence.format(number))
        yield number, metres, levels


def quaternion(pose):
    return Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()


def scanner3d(folder):
    for n, *_ in shots(folder, "frame_{:05}.jpg", "depth_{:05}.png", "conf_{:05}.png"):
        record = {
            "intrinsics": K.ravel().tolist(),
            "cameraPoseARFrame": OPENGL[n].ravel().tolist(),
            "gpsInfo": {"latitude": 51.4778},
        }
        (folder / f"frame_{n:05}.json").write_text(json.dumps(record))
    shutil.copy(folder / "frame_00000.json", folder / "frame_00099.json")  # Most frames have no picture.


def stray(folder):
    numbers = [n for n, *_ in shots(folder, None, "depth/{:06}.png", "confidence/{:06}.png")]
    rows = [", ".join(map(str, [n / 30, f"{n:06}", *OPENCV[n, :3, 3], *quaternion(OPENCV[n])])) for n in numbers]
    (folder / "odometry.csv").write_text("\n".join(["timestamp, frame, x, y, z, qx, qy, qz, qw", *rows]))
    np.savetxt(folder / "camera_matrix.csv", K, delimiter=", ")
    write_video(folder / "rgb.mp4", list(SCENE.read(FRAMES).values()))


def record3d_metadata():
    return json.dumps(
        {"K": K.T.ravel().tolist(), "w": 640, "h": 480, "poses": [[*quaternion(p), *p[:3, 3]] for p in OPENGL]}
    )


def record3d(folder):
    for n, metres, levels in shots(folder, "rgbd/{}.jpg"):
        (folder / f"rgbd/{n}.depth").write_bytes(lzfse.compress(metres.tobytes()))
        (folder / f"rgbd/{n}.conf").write_bytes(lzfse.compress(levels.tobytes()))
    (folder / "metadata").write_text(record3d_metadata())


def record3d_exr(folder):
    (folder / "depth").mkdir(parents=True)
    for n, metres, levels in shots(folder, "rgb/{}.jpg"):
        codec = av.CodecContext.create("exr", "w")
        codec.width, codec.height, codec.pix_fmt = 320, 240, "gbrpf32le"
        frame = av.VideoFrame.from_ndarray(np.dstack([metres * (levels > 0), 0 * metres, 0 * metres]), "gbrpf32le")
        (folder / f"depth/{n}.exr").write_bytes(b"".join(map(bytes, [*codec.encode(frame), *codec.encode()])))
    (folder / "metadata.json").write_text(record3d_metadata())


def polycam(folder):
    (cameras := folder / "keyframes/corrected_cameras").mkdir(parents=True)
    for n, *_ in shots(
        folder / "keyframes", "corrected_images/7{:04}.jpg", "depth/7{:04}.png", "confidence/7{:04}.png"
    ):
        record = {f"t_{row}{column}": OPENGL[n, row, column] for row, column in np.ndindex(3, 4)}
        (cameras / f"7{n:04}.json").write_text(
            json.dumps(record | {"fx": 520, "fy": 520, "cx": 320, "cy": 240, "width": 640, "height": 480})
        )
    (folder / "polycam.mp4").write_bytes(b"a preview")


def nerfstudio(folder):
    frames = [
        {
            "file_path": f"./images/frame_{n:05}.jpg",
            "depth_file_path": f"depth/{n}.png",
            "transform_matrix": OPENGL[n].tolist(),
        }
        for n, *_ in shots(folder, "images/frame_{:05}.jpg", "depth/{}.png")
    ]
    (folder / "transforms.json").write_text(
        json.dumps({"fl_x": 520, "fl_y": 520, "cx": 320, "cy": 240, "w": 640, "h": 480, "frames": frames[::-1]})
    )


def colmap_text(folder):
    (model := folder / "sparse/0").mkdir(parents=True)
    lines = ["# IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID, NAME"]
    for n, *_ in shots(folder, "images/{}.jpg"):
        x, y, z, w = quaternion(inverse := np.linalg.inv(OPENCV[n]))
        lines += [" ".join(map(str, [n + 1, w, x, y, z, *inverse[:3, 3] * 7, 1, f"{n}.jpg"])), "1.5 2.5 -1" * (n % 2)]
    (model / "images.txt").write_text("\n".join([*lines, ""]))
    (model / "cameras.txt").write_text(
        "# CAMERA_ID, MODEL, WIDTH, HEIGHT, PARAMS[]\n1 SIMPLE_RADIAL 640 480 520 320 240 0\n"
    )
    (model / "points3D.txt").write_text("")


def colmap_binary(folder):
    """As COLMAP itself converts the text."""
    colmap_text(folder)
    convert = "import pycolmap, sys; pycolmap.Reconstruction(sys.argv[1]).write_binary(sys.argv[1])"
    subprocess.run([sys.executable, "-c", convert, folder / "sparse/0"], check=True)
    for path in folder.glob("sparse/0/*.txt"):
        path.unlink()


WITH_DEPTH = (scanner3d, stray, record3d, record3d_exr, polycam, nerfstudio)
