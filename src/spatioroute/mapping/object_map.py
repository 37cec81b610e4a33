"""The object map."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Boxes
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.floor.boxed import boxed_plan
from spatioroute.mapping.floor.plan import Cell, FloorPlan
from spatioroute.mapping.names import STRUCTURE, Match, canonical, match
from spatioroute.mapping.objects import Object, numbered
from spatioroute.mapping.supports import Support, find_support

if TYPE_CHECKING:
    from spatioroute.mapping.rooms import Rooms

SURE = 0.8  # The confidence from which an object is not doubtful.
_IN_WALL = 0.2  # Metres from a flat object, within which a wall is its own.
_UNDERFOOT = 0.3  # Metres below a floor at which a height still counts as on it.
_TALL = 1.3  # Metres.
_STRAY = 10.0  # Metres beyond a map, past which a pose must be in another frame or unit.


@dataclass(frozen=True)
class History:
    """What the map of a live scene knows beside its objects."""

    now: float  # The time of the newest frame.
    gone: Sequence[Object]
    ids: Collection[str]  # All that were ever given.
    here: Pose | None  # The newest camera, unless its pose is lost.


@dataclass(frozen=True)
class Storey:
    """One level of a building. Without a `plan`, the floors and walls among its objects make one."""

    floor_height: float
    plan: Callable[[], FloorPlan] | None = None


@dataclass(frozen=True)
class Survey:
    """How well a scene was searched, from which follows what its map may have missed."""

    sought: frozenset[str]  # The names that were looked for.
    clarity: float  # The share of the objects that are sure. Where it is low, the room is cluttered or badly seen.
    placed: float  # The share of the walk that is on the map.

    @classmethod
    def of(cls, objects: Sequence[Object], sought: Collection[str], placed: float = 1) -> "Survey":
        sure = [found.chance >= SURE for found in objects if not found.requested]
        return cls(frozenset(sought), float(np.mean(sure or [False])), placed)


class RoomName(NamedTuple):
    """A user's name for the room that holds a point."""

    name: str
    x: float
    y: float
    storey: int = 0


class ObjectMap:
    """The objects of a scene, and its floor plan.

    Args:
        objects: The objects, which are referred to by their index.
        origin: The name of the detector or the file that they come from.
        plan: Builds the floor plan of a scan with one storey. Without it, the map's floors and walls make one.
        notes: What every answer from this map should mention.
        history: What a live scene knows of its past.
        storeys: The levels of a scan with several, lowest first. `Object.storey` is an index into them.
        survey: How a detector searched the scene, if one made the map.
        room_names: The names that a user gave to rooms.
    """

    def __init__(
        self,
        objects: Sequence[Object],
        origin: str,
        plan: Callable[[], FloorPlan] | None = None,
        notes: Sequence[str] = (),
        history: History | None = None,
        storeys: Sequence[Storey] = (),
        survey: Survey | None = None,
        room_names: Sequence[RoomName] = (),
    ) -> None:
        self.objects, self.origin, self.notes, self.history = tuple(objects), origin, notes, history
        self._plan, self.storeys = plan or (storeys[0].plan if storeys else None), tuple(storeys)
        self.survey, self.room_names = survey, tuple(room_names)
        self.retired = history.ids if history else ()  # No other object may take these ids.
        self.estimated = any(found.estimated for found in objects)
        self.boxes = Boxes.of([found.box for found in objects])
        self.centres = self.boxes.centres
        self.low, self.high = self.boxes.bounds()
        self.names = [canonical(found.name) for found in objects]
        self.chances = np.array([found.chance for found in objects])

    def with_objects(self, objects: Sequence[Object], obstacle: Object | None = None) -> "ObjectMap":
        """Return this map with other objects. An `obstacle` is among them, and is one that the scan did not see."""
        plan, storeys = self._plan, list(self.storeys)
        if obstacle and storeys:
            own = storeys[obstacle.storey]
            plan, storeys[obstacle.storey] = None, replace(own, plan=_changed(own.plan, _blocker(obstacle)))
        elif obstacle:
            plan = _changed(plan, _blocker(obstacle))
        return self._with(objects=objects, plan=plan, storeys=storeys)

    def with_notes(self, *notes: str) -> "ObjectMap":
        return self._with(notes=(*self.notes, *notes))

    def with_room_name(self, given: RoomName) -> "ObjectMap":
        return self._with(room_names=(*self.room_names, given))

    def scaled(self, factor: float) -> "ObjectMap":
        """Return this map at a scale that is known, with all lengths multiplied by `factor`."""
        scale = methodcaller("scaled", factor)
        return self._with(
            objects=[found.scaled(factor, estimated=False) for found in self.objects],
            plan=_changed(self._plan, scale),
            storeys=[Storey(storey.floor_height * factor, _changed(storey.plan, scale)) for storey in self.storeys],
            room_names=[own._replace(x=own.x * factor, y=own.y * factor) for own in self.room_names],
        )

    def _with(self, **changes: Any) -> "ObjectMap":
        kept = ("objects", "origin", "notes", "history", "storeys", "survey", "room_names")
        arguments: dict[str, Any] = {key: getattr(self, key) for key in kept} | {"plan": self._plan}
        return ObjectMap(**arguments | changes)

    def storey_at(self, height: float | None) -> "ObjectMap":
        """Return the map of the storey that holds this height. A map with one storey, or no height, gives itself."""
        if height is None or len(self.storeys) < 2:
            return self
        floors = np.array([storey.floor_height for storey in self.storeys])
        return self.storey_maps[max(int((floors - _UNDERFOOT <= height).sum()) - 1, 0)]

    @cached_property
    def storey_maps(self) -> list["ObjectMap"]:
        """The map of each storey, lowest first. Objects keep the ids that they have on the whole map."""
        if len(self.storeys) < 2:
            return [self]
        objects, maps = numbered(self.objects, self.retired), []
        for index, storey in enumerate(self.storeys):
            note = f"The scene has {len(self.storeys)} storeys. This is about storey {index + 1}, counted upward."
            own = [found for found in objects if found.storey == index]
            names = [given for given in self.room_names if given.storey == index]
            maps.append(
                self._with(objects=own, plan=storey.plan, notes=[*self.notes, note], storeys=(), room_names=names)
            )
        return maps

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
        if len(self.storeys) > 1:
            return self.storey_maps[0].plan
        rises = np.column_stack([self.low[:, 2], self.high[:, 2]]) - self.floor
        return boxed_plan(self.names, self.boxes.outlines, rises, [found.polygon for found in self.objects])

    @cached_property
    def rooms(self) -> "Rooms":
        from spatioroute.mapping.rooms import find_rooms  # Other questions do not wait for SciPy to load.

        return find_rooms(self)

    def support_of(self, index: int) -> Support:
        """Return what an object rests on or hangs from."""
        storey = self.objects[index].storey
        own = self.storey_maps[storey] if len(self.storeys) > 1 else self
        others = [other for other in self.things if other != index and self.objects[other].storey == storey]
        around = own.plan.covered(self.objects[index].outline, _IN_WALL)
        return find_support(self.boxes, index, others, own.floor, bool((own.plan.cells[around] == Cell.WALL).any()))

    def to_record(self, index: int) -> dict[str, Any]:
        """Return an object as objects.json has it, with its room and its support."""
        support = None if self.names[index] in STRUCTURE else self.support_of(index)
        room = self.rooms.around(index)
        derived = {"room": room and room.id, "support": self.ids[support] if isinstance(support, int) else support}
        return self.objects[index].model_dump(mode="json") | derived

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
        return [
            max(match(asked, own), Match.WIDER if fit else Match.NONE)
            for own, fit in zip(self.names, self.fits(name), strict=True)
        ]

    def fits(self, name: str) -> Floats:
        """Return how well a name fits each object, from 0 to 1, by the object's own name or its other ones."""
        asked = canonical(name)
        return np.array([found.rate_name(asked) for found in self.objects])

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

    def offsets(self, positions: Floats, chosen: Sequence[int]) -> Floats:
        """(positions, objects, 2): from each position to each object's centre, on the floor."""
        return np.asarray(self.centres[chosen, :2] - positions[:, None])

    def gaps(self, positions: Floats, chosen: Sequence[int]) -> Floats:
        """(positions, objects): from each position to the nearest edge of each object's footprint."""
        return self.boxes[chosen].gaps_from(positions)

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
        return self.boxes[first].gaps(self.boxes[second])

    def require_near(self, x: float, y: float) -> None:
        if self.objects and (gap := self.gaps(np.array([[x, y]]), range(len(self.objects))).min()) > _STRAY:
            (left, bottom, _), (right, top, _) = self.low.min(axis=0), self.high.max(axis=0)
            raise SpatioRouteError(
                f"The pose ({x:g}, {y:g}) is {gap:,.0f} m from the nearest object. Give metres, in the frame of the "
                f"map, which runs from ({left:.1f}, {bottom:.1f}) to ({right:.1f}, {top:.1f})."
            )


def _blocker(obstacle: Object) -> Callable[[FloorPlan], FloorPlan]:
    return methodcaller("blocked", obstacle.outline)


def _changed(
    plan: Callable[[], FloorPlan] | None, change: Callable[[FloorPlan], FloorPlan]
) -> Callable[[], FloorPlan] | None:
    """Return a builder of the changed plan, so that a plan is still built only when a question needs it."""
    return plan and (lambda: change(plan()))
