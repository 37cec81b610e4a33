"""The demo's frames, from which tests make imperfect captures."""

import numpy as np
from scipy.spatial.transform import Rotation

from spatioroute import Scene
from spatioroute.scenes.library import DEMO

CAMERAS = Scene(DEMO).stated
IMAGES = [DEMO / f"color/{index}.jpg" for index in CAMERAS.tracked]
DEPTHS = [CAMERAS.depth(index) for index in CAMERAS.tracked]
POSES = CAMERAS.poses[CAMERAS.tracked]
K = np.array([[520.0, 0, 320], [0, 520, 240], [0, 0, 1]])


def scan(images=IMAGES, depths=DEPTHS, poses=POSES):
    return Scene(images, depths=depths, poses=poses, intrinsics=K)


def motion(x=0, y=0, z=0, yaw=0, roll=0):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xz", [roll, yaw], degrees=True).as_matrix(), (x, y, z)
    return matrix
