"""Maps that a user supplies in a file."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.files import read_json
from spatioroute.geometry.boxes import overlap
from spatioroute.mapping.names import Match, canonical, match
from spatioroute.mapping.objects import Object, ObjectMap, padded_boxes
from spatioroute.mapping.priors import Priors
from spatioroute.mapping.roomplan import is_roomplan, objects_in

MAX_OBJECTS = 2000

_FROM_ANYONE = ("name", "min", "max", "confidence", "rgb", "frames")
_BY_ID = 'Give the maps by id: {"SCENE": [...]}.'
METRES_IN = {"m": 1, "meters": 1, "metres": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_FAINT = 0.15  # An object with a lower score is left out.
_PADDING = 0.03  # Metres.
_SAME_BOX, _SAME_BOX_OF_ANY_NAME = 0.4, 0.7  # The IoU above which a box repeats a surer one.
_INSIDE = 0.85  # The share of a box within a surer one of its kind that makes it a part of that.
_OVERSIZE = 1.5  # The median object may be this many times as tall as any of its kind. In feet it would be twice.
_LOW = 0.5  # Metres. Anything may be this tall.
_TALLEST_ROOM = 3.2  # Metres. Objects that spread further in z, and stand level along y, are in a y-up world.


class NoMapError(SpatioRouteError):
    pass


class SuppliedMaps:
    def __init__(self, file: Path) -> None:
        self.file, self._maps = file, read_maps(file)
        self.scenes = list(self._maps) if isinstance(self._maps, dict) else []
        self._owner: dict[str, str] = {}  # The first scene that a map with no id was asked about.

    def of(self, name: str) -> ObjectMap:
        if isinstance(self._maps, ObjectMap):
            if os.path.realpath(owner := self._owner.setdefault("name", name)) != os.path.realpath(name):
                raise NoMapError(f"{self.file} is the map of {owner!r}, so it cannot be of {name!r} too. {_BY_ID}")
            return self._maps
        if found := next(filter(None, map(self._maps.get, (name, Path(name).name, Path(name).stem))), None):
            return found
        known = ", ".join(self.scenes[:5]) + (f" and {len(self.scenes) - 5} more" if len(self.scenes) > 5 else "")
        raise NoMapError(f"{self.file} has no map of {name!r}. It has: {known or 'none'}.")

    def require_ids(self) -> None:
        """Where several scenes may be asked about, one scene's map must not answer for them all."""
        if isinstance(self._maps, ObjectMap):
            raise SpatioRouteError(f"{self.file} does not say which scene it maps. {_BY_ID}")

    def stands_in_for(self, name: str) -> bool:
        """Whether a map is all there is of this scene. A mistyped path is not such a scene."""
        if isinstance(self._maps, ObjectMap):
            return name.replace("-", "_").isidentifier() and self.of(name) is not None
        return name in self._maps


def read_maps(path: Path) -> ObjectMap | dict[str, ObjectMap]:
    """One scene's map is a list of objects, alone or under "objects". An object of maps holds many, by scene id."""
    given = _lowered(read_json(path), only="objects")
    if is_roomplan(given):
        try:
            return ObjectMap(objects_in(given), path.name)
        except (KeyError, TypeError, ValueError, StopIteration) as error:
            raise SpatioRouteError(f"{path} is a RoomPlan file that cannot be read: {error!r}.") from error
    if isinstance(given, dict) and "objects" not in given:
        return {scene: _parse(rows, path, f"{path}, {scene}") for scene, rows in given.items()}
    object_map = _parse(given, path, str(path))
    scene = given.get("scene", given.get("scene_id")) if isinstance(given, dict) else None
    return {scene: object_map} if isinstance(scene, str) else object_map


def _parse(given: Any, path: Path, where: str) -> ObjectMap:
    wrapper = _lowered(given) if isinstance(given, dict) else {"objects": given}
    rows, unit = wrapper.get("objects"), str(wrapper.get("units", wrapper.get("unit", "m"))).strip().lower()
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise SpatioRouteError(f'{where}: a map is a list of {{"name", "min", "max"}} objects.')
    if len(rows) > MAX_OBJECTS:
        raise SpatioRouteError(f"{where}: a map may hold at most {MAX_OBJECTS:,} objects.")
    if unit not in METRES_IN:
        raise SpatioRouteError(f"{where}: the units must be one of {', '.join(METRES_IN)}.")
    objects = []
    for number, row in enumerate(rows, 1):
        try:
            found = Object.model_validate(_fields(_lowered(row)))
        except ValidationError as error:
            raise SpatioRouteError(f"{where}, object {number}: {explain(error)}.") from error
        corners = {end: tuple(METRES_IN[unit] * value for value in getattr(found, end)) for end in ("min", "max")}
        objects.append(found.model_copy(update=corners))
    object_map = ObjectMap(_cleaned(objects), path.name)
    if objects and (fault := _frame_fault(object_map)):
        raise SpatioRouteError(f"{where}: {fault}")
    return object_map


def _fields(row: dict[str, Any]) -> dict[str, Any]:
    """Other programs mean other things by `id` and `size`. Only `map` writes `partial`."""
    return row if "partial" in row else {key: row[key] for key in _FROM_ANYONE if key in row}


def _cleaned(objects: list[Object]) -> list[Object]:
    """A segmenter gives each object several times, with falling scores, and adds many faint guesses."""
    if all(found.frames or found.id for found in objects):  # `map` wrote it.
        return objects
    if len(scores := {found.confidence for found in objects}) < 2:
        return (
            [found.model_copy(update={"confidence": 1.0}) for found in objects]
            if max(scores, default=1) > 1
            else objects
        )
    scale = 100 if 1 < max(scores) <= 100 else max(*scores, 1)  # Some give percentages.
    boxes = padded_boxes(objects, _PADDING)
    names = [canonical(found.name) for found in objects]
    kept: list[int] = []
    for number in sorted(range(len(objects)), key=lambda number: -objects[number].confidence):
        if objects[number].confidence / scale < _FAINT:
            break
        akin = np.array([match(names[number], names[other]) != Match.NONE for other in kept], bool)
        same = overlap(boxes[number], boxes[kept]) > np.where(akin, _SAME_BOX, _SAME_BOX_OF_ANY_NAME)
        part = akin & (overlap(boxes[number], boxes[kept], of_first=True) > _INSIDE)
        if not (same | part).any():
            kept.append(number)
    return [objects[n].model_copy(update={"confidence": objects[n].confidence / scale}) for n in sorted(kept)]


def _frame_fault(object_map: ObjectMap) -> str | None:
    level = (object_map.low < np.percentile(object_map.low, 10, axis=0) + 0.1).mean(
        axis=0
    )  # The share that rest on one plane.
    span = object_map.high.max(axis=0) - object_map.low.min(axis=0)
    if (
        len(object_map.objects) >= 4
        and level[1] >= 0.5
        and level[1] > 1.5 * level[2]
        and span[2] > _TALLEST_ROOM > span[1]
    ):
        return "its objects stand level along y, so y seems to be up. A map must have z up."
    heights = (object_map.high - object_map.low)[:, 2]
    oversize = heights / np.nan_to_num(Priors(object_map.names).usual(100)[:, 2], nan=_TALLEST_ROOM).clip(min=_LOW)
    if np.median(oversize) > _OVERSIZE:
        worst = int(oversize.argmax())
        return (
            f"its {object_map.objects[worst].name} is {heights[worst]:g} m tall, so it cannot be in metres. "
            'If it is in centimetres, convert it, or write it as {"units": "cm", "objects": [...]}.'
        )
    return None


def _lowered(given: Any, only: str | None = None) -> Any:
    """With its keys in lower case; with `only`, just if that is one of them, since others are scene ids."""
    if not isinstance(given, dict):
        return given
    lowered = {key.strip().lower(): value for key, value in given.items()}
    return lowered if only is None or only in lowered else given
