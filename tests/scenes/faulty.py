"""The demo's frames, from which tests make imperfect captures."""

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from spatioroute import Scene
from spatioroute.scenes.library import DEMO

CAMERAS = Scene(DEMO).stated
IMAGES = [DEMO / f"color/{index}.jpg" for index in CAMERAS.tracked]
DEPTHS = [CAMERAS.depth(index) for index in CAMERAS.tracked]
POSES = CAMERAS.poses[CAMERAS.tracked]
K = np.array([[520.0, 0, 320], [0, 520, 240], [0, 0, 1]])


def scan(images=IMAGES, depths=DEPTHS, poses=POSES, intrinsics=K):
    return Scene(images, depths=depths, poses=poses, intrinsics=intrinsics)


def motion(x=0, y=0, z=0, yaw=0, roll=0):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xz", [roll, yaw], degrees=True).as_matrix(), (x, y, z)
    return matrix


def rays(depth):
    return CAMERAS.depth_intrinsics.lift(np.ones(depth.shape))


def world_points(depth, pose):
    return rays(depth) * depth[..., None] @ pose[:3, :3].T + pose[:3, 3]


def bent(array, distortion, order):
    """A picture or a depth map through a lens with a radial distortion."""
    height, width = array.shape
    rows, columns = np.indices(array.shape) - np.array([height, width])[:, None, None] / 2
    gain = 1 + distortion * (rows**2 + columns**2) / (520 * width / 640) ** 2
    return map_coordinates(array, [rows * gain + height / 2, columns * gain + width / 2], order=order)


def glossy(share, side, seed=0):
    """The depth maps, in which a share of the floor's square patches read too far."""
    random, depths = np.random.default_rng(seed), []
    for depth, pose in zip(DEPTHS, POSES, strict=True):
        shape = 240 // side, 320 // side
        patches = np.kron(random.uniform(0.2, 0.8, shape) * (random.random(shape) < share), np.ones((side, side)))
        depths.append(depth * (1 + patches * (world_points(depth, pose)[..., 2] < 0.03)))
    return depths


def with_opening(axis, along, heights, reflects=True):
    """The depth maps, with an opening in the wall that is farthest along `axis`, and where that wall is.

    Through it the sensor sees the room reflected, or else an empty room of the same size, beyond 8 cm of wall.
    """
    cloud = np.concatenate(
        [world_points(depth, pose)[depth > 0][::40] for depth, pose in zip(DEPTHS, POSES, strict=True)]
    )
    low, high = np.percentile(cloud, [0.5, 99.5], axis=0)
    filled = np.zeros(np.ceil((high - low) / 0.05).astype(int) + 1, bool)
    filled[tuple(np.rint((cloud.clip(low, high) - low) / 0.05).astype(int).T)] = reflects
    depths = []
    for depth, pose in zip(DEPTHS, POSES, strict=True):
        points = world_points(depth, pose)
        inside = (np.abs(points[..., axis] - high[axis]) < 0.04) & (depth > 0)
        for values, (start, stop) in ((points[..., 1 - axis], along), (points[..., 2], heights)):
            inside &= (values > start) & (values < stop)
        at, ways = points[inside], rays(depth)[inside] @ pose[:3, :3].T * np.where(np.arange(3) == axis, -1, 1)
        further = (np.where(ways > 0, high - at, low - at) / (ways + 1e-9)).min(axis=1, initial=np.inf)
        further += 0 if reflects else 0.08 / -ways[:, axis]
        for step in np.arange(6, 0.3, -0.04):
            cells = np.rint(((at + step * ways).clip(low, high) - low) / 0.05).astype(int)
            further[filled[tuple(cells.T)] & (step < further - 0.3)] = step
        depths.append(depth.copy())
        depths[-1][inside] += further
    return depths, high[axis]
