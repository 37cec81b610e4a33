"""The forms in which a pose may be given. The graph, the tools and `LiveScene` all read them here."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.scenes.cameras import Z_UP, Floats, checked_poses, pose_matrices

Pose = tuple[float, float, float]  # x and y in metres, and the heading in degrees anticlockwise from +x.

# A camera on a robot's body (x forward, z up), looking straight ahead.
FORWARD_CAMERA = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
# A frame whose z points this nearly up, with its y this nearly level, is a body's. A camera's y points down.
_UPRIGHT, _LEVEL = 0.5, 0.25
_FORMS = "x, y and heading, such as 1.5,-0.2,90; a 4x4 matrix; or a position and an x, y, z, w quaternion"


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
