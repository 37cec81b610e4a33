"""The object map."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import gaps, padded
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.floor.boxed import boxed_plan
from spatioroute.mapping.floor.plan import Cell, FloorPlan
from spatioroute.mapping.names import STRUCTURE, Match, canonical, match

_IN_WALL = 0.2  # Metres from a flat object, within which a wall is its own.
_TALL = 1.3  # Metres.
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
    id: str | None = None  # Such as "chair 2". The mapper gives it.
    nicknames: tuple[str, ...] = ()
    size: tuple[float, float, float] | None = None  # What was seen of it, along its own axes,
    yaw: float = 0  # which are turned this many degrees anticlockwise from the map's.
    partial: bool = False  # Only a part of it was seen.
    estimated: bool = False  # The scale of its map is only an estimate.
    stretch: float = Field(1, gt=0)  # By which its map was rescaled, and so differs from the cameras of its frames.
    polygon: tuple[tuple[float, float], ...] = ()  # Of a floor that is no rectangle.
    # In a live scene:
    last_seen: float | None = None  # The time of the last frame that showed it.
    came_from: tuple[float, float] | None = None  # Where it stood before it was moved.
    new: bool = False  # Its place was seen empty before.

    @property
    def chance(self) -> float:
        """That it is really there."""
        if self.size:  # The mapper's confidence is calibrated.
            return self.confidence
        # The scores that 0.1.0 wrote run low. A 3D segmenter's run high: of those at 0.7, about half are real.
        return float(np.interp(self.confidence, (0.2, 0.35, 0.5), (0.3, 0.8, 1))) if self.frames else self.confidence**2

    @property
    def sides(self) -> Floats:
        return np.array(self.size) if self.size else np.subtract(self.max, self.min)

    @property
    def centre(self) -> Floats:
        """Of its footprint."""
        return np.asarray(np.add(self.min, self.max)[:2] / 2)

    @property
    def outline(self) -> Floats:
        """(4, 2): the corners of its footprint, in turn."""
        cos, sin = np.cos(np.radians(self.yaw)), np.sin(np.radians(self.yaw))
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * self.sides[:2] / 2
        return np.asarray(corners @ [[cos, sin], [-sin, cos]] + self.centre)

    def scaled(self, factor: float, estimated: bool) -> "Object":
        lengths = {key: value for key in ("min", "max", "size") if (value := getattr(self, key))}
        changes = {key: tuple(round(factor * length, 3) for length in value) for key, value in lengths.items()}
        polygon = tuple((factor * x, factor * y) for x, y in self.polygon)
        others = {"polygon": polygon, "stretch": self.stretch * factor, "estimated": estimated}
        return self.model_copy(update=changes | others)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(low > high for low, high in zip(self.min, self.max, strict=True)):
            raise ValueError("min must not exceed max")
        return self


@dataclass(frozen=True)
class History:
    """What the map of a live scene knows beside its objects."""

    now: float  # The time of the newest frame.
    gone: Sequence[Object]
    ids: Collection[str]  # All that were ever given.
    here: Pose | None  # The newest camera, unless its pose is lost.


def padded_boxes(objects: Sequence[Object], margin: float) -> Floats:
    """(objects, 6). With a margin, flat ones have a volume to compare."""
    return padded(np.reshape([found.min + found.max for found in objects], (-1, 6)), margin)


def numbered(objects: Sequence[Object], taken: Iterable[str] = ()) -> list[Object]:
    """Gives each that has no id the next one of its name."""
    used, result = {*taken, *(found.id for found in objects)}, []
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    for found in objects:
        free = (own for number in numbers[found.name] if (own := f"{found.name} {number}") not in used)
        result.append(found if found.id else found.model_copy(update={"id": next(free)}))
    return result


class ObjectMap:
    """Without a `plan`, its own floors and walls make one."""

    def __init__(
        self,
        objects: Sequence[Object],
        origin: str,
        plan: Callable[[], FloorPlan] | None = None,
        notes: Sequence[str] = (),
        history: History | None = None,
    ) -> None:
        self._plan, self.notes, self.history = plan, notes, history
        self.retired = history.ids if history else ()  # No other object may take these ids.
        self.estimated = any(found.estimated for found in objects)
        self.objects, self.origin = tuple(objects), origin  # The origin is a detector or a file.
        self.low = np.array([found.min for found in objects]).reshape(-1, 3)
        self.high = np.array([found.max for found in objects]).reshape(-1, 3)
        self.centres = (self.low + self.high) / 2
        self.names = [canonical(found.name) for found in objects]
        self.chances = np.array([found.chance for found in objects])

    def with_objects(self, objects: Sequence[Object], obstacle: Object | None = None) -> "ObjectMap":
        """An `obstacle` is among them, and is one that the scan did not see."""
        plan = (lambda: self.plan.blocked(obstacle.outline)) if obstacle and self.scanned else self._plan
        return ObjectMap(objects, self.origin, plan, self.notes, self.history)

    def scaled(self, factor: float) -> "ObjectMap":
        """To a scale that is known."""
        objects = [found.scaled(factor, estimated=False) for found in self.objects]
        plan = (lambda: self.plan.scaled(factor)) if self.scanned else None
        return ObjectMap(objects, self.origin, plan, self.notes, self.history)

    @property
    def here(self) -> Pose | None:
        return self.history.here if self.history else None

    @property
    def scanned(self) -> bool:
        """Whether its plan comes from depth."""
        return self._plan is not None

    @cached_property
    def plan(self) -> FloorPlan:
        if self._plan:
            return self._plan()
        outlines = np.reshape([found.outline for found in self.objects], (-1, 4, 2))
        rises = np.column_stack([self.low[:, 2], self.high[:, 2]]) - self.floor
        return boxed_plan(self.names, outlines, rises, [found.polygon for found in self.objects])

    @cached_property
    def things(self) -> list[int]:
        """The objects that are not walls, floors and the like."""
        return [number for number, name in enumerate(self.names) if name not in STRUCTURE]

    @cached_property
    def floor(self) -> float:
        return float(np.percentile(self.low[:, 2], 10)) if self.objects else 0

    @cached_property
    def ids(self) -> list[str]:
        return [str(found.id) for found in numbered(self.objects, self.retired)]

    @cached_property
    def labels(self) -> list[str]:
        """The ids, as they are shown: the only sofa is "sofa", and not "sofa 1"."""
        totals = Counter(found.name for found in self.objects)
        return [
            found.name if totals[found.name] == 1 and own == f"{found.name} 1" else own
            for found, own in zip(self.objects, self.ids, strict=True)
        ]

    def labelled(self, text: str) -> list[int]:
        """The object with this id, label or nickname."""
        named = zip(self.ids, self.labels, self.objects, strict=True)
        asked = re.sub(r"^(?:the|my) ", "", text.strip().lower())
        return [
            n for n, (own, label, found) in enumerate(named) if asked in map(str.lower, (own, label, *found.nicknames))
        ]

    def levels(self, name: str) -> list[Match]:
        """How nearly each object goes by a name. A nickname leaves no doubt: no other door is the front door."""
        asked = canonical(name)
        if asked in self._nicknames:
            return [Match.SAME if n in self._nicknames[asked] else Match.NONE for n in range(len(self.objects))]
        return [match(asked, own) for own in self.names]

    @cached_property
    def _nicknames(self) -> dict[str, list[int]]:
        owners = defaultdict(list)
        for number, found in enumerate(self.objects):
            for nickname in found.nicknames:
                owners[canonical(nickname)].append(number)
        return dict(owners)

    def matching(self, name: str, least: Match = Match.ALIKE) -> list[int]:
        """The objects that a name may mean."""
        return [number for number, level in enumerate(self.levels(name)) if level >= least]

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

    def walled_off(self, positions: Floats, chosen: Sequence[int]) -> Floats:
        """(positions, objects): 1 where the line to an object's centre crosses a wall."""
        crossed = np.zeros((len(positions), len(chosen)))
        # Whoever stands at a door or a wardrobe is placed in it, and it is no wall to them.
        tall = [number for number in self.things if self.high[number, 2] - self.low[number, 2] > _TALL]
        stood_in = [
            number
            for number, inside in zip(tall, (self.gaps(positions, tall) == 0).mean(axis=0), strict=True)
            if inside > 0.5
        ]
        for column, number in enumerate(chosen):
            lines = self.plan.line(positions, self.centres[number, :2])
            which, along = np.nonzero(self.plan.at(lines) == Cell.WALL)
            # A door or a picture lies in its wall, not behind it. A toilet that stands against one is behind it.
            flat, walls = self.objects[number].sides[:2].min() < 2 * _IN_WALL, lines[which, along]
            between = self.gaps(walls, [number])[:, 0] > (_IN_WALL if flat else self.plan.step)
            between &= self.gaps(walls, stood_in).min(axis=1, initial=np.inf) > _IN_WALL
            crossed[which[between & (np.hypot(*(walls - positions[which]).T) > _IN_WALL / 2)], column] = 1
        return crossed

    def gap_between(self, first: int, second: int) -> float:
        return float(self.gaps_between([first], [second])[0, 0])

    def gaps_between(self, first: Sequence[int], second: Sequence[int]) -> Floats:
        """(first, second): between the nearest points of their boxes."""
        return gaps(*(np.hstack([self.low[chosen], self.high[chosen]]) for chosen in (first, second)))

    def require_near(self, x: float, y: float) -> None:
        if self.objects and (gap := self.gaps(np.array([[x, y]]), range(len(self.objects))).min()) > _STRAY:
            (left, bottom, _), (right, top, _) = self.low.min(axis=0), self.high.max(axis=0)
            raise SpatioRouteError(
                f"The pose ({x:g}, {y:g}) is {gap:,.0f} m from the nearest object. Give metres, in the frame of the "
                f"map, which runs from ({left:.1f}, {bottom:.1f}) to ({right:.1f}, {top:.1f})."
            )
