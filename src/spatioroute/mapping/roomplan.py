"""Apple RoomPlan's JSON, which is a map with no frames. Its world is y-up, and its matrices go column by column."""

import re
from typing import Any

import numpy as np

from spatioroute.geometry.boxes import Box, triple
from spatioroute.mapping.objects import Object

_LISTS = ("objects", "doors", "openings", "windows", "walls", "floors")
_NAMES = {"storage": "cabinet", "opening": "doorframe", "washer dryer": "washing machine", "television": "tv"}
_CONFIDENCES = {"high": 1.0, "medium": 0.92, "low": 0.8}
_TO_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
_THINNEST = 0.04  # Metres. RoomPlan's walls and doors have no thickness.


def is_roomplan(given: Any) -> bool:
    walls = given.get("walls") if isinstance(given, dict) else None
    return isinstance(walls, list) and any(isinstance(wall, dict) and "transform" in wall for wall in walls)


def objects_in(given: dict[str, Any]) -> list[Object]:
    return [_object(row) for key in _LISTS for row in given.get(key) or ()]


def _object(row: dict[str, Any]) -> Object:
    matrix = np.reshape(row["transform"], (4, 4)).T
    turn, centre = _TO_Z_UP @ matrix[:3, :3], _TO_Z_UP @ matrix[:3, 3]
    sides = np.maximum(row["dimensions"], _THINNEST)
    upward = int(np.abs(turn[2]).argmax())  # A floor lies in its own x and y, and all else stands along its own y.
    name = re.sub(r"(?=[A-Z])", " ", _case(row["category"])).lower()
    # A floor's box is only the rectangle around it. Its polygon says where it is.
    polygon = np.reshape(row.get("polygonCorners") or [], (-1, 3)) @ turn.T + centre if name == "floor" else []
    yaw = round(float(np.degrees(np.arctan2(turn[1, 0], turn[0, 0]))), 5)
    return Object(
        name=_NAMES.get(name, name),
        box=Box(triple(centre), triple(sides[[0, 3 - upward, upward]]), yaw),
        confidence=_CONFIDENCES.get(_case(row.get("confidence", "high")), 1),
        polygon=tuple(triple(corner)[:2] for corner in polygon),
        storey=row.get("story") or 0,
    )


def _case(value: Any) -> str:
    """Swift writes an enum's case as an object with one key."""
    return str(next(iter(value)) if isinstance(value, dict) else value)
