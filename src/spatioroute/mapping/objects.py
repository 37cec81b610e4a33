"""The object map."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from spatioroute.errors import SpatioRouteError
from spatioroute.mapping.names import STRUCTURE, Match, canonical, match
from spatioroute.scenes.cameras import Floats

Pose = tuple[float, float, float]  # x and y in metres, and the heading in degrees anticlockwise from +x.

_THIN_WALL = 0.5  # Metres.
_STRAY = 10.0  # Metres beyond a map, past which a pose must be in another frame or unit.


class Object(BaseModel):
    """An axis-aligned box in metres, z up."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    name: str = Field(min_length=1, max_length=200)
    min: tuple[float, float, float]
    max: tuple[float, float, float]
    confidence: float = 1
    rgb: tuple[float, float, float] | None = None  # Its mean colour, from 0 to 255.
    frames: tuple[int, ...] = ()  # The frames that saw it, best first.

    @property
    def chance(self) -> float:
        """That it is really there."""
        # Our own scores run low. A 3D segmenter's run high: of those at 0.7, about half are real.
        return float(np.interp(self.confidence, (0.2, 0.35, 0.5), (0.3, 0.8, 1))) if self.frames else self.confidence**2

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
        self.names = [canonical(found.name) for found in objects]
        self.chances = np.array([found.chance for found in objects])

    @cached_property
    def things(self) -> list[int]:
        """The objects that are not walls, floors and the like."""
        return [number for number, name in enumerate(self.names) if name not in STRUCTURE]

    @cached_property
    def floor(self) -> float:
        return float(np.percentile(self.low[:, 2], 10))

    @cached_property
    def labels(self) -> list[str]:
        """A name of its own for each object, such as "chair 2" where there are several."""
        totals, seen = Counter(found.name for found in self.objects), Counter[str]()
        labels = []
        for found in self.objects:
            seen[found.name] += 1
            labels.append(f"{found.name} {seen[found.name]}" if totals[found.name] > 1 else found.name)
        return labels

    def matching(self, name: str, least: Match = Match.ALIKE) -> list[int]:
        """The objects that a name may mean."""
        asked = canonical(name)
        return [number for number, own in enumerate(self.names) if match(asked, own) >= least]

    def named(self, name: str) -> list[int]:
        """Those that surely go by it. "Chairs" takes in office chairs, but "office chairs" takes no "chair"."""
        return self.matching(name, Match.NARROWER)

    def best_matching(self, name: str) -> list[int]:
        return self.named(name) or self.matching(name, Match.WIDER) or self.matching(name)

    def offsets(self, positions: Floats, chosen: Sequence[int]) -> Floats:
        """(positions, objects, 2): from each position to each object's centre, on the floor."""
        return np.asarray(self.centres[chosen, :2] - positions[:, None])

    def gaps(self, positions: Floats, chosen: Sequence[int]) -> Floats:
        """(positions, objects): from each position to the nearest edge of each object's footprint."""
        outside = np.abs(self.offsets(positions, chosen)) - (self.high - self.low)[chosen, :2] / 2
        return np.asarray(np.hypot(np.maximum(outside[..., 0], 0), np.maximum(outside[..., 1], 0)))

    @cached_property
    def thin_walls(self) -> list[int]:
        """The box of a wall that runs at an angle, or round a corner, takes in open floor, and tells nothing."""
        sides = (self.high - self.low)[:, :2]
        return [
            n for n, name in enumerate(self.names) if name == "wall" and sides[n].min() < _THIN_WALL < sides[n].max()
        ]

    def walled_off(self, positions: Floats, chosen: Sequence[int]) -> Floats:
        """(positions, objects): 1 where the line to an object's centre crosses a wall."""
        crossed = np.zeros((len(positions), len(chosen)), bool)
        for wall in self.thin_walls:
            across = int((self.high - self.low)[wall, :2].argmin())
            along, plane = 1 - across, self.centres[wall, across]
            start, end = positions[:, None, across] - plane, self.centres[chosen, across] - plane
            # A door or a picture lies in its wall, not behind it.
            opposite = (start * end < 0) & (np.abs(end) > _THIN_WALL / 2) & (np.abs(start) > 0.1)
            share = start / np.where(opposite, start - end, 1)
            meets = positions[:, None, along] + share * (self.centres[chosen, along] - positions[:, None, along])
            crossed |= opposite & (meets > self.low[wall, along]) & (meets < self.high[wall, along])
        return crossed.astype(float)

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
