"""How a live scene's camera is set up, and how the poses that are added become that camera's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.convention import ASK_FOR_AXES, Convention, is_upright, levelling, locate, right_handed_up
from spatioroute.geometry.poses import AXES, FORWARD_CAMERA, Z_UP, Axes, Pose2D, Pose3D, check_axes, read_known_pose
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.frames import Channels, check_channels


@dataclass(frozen=True, eq=False)
class Rig:
    up: tuple[float, ...] = Z_UP  # In the world of the frames' cameras, which is right-handed.
    axes: Axes | None = None
    mount: Floats | None = None  # 4x4, from the camera to the robot.
    channels: Channels = "rgb"
    matrix: Floats | None = None  # The intrinsics in pixels, as they were given.
    intrinsics: Intrinsics | None = None  # The same as fractions, once a posed frame has shown the picture's size.
    body_quaternions: bool | None = None  # Whether bare quaternions are a body's. The first one settles it for all.

    @classmethod
    def of(cls, up: Sequence[float] | None, axes: Axes | None, mount: Any, channels: Channels) -> "Rig":
        up = right_handed_up(up, check_axes(axes))
        vector = np.asarray(Z_UP if up is None else up, float)
        if vector.shape != (3,) or not np.linalg.norm(vector) > 0:
            raise SpatioRouteError("The up direction must be three numbers, not all zero.")
        rig = cls(tuple(vector.tolist()), axes, channels=check_channels(channels))
        return rig if mount is None else replace(rig, mount=rig._read_mount(read_known_pose(mount)))

    def with_intrinsics(self, intrinsics: ArrayLike | None) -> "Rig":
        """Return the rig with these intrinsics, unless it has some. ROS's flat K and P are accepted."""
        if intrinsics is None or self.matrix is not None:
            return self
        try:
            matrix = np.asarray(intrinsics, float)
            matrix = matrix.reshape(3, -1)[:, :3] if matrix.size in (9, 12) else matrix
            Intrinsics.of(matrix, (1, 1))
        except (TypeError, ValueError) as error:
            raise SpatioRouteError("Intrinsics must be a 3x3 or 4x4 matrix.") from error
        return replace(self, matrix=matrix)

    def settled_by(self, pose: Pose2D | Pose3D, size: tuple[int, int]) -> "Rig":
        """Return the rig with what a posed frame of this size tells of it."""
        if self.matrix is None:
            raise SpatioRouteError("To add poses, the scene needs `intrinsics`: the camera's 3x3 matrix.")
        body = self.body_quaternions
        if body is None and _is_bare_quaternion(pose) and np.isfinite(pose.matrix).all():
            body = is_upright(pose.matrix @ FORWARD_CAMERA, "ros", self.up)
        return replace(self, intrinsics=self.intrinsics or Intrinsics.of(self.matrix, size), body_quaternions=body)

    @property
    def convention(self) -> Convention:
        """From the poses that are added to the frames' cameras."""
        if self.mount is not None:
            return replace(Convention.of(self.axes), camera=self.mount, mounted=True)
        return (
            Convention(camera=FORWARD_CAMERA) if self.body_quaternions and not self.axes else Convention.of(self.axes)
        )

    def camera(self, pose: Pose2D | Pose3D) -> Floats:
        """Return the camera's 4x4 pose. Axes that nobody stated are left for the check of the scan to find."""
        if isinstance(pose, Pose2D):
            level = levelling(self.up)
            return np.asarray(level.T @ pose.matrix @ (FORWARD_CAMERA if self.mount is None else self.mount))
        if pose.world == "map":
            raise SpatioRouteError("A frame's pose is in the scene's own world, and not on its map.")
        if self.mount is None and pose.axes:
            return self.convention.with_axes(pose.axes).apply(pose.matrix)
        bare_matrix = self.mount is None and not (self.axes or pose.from_quaternion)
        return pose.matrix if bare_matrix else self.convention.apply(pose.matrix)

    def on_map(self, pose: Pose2D | Pose3D) -> Pose2D | None:
        """Return the place of an asker whose pose does not depend on the frames' axes, or else None."""
        if self.mount is not None:
            return None
        if isinstance(pose, Pose2D):
            return pose
        same_world = pose.world is None and self.up == Z_UP and self.axes is None
        known_axes = pose.axes or (pose.from_quaternion and is_upright(pose.matrix @ FORWARD_CAMERA, "ros"))
        return locate(pose, None, world="map") if pose.world == "map" or (same_world and known_axes) else None

    def _read_mount(self, mount: Pose2D | Pose3D) -> Floats:
        if axes := "ros" if isinstance(mount, Pose2D) else mount.axes or self.axes:
            if (axes == "unity") != (self.axes == "unity"):
                raise SpatioRouteError('A left-handed mount and its scene both need axes="unity".')
            return np.asarray(mount.matrix @ AXES[axes])
        if self.up != Z_UP:  # The robot's own axes are not known either, so the check of the scan finds the camera's.
            return mount.matrix
        for name in ("ros", "opencv"):
            if is_upright(camera := mount.matrix @ AXES[name], name):
                return np.asarray(camera)
        raise SpatioRouteError(f"The axes of the mount cannot be told from its numbers. {ASK_FOR_AXES}")


def _is_bare_quaternion(pose: Pose2D | Pose3D) -> bool:
    return isinstance(pose, Pose3D) and pose.from_quaternion and pose.axes is None
