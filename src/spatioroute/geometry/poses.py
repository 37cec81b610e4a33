"""Poses as callers give them. `read_pose` turns every accepted form into a `Pose2D` or a `Pose3D`."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats

Z_UP = (0.0, 0.0, 1.0)
MOSTLY = 0.5  # A fault in more than this share of the frames is the scan's, not a frame's.
Pose = tuple[float, float, float]  # x and y in metres, and the heading in degrees anticlockwise from +x.
PlainPose = Pose | dict[str, Any]  # A checked pose in JSON's types, as the graph's state holds it.
Axes = Literal["opencv", "opengl", "ros", "unity"]
World = Literal["scene", "map"]

# Inside this package, a camera has OpenCV's axes. A pose times one of these matrices is the pose of such a camera.
FORWARD_CAMERA = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
AXES: dict[str, Floats] = {
    "opencv": np.eye(4),
    "opengl": np.diag([1.0, -1, -1, 1]),
    "ros": FORWARD_CAMERA,
    "unity": np.diag([1.0, -1, 1, 1]),
}
AXES_HELP = (
    '"opencv" (a camera with x right, y down and z forward), "ros" (a body with x forward and z up), '
    '"opengl" (x right, y up and z back, as in ARKit and Habitat) or "unity" (left-handed, with y up and z forward)'
)
_FORMS = "x, y and heading, such as 1.5,-0.2,90; a 4x4 matrix; or a position and an x, y, z, w quaternion"


@dataclass(frozen=True)
class Pose2D:
    """A place and a heading on the map."""

    x: float  # Metres.
    y: float
    heading: float  # Degrees anticlockwise from +x.
    height: float | None = None  # The map's z in metres, which picks a storey.

    @classmethod
    def of_camera(cls, camera: Floats) -> "Pose2D":
        """Project a camera's 4x4 pose on the map. One that looks straight up or down faces as it would if levelled."""
        _, down, forward, position = camera[:3].T
        ahead = forward if np.hypot(*forward[:2]) > 0.1 else down * np.sign(forward[2])
        values = (*position[:2], np.degrees(np.arctan2(ahead[1], ahead[0])), position[2])
        return cls(*(round(float(value), 4) for value in values))

    @property
    def planar(self) -> Pose:
        return self.x, self.y, self.heading

    @property
    def matrix(self) -> Floats:
        """The 4x4 pose of an upright body, with x forward and z up. With no height, it stands at zero."""
        cos, sin = np.cos(np.radians(self.heading)), np.sin(np.radians(self.heading))
        return np.array([[cos, -sin, 0, self.x], [sin, cos, 0, self.y], [0, 0, 1, self.height or 0], [0, 0, 0, 1]])

    def plain(self) -> PlainPose:
        return self.planar if self.height is None else asdict(self)


@dataclass(frozen=True, eq=False)
class Pose3D:
    """A position and a rotation, with what the caller said of them. `convention.locate` puts it on the map."""

    matrix: Floats  # 4x4, from the camera or body to the world.
    axes: Axes | None = None
    world: World | None = None
    from_quaternion: bool = False

    def plain(self) -> PlainPose:
        return {"matrix": self.matrix.tolist(), "axes": self.axes, "world": self.world}


def read_pose(given: Any) -> Pose2D | Pose3D:
    """Return the pose, from any form that docs/embedding.md lists. Its numbers are NaN if tracking was lost."""
    if isinstance(given, Pose2D | Pose3D):
        return given
    try:
        if isinstance(given, BaseModel):
            given = given.model_dump()
        elif isinstance(given, str) and given.lstrip().startswith("{"):
            given = json.loads(given)
        stated = given if isinstance(given, Mapping) else {}
        height = None if stated.get("height") is None else float(stated["height"])
        numbers = np.asarray(_unwrap(given), float)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SpatioRouteError(f"A pose is {_FORMS}, not {str(given)[:200]!r}.") from error
    axes, world = check_axes(stated.get("axes")), stated.get("world")
    if world not in (None, *get_args(World)):
        raise SpatioRouteError(f'A pose\'s world is "scene" or "map", not {str(world)[:200]!r}.')
    if numbers.shape == (3,):
        if axes or world == "scene":
            raise SpatioRouteError("A pose of x, y and heading is always on the map, so it takes no axes or world.")
        x, y, heading = numbers.tolist()
        return Pose2D(x, y, heading, height)
    if numbers.shape not in ((7,), (16,), (3, 4), (4, 4)):
        raise SpatioRouteError(f"A pose is {_FORMS}, not {str(given)[:200]!r}.")
    if height is not None:
        raise SpatioRouteError("Only a pose of x, y and heading takes a height. This one has its own.")
    quaternion = numbers.shape == (7,)
    matrices = pose_matrices(numbers[None, :3], numbers[None, 3:]) if quaternion else numbers.reshape(1, -1, 4)
    return Pose3D(checked_poses(matrices)[0], axes, world, quaternion)


def read_known_pose(given: Any) -> Pose2D | Pose3D:
    """Return what `read_pose` does, but refuse a pose that is lost."""
    with np.errstate(invalid="ignore"):
        if not np.isfinite((pose := read_pose(given)).matrix).all():
            raise SpatioRouteError("A pose must be of finite numbers, and its rotation must not be zero.")
    return pose


def check_axes(axes: Axes | None) -> Axes | None:
    if axes not in (None, *AXES):
        raise SpatioRouteError(f"The axes of a pose are {AXES_HELP}, not {str(axes)[:200]!r}.")
    return axes


def pose_matrices(positions: Floats, quaternions: Floats) -> Floats:
    """Return (poses, 4, 4), from positions and x, y, z, w quaternions. One that is not finite, or zero, gives NaN."""
    from scipy.spatial.transform import Rotation  # Slow to import.

    poses, known = np.full((len(positions), 4, 4), np.nan), np.linalg.norm(quaternions, axis=1) > 0
    known &= np.isfinite(quaternions).all(axis=1)
    if known.any():
        poses[known] = np.eye(4)
        poses[known, :3, :3], poses[known, :3, 3] = Rotation.from_quat(quaternions[known]).as_matrix(), positions[known]
    return poses


def checked_poses(poses: ArrayLike) -> Floats:
    """Return (frames, 4, 4) poses, with NaN for those that are lost or not rigid. If most are not rigid, refuse."""
    array = np.array(poses, float)
    if array.shape[1:] == (3, 4):
        array = np.concatenate([array, np.broadcast_to([0, 0, 0, 1], (len(array), 1, 4))], axis=1)
    if array.shape[1:] != (4, 4):
        raise SpatioRouteError(f"Each pose must be a 4x4 camera-to-world matrix, not {array.shape[1:]}.")
    array[~np.isfinite(array).all(axis=(1, 2)) | ~array[:, :3].any(axis=(1, 2))] = np.nan
    rotation = array[:, :3, :3]
    skew = np.abs(rotation @ rotation.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2))
    handedness = (np.cross(rotation[:, 0], rotation[:, 1]) * rotation[:, 2]).sum(axis=1)
    distorted = (skew > 0.05) | (np.abs(array[:, 3, :3]).sum(axis=1) > 1e-3)
    bad = np.flatnonzero(distorted | (handedness < 0))
    if len(bad) > np.isfinite(skew).sum() * MOSTLY:
        cause = "Is it transposed?" if distorted[bad[0]] else "It is a mirror image: only one side is left-handed."
        raise SpatioRouteError(f"The pose of frame {bad[0]} is not a rotation and translation. {cause}")
    array[bad] = np.nan
    return array


def _unwrap(given: Any) -> Any:
    """Return a pose's numbers. ROS's Pose and Transform, stamped or not, are taken as messages or as dicts."""
    if isinstance(given, str):
        return re.findall(r"[^\s,;()\[\]]+", given)
    for wrapper in ("pose", "transform", "matrix"):
        if (inner := _field(given, wrapper)) is not None:
            return _unwrap(inner)
    for place, turn in (("position", "orientation"), ("translation", "rotation"), ("position", "rotation")):
        if _field(given, turn) is not None and _field(given, place) is not None:
            return _unwrap((_field(given, place), _field(given, turn)))
    if _field(given, "heading") is not None:
        return _vector(given, ("x", "y", "heading"))
    if isinstance(given, Sequence) and len(given) == 2:
        return [*_vector(given[0], "xyz"), *_vector(given[1], "xyzw")]
    return given


def _vector(given: Any, names: Sequence[str]) -> list[float]:
    values = given if _field(given, "x") is None else [_field(given, name) for name in names]
    return [float(value) for value, _ in zip(values, names, strict=True)]


def _field(given: Any, name: str) -> Any:
    return given.get(name) if isinstance(given, Mapping) else getattr(given, name, None)
