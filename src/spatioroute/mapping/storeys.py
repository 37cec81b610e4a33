"""Splits a scan into storeys, by the floors that the camera saw and walked above."""

from dataclasses import replace

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.check.alignment import DepthFrame
from spatioroute.scenes.check.jumps import STOREY

_SAMPLED = 200  # Frames.
_CELL = 0.2  # Metres. A floor's area is counted in cells of this side,
_BAND = 0.05  # from the level readings that are within this of one height.
_MIN_AREA = 2.0  # Square metres that must be seen of a floor.
_CARRIED = (0.1, 2.2)  # Metres above its floor between which a camera is carried.
_MIN_VIEWS = 3  # That see a floor from that height.
_SEEN_BELOW = 0.3  # The most of what those views see that may lie below an upper floor, as down a stairwell.
_SLAB = 0.2  # Metres below a floor at which its storey begins.


def split_storeys(cameras: Cameras) -> list[tuple[float, Cameras]]:
    """Return each storey's floor height in metres and its cameras, lowest first.

    A storey's cameras have only the poses of the frames that were taken on it, and only the depth that lies within it.
    A scan of one storey comes back as it is, with a height of 0.
    """
    heights = cameras.poses[:, 2, 3]
    if np.ptp(heights[cameras.tracked]) < STOREY / 2 or len(floors := _find_floors(cameras)) < 2:
        return [(0, cameras)]
    stood_on = np.searchsorted(np.array(floors[1:]) + _CARRIED[0], heights)
    limits = [-np.inf, *(floor - _SLAB for floor in floors[1:]), np.inf]
    return [
        (floor, _within(cameras, stood_on == number, limits[number], limits[number + 1]))
        for number, floor in enumerate(floors)
    ]


def _find_floors(cameras: Cameras) -> list[float]:
    """Return the heights of broad level surfaces. A table or a landing is too near the floor below it to be another."""
    frames = [DepthFrame.read(cameras, index) for index in cameras.spread(_SAMPLED)]
    levels = []
    for number, frame in enumerate(frames):
        below = frame.pose[2, 3] - frame.surface[:, 2]
        level = frame.surface[(frame.surface[:, 5] > 0.9) & (below > _CARRIED[0]) & (below < _CARRIED[1])]
        levels.append(np.column_stack([level[:, :3], np.full(len(level), number)]))
    points, floors = np.concatenate(levels), list[float]()
    for height in np.unique(np.round(points[:, 2] / _BAND)) * _BAND:
        if floors and height < floors[-1] + STOREY:
            continue
        band = points[np.abs(points[:, 2] - height) < _BAND]
        cells = np.unique(np.round(band[:, :2] / _CELL), axis=0) * _CELL
        if len(cells) * _CELL**2 < _MIN_AREA or len(views := np.unique(band[:, 3]).astype(int)) < _MIN_VIEWS:
            continue
        # From above a wardrobe or a bunk, a camera goes on seeing the room below. From a floor it seldom does.
        seen = np.concatenate([frames[view].surface[:, 2] for view in views])
        if not floors or np.mean(seen < height - _SLAB) < _SEEN_BELOW:
            floors.append(float(np.median(points[np.abs(points[:, 2] - height) < 3 * _BAND, 2])))
    return floors


def _within(cameras: Cameras, taken: Floats, low: float, high: float) -> Cameras:
    def depth(index: int) -> Floats | None:
        if (given := cameras.depth(index)) is None:
            return None
        heights = cameras.to_world(index, cameras.depth_intrinsics.lift(given))[..., 2]
        return np.asarray(given * ((heights > low) & (heights < high)))

    return replace(cameras, poses=np.where(taken[:, None, None], cameras.poses, np.nan), depth=depth)
