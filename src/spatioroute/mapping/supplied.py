"""Maps that a user supplies in a file."""

import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.files import read_json
from spatioroute.geometry.boxes import Box, Boxes, Triple
from spatioroute.mapping.names import Match, canonical, match
from spatioroute.mapping.object_map import ObjectMap, Storey
from spatioroute.mapping.objects import Object
from spatioroute.mapping.priors import Priors
from spatioroute.mapping.roomplan import is_roomplan, objects_in

MAX_OBJECTS = 2000

_FROM_ANYONE = ("name", "min", "max", "confidence", "rgb", "frames", "storey")
_DEGREES_IN = {"degrees": 1.0, "radians": 180 / np.pi}
_LOWEST_STOREY = 1.8  # Metres. Floors that are nearer than this are levels of one storey.
_SLABS = {"floor": 0.5, "ceiling": -0.5}  # Metres from each toward the storey that it belongs to.
_BY_ID = 'Give the maps by id: {"SCENE": [...]}.'
METRES_IN = {"m": 1, "meters": 1, "metres": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_FAINT = 0.15  # An object with a lower score is left out.
_RAW = 3  # The boxes that must have been dropped, for a list to count as raw output.
# A score, and the share of such boxes that are real. These are of Mask3D, on the rooms that may be tuned on.
_SEGMENTER_SCORES = (0, 0.65, 0.85, 0.92, 0.97, 1), (0.05, 0.22, 0.42, 0.65, 0.9, 0.97)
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
            return _with_storeys(objects_in(given), path.name)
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
    rows = [_lowered(row) for row in rows]
    degrees = _degrees_per_unit(rows, wrapper.get("angles"), where)
    objects = []
    for number, row in enumerate(rows, 1):
        try:
            found = _read_object(row, degrees)
        except ValidationError as error:
            raise SpatioRouteError(f"{where}, object {number}: {explain(error)}.") from error
        objects.append(found.scaled(METRES_IN[unit], found.estimated).model_copy(update={"stretch": found.stretch}))
    object_map = _with_storeys(_cleaned(objects), path.name)
    if objects and (fault := _frame_fault(object_map.storey_maps[0])):
        raise SpatioRouteError(f"{where}: {fault}")
    return object_map


class _TurnedBox(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    centre: Triple = Field(validation_alias=AliasChoices("centre", "center"))
    size: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]
    yaw: float = 0


def _read_object(row: dict[str, Any], degrees_per_unit: float) -> Object:
    """Return a row's object. Other programs mean other things by `id` and `size`, so most of their keys are ignored."""
    if "partial" in row:  # Only `map` writes this key.
        return Object.model_validate(row)
    fields = {key: row[key] for key in _FROM_ANYONE if key in row}
    if "min" in row and "max" in row:
        bounds = Object.model_validate(fields)
        if not (row.get("yaw") is not None and row.get("size")):
            return bounds
        row = row | {"centre": bounds.box.centre}
    elif not row.keys() & {"centre", "center"}:
        return Object.model_validate(fields)
    turned = _TurnedBox.model_validate(row)
    return Object(**fields, box=Box(turned.centre, turned.size, turned.yaw * degrees_per_unit))


def _degrees_per_unit(rows: list[dict[str, Any]], stated: Any, where: str) -> float:
    """Return the degrees in one unit of the rows' yaws. Small yaws could be radians, so their unit must be stated."""
    if stated is not None:
        if str(stated).lower() not in _DEGREES_IN:
            raise SpatioRouteError(f'{where}: "angles" must be "degrees" or "radians".')
        return _DEGREES_IN[str(stated).lower()]
    turned = [row for row in rows if isinstance(row.get("yaw"), int | float) and row["yaw"] and "partial" not in row]
    if not turned or any(abs(row["yaw"]) > 2 * np.pi for row in turned):
        return 1
    fitting = [factor for factor in _DEGREES_IN.values() if all(_fills_bounds(row, factor) for row in turned)]
    if len(fitting) != 1:
        raise SpatioRouteError(
            f'{where}: its yaws could be degrees or radians. Write it as {{"angles": "radians", "objects": [...]}}, '
            'or with "degrees".'
        )
    return fitting[0]


def _fills_bounds(row: dict[str, Any], degrees_per_unit: float) -> bool:
    """Return whether a row's turned box has the `min` and `max` that the row states, if it states any."""
    try:
        bounds = _read_object(row, degrees_per_unit).box.bounds
        return bool(np.allclose(bounds, np.array([row["min"], row["max"]], float), atol=0.01))
    except (KeyError, ValidationError):
        return True


def _with_storeys(objects: list[Object], origin: str) -> ObjectMap:
    """Return the map with its storeys: those that the objects state, or else one for each level of its floors."""
    floors = sorted(found.max[2] for found in objects if canonical(found.name) == "floor")
    levels = [floor for below, floor in pairwise([-np.inf, *floors]) if floor - below > _LOWEST_STOREY]
    if len(stated := sorted({found.storey for found in objects})) > 1:
        indices = [stated.index(found.storey) for found in objects]
    else:  # A ceiling belongs to the storey below the floor that it touches.
        heights = [found.box.centre[2] + _SLABS.get(canonical(found.name), 0) for found in objects]
        indices = np.searchsorted(levels[1:], heights).tolist()
    objects = [found.model_copy(update={"storey": index}) for found, index in zip(objects, indices, strict=True)]
    maps = [ObjectMap([found for found in objects if found.storey == index], origin) for index in sorted(set(indices))]
    return maps[0] if len(maps) == 1 else ObjectMap(objects, origin, storeys=[Storey(own.floor) for own in maps])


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
    boxes = Boxes.of([found.box for found in objects]).padded(_PADDING)
    iou, inside = boxes.overlaps(boxes)
    names = [canonical(found.name) for found in objects]
    kept: list[int] = []
    for number in sorted(range(len(objects)), key=lambda number: -objects[number].confidence):
        if objects[number].confidence / scale < _FAINT:
            break
        akin = np.array([match(names[number], names[other]) != Match.NONE for other in kept], bool)
        same = iou[number, kept] > np.where(akin, _SAME_BOX, _SAME_BOX_OF_ANY_NAME)
        part = akin & (inside[number, kept] > _INSIDE)
        if not (same | part).any():
            kept.append(number)
    confidences = np.array([objects[index].confidence / scale for index in sorted(kept)])
    # A list with guesses and repeats in it is a segmenter's raw output, whose scores run high.
    probabilities = (
        np.interp(confidences, *_SEGMENTER_SCORES).tolist() if len(objects) - len(kept) >= _RAW else [None] * len(kept)
    )
    return [
        objects[index].model_copy(update={"confidence": confidence, "probability": probability})
        for index, confidence, probability in zip(sorted(kept), confidences.tolist(), probabilities, strict=True)
    ]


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
