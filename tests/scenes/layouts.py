"""Writes the same few frames of the demo in each layout that we read."""

import io
import struct
import zlib

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from spatioroute import Scene
from spatioroute.scenes.library import DEMO

_DEMO = Scene(DEMO)
NUMBERS = [0, 2, 11, 30]
IMAGES = [image.resize((320, 240)) for image in _DEMO.read(NUMBERS).values()]
DEPTHS = [np.rint(_DEMO.cameras.depth(n) * 1000).astype(np.uint16) for n in NUMBERS]
POSES = _DEMO.cameras.poses[NUMBERS]
K = np.array([[260.0, 0, 160, 0], [0, 260, 120, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
SHOTS = list(zip(NUMBERS, IMAGES, DEPTHS, POSES, strict=True))
TURN = np.array([[0.0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 0], [0, 0, 0, 1]])


def flat_text(matrix):
    return " ".join(map(str, matrix.ravel()))


def scannet(folder, intrinsics="intrinsic/intrinsic_{}.txt", stored=lambda pose: pose):
    for kind in ("color", "depth", "pose", "intrinsic"):
        (folder / kind).mkdir(parents=True)
    for number, image, depth, pose in SHOTS:
        image.resize((640, 480)).save(folder / f"color/{number}.jpg")
        Image.fromarray(depth).save(folder / f"depth/{number}.png")
        np.savetxt(folder / f"pose/{number}.txt", stored(pose))
    np.savetxt(folder / intrinsics.format("color"), np.diag([2, 2, 1, 1]) @ K)
    np.savetxt(folder / intrinsics.format("depth"), K)
    return folder


def scannet_25k_aligned(folder):
    scannet(folder, "intrinsics_{}.txt", lambda pose: np.linalg.inv(TURN) @ pose)
    (folder / f"{folder.name}.txt").write_text(f"axisAlignment = {flat_text(TURN)}\nsceneType = Room\n")
    return folder


def seven_scenes(folder, depth_suffix="png", none=65535):
    folder.mkdir()
    for number, image, depth, pose in SHOTS:
        image.save(folder / f"frame-{number:06}.color.png")
        Image.fromarray(np.where(depth == 0, none, depth).astype(np.uint16)).save(
            folder / f"frame-{number:06}.depth.{depth_suffix}"
        )
        np.savetxt(folder / f"frame-{number:06}.pose.txt", pose)
    np.savetxt(folder / "camera-intrinsics.txt", K[:3, :3])
    return folder


def scannet_cpp(folder):
    (seven_scenes(folder, "pgm", 0) / "camera-intrinsics.txt").unlink()
    (folder / "_info.txt").write_text(
        "".join(f"m_calibration{kind}Intrinsic = {flat_text(K)}\n" for kind in ("Color", "Depth"))
    )
    return folder


def posed_images(folder):
    folder.mkdir()
    for number, image, depth, pose in SHOTS:
        image.resize((640, 480)).save(folder / f"{number:05}.jpg")
        Image.fromarray(depth).save(folder / f"{number:05}.png")
        np.savetxt(folder / f"{number:05}.txt", pose)
    np.savetxt(folder / "intrinsic.txt", np.diag([2, 2, 1, 1]) @ K)
    return folder


def tum(folder):
    folder.mkdir()
    for number, image, depth, _ in SHOTS:
        image.save(folder / f"c{number}.png")
        Image.fromarray(depth * 5).save(folder / f"d{number}.png")
    (folder / "rgb.txt").write_text("# colour\n" + "".join(f"{n}.00 c{n}.png\n" for n in NUMBERS))
    (folder / "depth.txt").write_text("".join(f"{n}.01 d{n}.png\n" for n in NUMBERS))
    rows = [[n - 0.01, *pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()] for n, *_, pose in SHOTS]
    np.savetxt(folder / "groundtruth.txt", [*rows, [5, 9, 9, 9, 0, 0, 0, 1]])
    np.savetxt(folder / "camera-intrinsics.txt", K[:3, :3])
    return folder


def sens_bytes(compressed=True):
    matrices = np.array([K, np.eye(4), K, np.eye(4)], "<f4").tobytes()
    data = (
        struct.pack("<IQ", 4, 4)
        + b"test"
        + matrices
        + struct.pack("<2i4IfQ", 2 * compressed, compressed, 320, 240, 320, 240, 1000, len(SHOTS))
    )
    for _, image, depth, pose in SHOTS:
        image.save(jpeg := io.BytesIO(), "JPEG")
        color, packed = (
            (jpeg.getvalue(), zlib.compress(depth.tobytes())) if compressed else (image.tobytes(), depth.tobytes())
        )
        data += pose.astype("<f4").tobytes() + struct.pack("<4Q", 0, 0, len(color), len(packed)) + color + packed
    return data


def sens(folder, compressed=True):
    folder.mkdir()
    (folder / "scan.sens").write_bytes(sens_bytes(compressed))
    return folder


LAYOUTS = {
    layout.__name__: layout
    for layout in (scannet, scannet_25k_aligned, seven_scenes, scannet_cpp, posed_images, tum, sens)
}
LAYOUTS["raw_sens"] = lambda folder: sens(folder, compressed=False) / "scan.sens"
