"""The object map."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from spatioroute.errors import SpatioRouteError
from spatioroute.mapping.names import canonical, kinds
from spatioroute.scenes.cameras import Floats

Pose = tuple[float, float, float]  # x and y in metres, and the heading in degrees anticlockwise from +x.

_STRAY = 10.0  # Metres beyond a map, past which a pose must be in another frame or unit.


class Object(BaseModel):
    """An axis-aligned box in metres, z up."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    name: str = Field(min_length=1, max_length=200)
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

    @cached_property
    def labels(self) -> list[str]:
        """A name of its own for each object, such as "chair 2" where there are several."""
        totals, seen = Counter(found.name for found in self.objects), Counter[str]()
        labels = []
        for found in self.objects:
            seen[found.name] += 1
            labels.append(f"{found.name} {seen[found.name]}" if totals[found.name] > 1 else found.name)
        return labels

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
        return float(self.gaps_between([first], [second])[0, 0])

    def gaps_between(self, first: Sequence[int], second: Sequence[int]) -> Floats:
        """(first, second): between the nearest points of their boxes."""
        apart = np.maximum(self.low[first, None] - self.high[second], self.low[second] - self.high[first, None])
        return np.asarray(np.linalg.norm(np.maximum(apart, 0), axis=2))

    def require_near(self, x: float, y: float) -> None:
        if self.objects and (gap := self.gaps(np.array([[x, y]]), range(len(self.objects))).min()) > _STRAY:
            (left, bottom, _), (right, top, _) = self.low.min(axis=0), self.high.max(axis=0)
            raise SpatioRouteError(
                f"The pose ({x:g}, {y:g}) is {gap:,.0f} m from the nearest object. Give metres, in the frame of the "
                f"map, which runs from ({left:.1f}, {bottom:.1f}) to ({right:.1f}, {top:.1f})."
            )
