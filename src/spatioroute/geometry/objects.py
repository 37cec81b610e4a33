"""The object map, and its file."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.files import read_json
from spatioroute.geometry.names import canonical, kinds
from spatioroute.scenes.cameras import Floats

MAX_OBJECTS = 2000


class Object(BaseModel):
    """An axis-aligned box in metres, z up."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    name: str = Field(min_length=1)
    min: tuple[float, float, float]
    max: tuple[float, float, float]
    confidence: float = 1
    frames: tuple[int, ...] = ()  # The frames that saw it, best first.

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(low > high for low, high in zip(self.min, self.max, strict=True)):
            raise ValueError("min must not exceed max")
        return self


class ObjectMap:
    def __init__(self, objects: Sequence[Object], origin: str) -> None:
        self.objects, self.origin = tuple(objects), origin  # The origin is a detector or a file.
        self.low = np.array([found.min for found in objects]).reshape(-1, 3)
        self.high = np.array([found.max for found in objects]).reshape(-1, 3)
        self.centres = (self.low + self.high) / 2

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for number, found in enumerate(self.objects):
            for name in {canonical(found.name), *kinds(canonical(found.name))}:
                index.setdefault(name, []).append(number)
        return index

    def named(self, name: str) -> list[int]:
        """The objects that surely go by this name. "Chairs" takes in office chairs; "red chairs" takes no "chair"."""
        return self._by_name.get(canonical(name), [])

    def maybe_named(self, name: str) -> list[int]:
        """Those, or else the objects of its wider kind, one of which it may mean."""
        return next(filter(None, map(self.named, (name, *kinds(canonical(name))))), [])

    def offsets(self, positions: Floats, chosen: Sequence[int]) -> Floats:
        """(positions, objects, 2): from each position to each object's centre, on the floor."""
        return np.asarray(self.centres[chosen, :2] - positions[:, None])

    def gaps(self, positions: Floats, chosen: Sequence[int]) -> Floats:
        """(positions, objects): from each position to the nearest edge of each object's footprint."""
        outside = np.abs(self.offsets(positions, chosen)) - (self.high - self.low)[chosen, :2] / 2
        return np.asarray(np.hypot(np.maximum(outside[..., 0], 0), np.maximum(outside[..., 1], 0)))

    def gap_between(self, first: int, second: int) -> float:
        apart = np.maximum(self.low[first] - self.high[second], self.low[second] - self.high[first])
        return float(np.linalg.norm(np.maximum(apart, 0)))


def read_maps(path: Path) -> ObjectMap | dict[str, ObjectMap]:
    """A list of objects is one scene's map; an object of such lists holds many, by scene id."""
    given = read_json(path)
    if isinstance(given, dict):
        return {scene: _parse(rows, path, f"{path}, {scene}") for scene, rows in given.items()}
    return _parse(given, path, str(path))


def _parse(rows: Any, path: Path, where: str) -> ObjectMap:
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise SpatioRouteError(f'{where}: a map is a list of {{"name", "min", "max"}} objects.')
    if len(rows) > MAX_OBJECTS:
        raise SpatioRouteError(f"{where}: a map may hold at most {MAX_OBJECTS:,} objects.")
    objects = []
    for number, row in enumerate(rows, 1):
        try:
            objects.append(Object.model_validate({key.strip().lower(): value for key, value in row.items()}))
        except ValidationError as error:
            raise SpatioRouteError(f"{where}, object {number}: {explain(error)}.") from error
    return ObjectMap(objects, path.name)
