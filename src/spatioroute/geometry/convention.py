"""How a scene's own poses relate to its map, and how a caller's pose is put on that map."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import AXES, AXES_HELP, Z_UP, Axes, Pose2D, Pose3D, World, check_axes

ASK_FOR_AXES = f'Say which it has, as in {{"pose": ..., "axes": "ros"}}: {AXES_HELP}.'
MIRROR = np.diag([1.0, 1, -1, 1])  # It makes a left-handed world right-handed.
_IDENTITY = np.eye(4)

# Degrees. A body that rolls has the same matrix as a camera that looks steeply up, so neither is accepted unstated.
_BODY_ROLL, _STEEPEST = 8, 60
_HELD_ALIKE = 20  # Between the tilt of a pose and that of one of the scene's own frames.


@dataclass(frozen=True, eq=False)
class Convention:
    """A scene's own pose `p` is the camera `world @ p @ camera` on the map: in metres, z up, with OpenCV's axes."""

    world: Floats = field(default_factory=lambda: np.eye(4))  # From the scene's own coordinates to the map's.
    camera: Floats = field(default_factory=lambda: np.eye(4))  # The axes, and a robot's mount.
    inverted: bool = False  # Its poses go from the world to the camera, so `p` is inverted first.
    stated: bool = False  # The caller named the axes, so they hold for questions too.
    mounted: bool = False  # Its poses are those of a robot that carries the camera.

    @classmethod
    def of(cls, axes: Axes | None) -> "Convention":
        if check_axes(axes) is None:
            return cls()
        return cls(MIRROR if axes == "unity" else _IDENTITY, AXES[str(axes)], stated=True)

    def with_axes(self, axes: Axes) -> "Convention":
        """Return the convention of a pose in the same world, which states its own axes."""
        if np.linalg.det(self.world @ AXES[axes]) < 0:
            raise SpatioRouteError(
                'The pose and the scene differ in handedness. A left-handed scene and its poses need axes="unity".'
            )
        return Convention(self.world, AXES[axes])

    def apply(self, poses: Floats) -> Floats:
        """Return cameras on the map, (..., 4, 4), from the scene's own poses."""
        cameras = self.world @ (np.linalg.inv(poses) if self.inverted else poses) @ self.camera
        # A change of units scales positions, and must leave rotations as they are.
        cameras[..., :3, :3] /= np.cbrt(abs(np.linalg.det(self.world @ self.camera)))
        return np.asarray(cameras)

    def undo(self, cameras: Floats) -> Floats:
        """Return the scene's own poses, (..., 4, 4), from cameras on the map."""
        poses = np.linalg.inv(self.world) @ cameras @ np.linalg.inv(self.camera)
        return np.asarray(np.linalg.inv(poses) if self.inverted else poses)

    def then(self, world: Floats = _IDENTITY, camera: Floats = _IDENTITY, inverted: bool = False) -> "Convention":
        """Return this convention followed by another step."""
        before, after = (
            (np.linalg.inv(self.camera), np.linalg.inv(self.world)) if inverted else (self.world, self.camera)
        )
        return replace(self, world=world @ before, camera=after @ camera, inverted=self.inverted != inverted)


def locate(pose: Pose3D, own: Convention | None, frames: Floats | None = None, world: World | None = None) -> Pose2D:
    """Return where a pose is on the map. One that is plausible in more ways than one, or in none, is refused.

    `own` is the scene's convention, if it has poses, and `frames` (n, 4, 4) are its cameras on the map.
    `world` is where a pose lies unless it says otherwise. Without it, a bare pose may lie in either.
    """
    if own is None and pose.world == "scene":
        raise SpatioRouteError("This scene has no measured poses of its own, so give the pose on its map.")
    own, on_map = own or Convention(), Convention()
    aligned = own.world[:3, 3].any()  # The scan came with an alignment, and its dataset's labels lie on the map.
    world = pose.world or world or ("map" if aligned else "scene" if own.stated or pose.axes else None)
    worlds = {"scene": [own], "map": [on_map], None: [own, on_map]}[world]
    if pose.axes:
        return Pose2D.of_camera(worlds[0].with_axes(pose.axes).apply(pose.matrix))
    as_frames = own.apply(pose.matrix)
    if own.stated and world == "scene":
        return Pose2D.of_camera(as_frames)

    cameras = [
        camera
        for one in worlds
        for axes in ("ros", "opencv")
        if is_upright(camera := Convention(one.world, AXES[axes]).apply(pose.matrix), axes)
    ]
    if own.mounted and world == "scene":  # The scene's poses are a robot's, at any tilt.
        cameras = cameras or [as_frames]
    elif world != "map" and frames is not None and _is_held_like(as_frames, frames):
        cameras.insert(0, as_frames)
    readings = [Pose2D.of_camera(camera) for camera in cameras]
    if readings and all(_agree(readings[0], other) for other in readings):
        return readings[0]
    advice = ASK_FOR_AXES
    if world is None and not np.allclose(own.world, _IDENTITY):
        advice += ' It is then read in the world of the scan\'s own poses, unless it also has "world": "map".'
    raise SpatioRouteError(f"The axes of this pose cannot be told from its numbers. {advice}")


def is_upright(camera: Floats, axes: str, up: Sequence[float] = Z_UP) -> bool:
    """Return whether a camera is held as is usual for a body ("ros"), or for a camera with any other axes."""
    right, down, forward = np.asarray(up) @ camera[:3, :3] / np.linalg.norm(up)  # The sine by which each axis rises.
    steepest = np.sin(np.radians(_STEEPEST))
    if np.linalg.det(camera[:3, :3]) < 0:
        return False
    if axes == "ros":
        return bool(down < 0 and abs(right) < np.sin(np.radians(_BODY_ROLL)) and abs(forward) < steepest)
    return bool(forward < steepest and abs(right) < 1e-3 - down)


def right_handed_up(up: Sequence[float] | None, axes: Axes | None) -> Sequence[float] | None:
    """Return the stated up direction, once a left-handed world has been mirrored. Unity's is +y unless stated."""
    if axes != "unity":
        return up
    return (0.0, 1.0, 0.0) if up is None else (*up[:2], *np.negative(up[2:]).tolist())


def levelling(up: Sequence[float] | Floats) -> Floats:
    """Return the 4x4 rotation that takes `up` to +z, and keeps x as near to itself as it can."""
    z = np.asarray(up) / np.linalg.norm(up)
    seed = np.eye(3)[0 if abs(z[0]) < 0.9 else 1]
    x = seed - z * (seed @ z)
    x /= np.linalg.norm(x)
    turn = np.eye(4)
    turn[:3, :3] = x, np.cross(z, x), z
    return turn


def _is_held_like(camera: Floats, frames: Floats) -> bool:
    """Return whether gravity lies in this camera about where it lies in one of the frames."""
    return bool((frames[:, 2, :3] @ camera[2, :3] > np.cos(np.radians(_HELD_ALIKE))).any())


def _agree(first: Pose2D, second: Pose2D) -> bool:
    turn = (first.heading - second.heading + 180) % 360 - 180
    return bool(np.hypot(first.x - second.x, first.y - second.y) < 0.25 and abs(turn) < 5)
