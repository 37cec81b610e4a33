"""The forms in which a pose may be given. The graph, the tools and `LiveScene` all read them here."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats

Z_UP = (0.0, 0.0, 1.0)
MOSTLY = 0.5  # A fault in more than this share of the frames is the scan's, not a frame's.
Pose = tuple[float, float, float]  # x and y in metres, and the heading in degrees anticlockwise from +x.

# A camera on a robot's body (x forward, z up), looking straight ahead.
FORWARD_CAMERA = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
# A frame whose z points this nearly up, with its y this nearly level, is a body's. A camera's y points down.
_UPRIGHT, _LEVEL = 0.5, 0.25
_FORMS = "x, y and heading, such as 1.5,-0.2,90; a 4x4 matrix; or a position and an x, y, z, w quaternion"


def pose_matrices(positions: Floats, quaternions: Floats) -> Floats:
    """(poses, 4, 4), from positions and x, y, z, w quaternions. One that is not finite, or all zero, is lost."""
    from scipy.spatial.transform import Rotation  # Slow to import.

    poses, known = np.full((len(positions), 4, 4), np.nan), np.linalg.norm(quaternions, axis=1) > 0
    known &= np.isfinite(quaternions).all(axis=1)
    if known.any():
        poses[known] = np.eye(4)
        poses[known, :3, :3], poses[known, :3, 3] = Rotation.from_quat(quaternions[known]).as_matrix(), positions[known]
    return poses


def checked_poses(poses: ArrayLike) -> Floats:
    """(frames, 4, 4) poses, with NaN for lost ones. One that is no rigid motion is lost; many are refused."""
    array = np.array(poses, float)
    if array.shape[1:] == (3, 4):
        array = np.concatenate([array, np.broadcast_to([0, 0, 0, 1], (len(array), 1, 4))], axis=1)
    if array.shape[1:] != (4, 4):
        raise SpatioRouteError(f"Each pose must be a 4x4 camera-to-world matrix, not {array.shape[1:]}.")
    array[~np.isfinite(array).all(axis=(1, 2)) | ~array[:, :3].any(axis=(1, 2))] = np.nan
    rotation = array[:, :3, :3]
    skew = np.abs(rotation @ rotation.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2))
    handedness = (np.cross(rotation[:, 0], rotation[:, 1]) * rotation[:, 2]).sum(axis=1)
    bad = np.flatnonzero((skew > 0.05) | (handedness < 0) | (np.abs(array[:, 3, :3]).sum(axis=1) > 1e-3))
    if len(bad) > np.isfinite(skew).sum() * MOSTLY:
        raise SpatioRouteError(f"The pose of frame {bad[0]} is not a rotation and translation. Is it transposed?")
    array[bad] = np.nan
    return array


def matrix_of(given: Any) -> Floats:
    """4x4, with NaN if it is lost. x, y and heading are a body's, on the floor."""
    numbers = _numbers(given)
    if numbers.shape == (3,):
        cos, sin = np.cos(np.radians(numbers[2])), np.sin(np.radians(numbers[2]))
        numbers = np.array([[cos, -sin, 0, numbers[0]], [sin, cos, 0, numbers[1]], [0, 0, 1, 0]])
    elif numbers.shape == (7,):
        numbers = pose_matrices(numbers[None, :3], numbers[None, 3:])[0]
    return np.asarray(checked_poses(numbers[None])[0])


def is_heading(given: Any) -> bool:
    """Whether it is only x, y and heading."""
    return given is not None and _numbers(given).shape == (3,)


def is_matrix(given: Any) -> bool:
    return _numbers(given).ndim == 2


def on_floor_as_given(given: Any, up: Sequence[float]) -> Pose | None:
    """x, y and heading, or a body's position and quaternion. Unlike a matrix, these leave no doubt of their axes."""
    plain = is_heading(given) or (not is_matrix(given) and tuple(up) == Z_UP)
    return parse_pose(given) if plain and _is_a_body(matrix_of(given), Z_UP) else None


def camera_of(matrix: Floats, up: Sequence[float] = Z_UP) -> Floats:
    """A body's pose, as that of a camera which looks ahead from it. A camera's stays as it is."""
    return np.asarray(matrix @ FORWARD_CAMERA) if _is_a_body(matrix, up) else matrix


def _is_a_body(matrix: Floats, up: Sequence[float]) -> bool:
    _, sideways, upward = np.asarray(up) @ matrix[:3, :3] / np.linalg.norm(up)
    return bool(upward > _UPRIGHT and abs(sideways) < _LEVEL)


def on_floor(camera: Floats) -> Pose:
    """A camera that looks straight down faces the top of its picture."""
    ahead = camera[:2, 2] if np.hypot(*camera[:2, 2]) > 0.1 else -camera[:2, 1]
    x, y, heading = (round(float(value), 4) for value in (*camera[:2, 3], np.degrees(np.arctan2(ahead[1], ahead[0]))))
    return x, y, heading


def parse_pose(given: Any) -> Pose:
    numbers = _numbers(given)
    pose = tuple(numbers.tolist()) if numbers.shape == (3,) else on_floor(camera_of(matrix_of(numbers)))
    if not np.isfinite(pose).all():
        raise SpatioRouteError("A pose must be of finite numbers, and its rotation must not be zero.")
    return pose[0], pose[1], pose[2]


def _numbers(given: Any) -> Floats:
    """Three, seven, or a matrix."""
    try:
        numbers = np.asarray(_unwrapped(given), float)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SpatioRouteError(f"A pose is {_FORMS}, not {str(given)[:200]!r}.") from error
    numbers = numbers.reshape(4, 4) if numbers.shape == (16,) else numbers
    if numbers.shape not in ((3,), (7,), (3, 4), (4, 4)):
        raise SpatioRouteError(f"A pose is {_FORMS}, not {str(given)[:200]!r}.")
    return numbers


def _unwrapped(given: Any) -> Any:
    """ROS's Pose and Transform, stamped or not, are taken as messages or as dicts."""
    if isinstance(given, str):
        return re.findall(r"[^\s,;()\[\]]+", given)
    for wrapper in ("pose", "transform"):
        if (inner := _field(given, wrapper)) is not None:
            return _unwrapped(inner)
    for place, turn in (("position", "orientation"), ("translation", "rotation")):
        if _field(given, place) is not None:
            return _unwrapped((_field(given, place), _field(given, turn)))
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
