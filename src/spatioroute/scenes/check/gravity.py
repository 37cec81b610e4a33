"""Which way is up, from how the camera was held and from level surfaces."""

from dataclasses import replace

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.convention import levelling
from spatioroute.scenes.cameras import Cameras

# Degrees by which the estimate may differ before the world is turned. Half a degree is 5 cm across a room.
_LEVEL = 0.4
_CONTRADICTED = 20  # The same, where the source states which way is up.
_LEAST_SWEEP = 0.1  # How far the camera must have turned about the vertical for its roll to show: about 60 degrees.
_SKYWARD = 0.7  # The sine of the angle by which a camera looks up.
_LEAST_NORMALS = 100
_FRAMES = 24
_CONES = (35, 25, 15, 10, 6, 4, 4)  # Degrees within which a surface counts as level or plumb, as the estimate settles.


def find_up(cameras: Cameras) -> tuple[Floats, str | None]:
    """The world's up direction, and a note if the source had not said so."""
    up, doubt, swept = estimate_up(cameras)
    if cameras.up is not None:
        stated = np.asarray(cameras.up, float)
        if stated.shape != (3,) or not np.linalg.norm(stated) > 0:
            raise SpatioRouteError("The up or gravity direction must be three numbers, not all zero.")
        # A world that begins at the first camera has z straight ahead, and nobody films only the ceiling.
        skyward = np.median(cameras.poses[cameras.tracked, :3, 2] @ _unit(stated)) > _SKYWARD
        if not (swept or skyward) or _degrees(_unit(stated), up) < _CONTRADICTED + doubt:
            return _unit(stated), None
    nearest = int(np.abs(up).argmax())
    axis = np.eye(3)[nearest] * np.sign(up[nearest])
    if _degrees(axis, up) < _LEVEL + doubt:
        up = axis
    if up is axis and up[2] == 1:
        return up, None
    named = f"{'+' if up[nearest] > 0 else '-'}{'xyz'[nearest]}" if up is axis else str(up.round(3).tolist())
    return up, f"Up is {named} in the scan, so it was turned to make z up."


def turned(cameras: Cameras, up: Floats) -> Cameras:
    """Return the cameras in a world that is turned about its origin, so that `up` is +z."""
    return replace(cameras.moved(levelling(up)), up=None)


def estimate_up(cameras: Cameras) -> tuple[Floats, float, bool]:
    """The direction; by how many degrees it may be off; and whether the camera turned enough to prove it."""
    by_frame = [normals_of(cameras, index) for index in cameras.spread(_FRAMES)]
    normals = np.concatenate(by_frame)
    guess, swept = _from_roll(cameras, normals)
    if _level_count(normals, guess, _CONES[0]) < _LEAST_NORMALS:
        return guess, 15 if swept else 44, swept
    up = _refined(guess, normals)
    # A sensor's noise and a tracker's drift show as disagreement between parts of the scan.
    parts = [np.concatenate(by_frame[start::4]) for start in range(min(4, len(by_frame)))]
    spread = float(np.mean([_degrees(up, _refined(up, part)) for part in parts]))
    return up, 2 * spread, swept


def _from_roll(cameras: Cameras, normals: Floats) -> tuple[Floats, bool]:
    """People hold cameras without roll, so one of the image's axes stays level. Also says if the turn proves it."""
    right, down = cameras.poses[cameras.tracked, :3, 0], cameras.poses[cameras.tracked, :3, 1]
    if down[:, 2].mean() < -0.5 and _level_count(normals, np.eye(3)[2], _CONES[3]) > len(normals) / 5:
        return np.eye(3)[2], True  # They stand upright over level surfaces as they are.
    # Of each axis: how far it strays from one plane, and how far it turns within it.
    rolled, swept, _ = np.linalg.eigvalsh(right.T @ right / len(right))
    rolled_sideways, swept_sideways, _ = np.linalg.eigvalsh(down.T @ down / len(down))
    sideways = swept_sideways > 2 * _LEAST_SWEEP and rolled_sideways < rolled / 2
    level, plumb = (down, right) if sideways else (right, down)
    up = _unit(np.linalg.solve(level.T @ level / len(level) + 0.005 * np.eye(3), -plumb.mean(axis=0)))
    # Scans see more floors and tables than ceilings.
    floors, ceilings = (_level_count(normals, way, _CONES[1]) for way in (up, -up))
    inverted = ceilings > floors if sideways else swept > _LEAST_SWEEP and ceilings > 4 * floors + _LEAST_NORMALS
    return -up if inverted else up, bool(sideways or swept > _LEAST_SWEEP)


def _refined(up: Floats, normals: Floats) -> Floats:
    """The direction that level surfaces face, and that walls run along."""
    for cone in np.radians(_CONES):
        along = normals @ up
        level, walls = normals[np.abs(along) > np.cos(cone)], normals[np.abs(along) < np.sin(cone)]
        if len(level) >= _LEAST_NORMALS:
            axis = np.linalg.eigh(level.T @ level - walls.T @ walls)[1][:, -1]
            up = axis * np.sign(axis @ up)
    return up


def normals_of(cameras: Cameras, index: int) -> Floats:
    """Of a frame's surfaces, in the world, facing the camera."""
    if (depth := cameras.depth(index)) is None:
        return np.empty((0, 3))
    grid = cameras.depth_intrinsics.lift(np.where(depth > 0, depth, np.nan), max(1, depth.shape[1] // 40))
    normals = np.cross(grid[2:, 1:-1] - grid[:-2, 1:-1], grid[1:-1, 2:] - grid[1:-1, :-2]).reshape(-1, 3)
    normals = normals[np.isfinite(normals).all(axis=1)]
    return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True) @ cameras.poses[index, :3, :3].T)


def _level_count(normals: Floats, up: Floats, cone: float) -> int:
    return int(np.count_nonzero(normals @ up > np.cos(np.radians(cone))))


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / (np.linalg.norm(vector) + 1e-12))


def _degrees(first: Floats, second: Floats) -> float:
    return float(np.degrees(np.arccos(np.clip(first @ second, -1, 1))))
