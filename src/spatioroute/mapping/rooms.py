"""The rooms of a map, each named by what it holds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from spatioroute.geometry import Floats
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping.floor.boxed import is_doorway
from spatioroute.mapping.floor.plan import Cell, FloorPlan
from spatioroute.mapping.floor.splitting import split_floor
from spatioroute.mapping.names import ROOMS, Match, canonical, match, unnumbered

if TYPE_CHECKING:
    from spatioroute.mapping.object_map import ObjectMap

NO_ROOM = -1
OPEN_PLAN = "open-plan room"
_REACH = 0.6  # Metres from a room's floor within which a point is in it, as a picture on its wall is.
_THRESHOLD = 0.3  # Metres from a door, within which a room has it.
_LESSER_SIGN = 0.6  # What a sign of a kind of room counts for, beside the first that names.toml lists.
_SERVES, _CLEARLY = 0.5, 1.3  # The signs from which a room serves as a kind, and from which it clearly does.
_HALLWAY = 2.0, 2.5  # A room with no signs is a hallway if it is at most so wide, and so many times as long.
_ENCLOSED = 0.6  # The share of a room's edge that must be walls or furniture, for all of it to count as seen.


@dataclass(frozen=True, eq=False)
class Room:
    id: str  # Such as "bedroom 2". On the next storey up, numbers start at 101.
    name: str
    kinds: tuple[str, ...]  # All that it serves as. An open-plan room has several.
    storey: int
    centre: tuple[float, float]  # The point that is farthest from its walls.
    area: float  # Square metres.
    sides: tuple[float, float]  # Its length and width.
    coverage: float  # The share of its edge that was seen to be walls, furniture or a way into another room.
    edge: Floats  # The (n, 2) middles of the cells along its edge,
    step: float  # and the metres between them.

    @property
    def enclosed(self) -> bool:
        return self.coverage > _ENCLOSED

    @property
    def named(self) -> bool:
        """Whether its name tells what it is for."""
        return self.name not in ("room", OPEN_PLAN)

    @property
    def outline(self) -> list[list[float]]:
        band = shapely.union_all(shapely.buffer(shapely.points(self.edge), 0.75 * self.step, cap_style="square"))
        outer = shapely.Polygon(shapely.get_exterior_ring(max(shapely.get_parts(band), key=shapely.area)))
        return list(shapely.get_coordinates(outer.simplify(2 * self.step))[:-1].round(2).tolist())

    def to_record(self) -> dict[str, Any]:
        stated = {key: getattr(self, key) for key in ("id", "name", "kinds", "storey", "centre", "outline")}
        return stated | {"area": round(self.area, 1), "partial": not self.enclosed}


@dataclass(frozen=True, eq=False)
class Rooms(Sequence[Room]):
    """The rooms of a map, largest first on each storey. `cells` and `at` are of the lowest storey."""

    rooms: Sequence[Room]
    holds: NDArray[np.bool_]  # (rooms, objects). A door is in the rooms on both of its sides.
    plan: FloorPlan
    cells: NDArray[np.intp]  # The index of each floor cell's room, or `NO_ROOM`.
    reached: NDArray[np.intp]  # The same, where each room also takes in its walls.

    def __len__(self) -> int:
        return len(self.rooms)

    def __getitem__(self, index: Any) -> Any:
        return self.rooms[index]

    def at(self, points: Floats) -> NDArray[np.intp]:
        """Return the index of the room that each (..., 2 or 3) point lies in, or `NO_ROOM`."""
        return np.asarray(self.reached[self.plan.index(points)])

    def around(self, index: int) -> Room | None:
        """Return the room that an object is in."""
        return self.rooms[int(self.holds[:, index].argmax())] if self.holds[:, index].any() else None

    def named(self, name: str) -> list[int]:
        """Return the rooms with this id or name. "Bedroom" takes in a master bedroom, and "room" them all."""
        exact = [index for index, room in enumerate(self) if room.id.lower() == name.strip().lower()]
        if exact or unnumbered(name) != name.strip():
            return exact
        asked = canonical(name)
        return [
            n for n, room in enumerate(self) if asked == "room" or match(asked, canonical(room.name)) >= Match.NARROWER
        ]

    def serving_as(self, name: str) -> list[int]:
        """Return the rooms of this name, or else those of which a part is such a room."""
        plain = unnumbered(name) == name.strip()
        return self.named(name) or [n for n, room in enumerate(self) if plain and canonical(name) in room.kinds]


def find_rooms(object_map: "ObjectMap") -> Rooms:
    if len(object_map.storeys) < 2:
        return _find_on_one_storey(object_map)
    parts, storeys = [own.rooms for own in object_map.storey_maps], np.array([o.storey for o in object_map.objects])
    holds = [np.zeros((len(part), len(storeys)), bool) for part in parts]
    for storey, part in enumerate(parts):
        holds[storey][:, storeys == storey] = part.holds
    return replace(parts[0], rooms=[room for part in parts for room in part], holds=np.vstack(holds))


def _find_on_one_storey(object_map: "ObjectMap") -> Rooms:
    plan, doors = object_map.plan, [index for index, name in enumerate(object_map.names) if is_doorway(name)]
    cells, reached = _label_cells(object_map, doors)
    holds = np.equal.outer(range(cells.max() + 1), reached[plan.index(object_map.centres)])
    for index in doors:
        holds[:, index] |= np.isin(
            range(len(holds)), cells[plan.covered(object_map.objects[index].outline, _THRESHOLD)]
        )
    given = {int(reached[plan.index(np.array([own.x, own.y]))]): own.name for own in object_map.room_names}
    storey = object_map.objects[0].storey if object_map.objects else 0
    signs = {kind: [object_map.named(sign) for sign in own] for kind, own in ROOMS.items()}
    rooms, numbers = [], Counter[str]()
    for index, window in enumerate(ndimage.find_objects(cells + 1)):
        measures, chances = (
            _measure_floor(plan, cells, index, window, object_map.scanned),
            object_map.chances * holds[index],
        )
        found = {kind: [chances[indices].max(initial=0) for indices in own] for kind, own in signs.items()}
        scores = {kind: float(own[0] + _LESSER_SIGN * sum(own[1:])) for kind, own in found.items()}
        name = _choose_name(scores, measures["sides"])
        kinds = tuple(kind for kind in sorted(scores, key=lambda kind: -scores[kind]) if scores[kind] >= _SERVES)
        numbers[name] += 1
        rooms.append(Room(f"{name} {100 * storey + numbers[name]}", name, kinds, storey, **measures))
    for index, name in given.items():  # Every room has been numbered, so that a new name changes no other's id.
        if index != NO_ROOM:
            numbers[name] += 1
            rooms[index] = replace(rooms[index], id=f"{name} {100 * storey + numbers[name]}", name=name, kinds=(name,))
    return Rooms(rooms, holds, plan, cells, reached)


def _label_cells(object_map: "ObjectMap", doors: list[int]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the `cells` and `reached` of `Rooms`."""
    plan = object_map.plan
    doorways = np.zeros(plan.cells.shape, bool)
    for index in () if object_map.scanned else doors:  # In a scan, a door is where its leaf has swung to.
        doorways |= plan.covered(object_map.objects[index].outline)
    labels = split_floor(plan, doorways) if plan.has_floor else np.zeros(plan.cells.shape, np.int32)
    gaps, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    reached, sizes = np.where(gaps * plan.step < _REACH, labels[tuple(nearest)], 0), np.bincount(labels.ravel())
    # A floor's box reaches past walls that stand at an angle, and a scan sees past a door. Neither makes a room.
    held = np.bincount(reached[plan.index(object_map.centres[object_map.things])], minlength=len(sizes))
    used = {*np.flatnonzero(held > object_map.scanned), *labels[ndimage.binary_dilation(doorways)]} - {0}
    order = [label for label in np.argsort(-sizes, kind="stable") if label]

    def is_room(label: int) -> bool:
        return label in used or label == order[0] or len(used & {*labels[ndimage.binary_dilation(labels == label)]}) > 1

    index_of, order = np.full(len(sizes), NO_ROOM), list(filter(is_room, order))
    index_of[order] = np.arange(len(order))
    reached[[0, -1]] = reached[:, [0, -1]] = 0  # A point beyond the plan gets a cell of its border.
    return index_of[labels], index_of[reached]


def _choose_name(scores: dict[str, float], sides: tuple[float, float]) -> str:
    if sum(score >= _CLEARLY for score in scores.values()) > 1:
        return OPEN_PLAN
    if scores[best := max(scores, key=scores.__getitem__)] >= _SERVES:
        return best
    return "hallway" if sides[1] < _HALLWAY[0] and sides[0] > _HALLWAY[1] * sides[1] else "room"


def _measure_floor(
    plan: FloorPlan, cells: NDArray[np.intp], index: int, window: tuple[slice, ...], scanned: bool
) -> dict[str, Any]:
    """Return the fields of a `Room` that follow from its cells."""
    window = tuple(slice(max(own.start - 4, 0), own.stop + 4) for own in window)
    inside, centres, kinds = cells[window] == index, plan.centres[window], plan.cells[window]
    edge = inside & ~ndimage.binary_erosion(inside)
    # A side room may have been seen only from its door, and then its edge is the shadow of the door's frame.
    bounded = (kinds >= (Cell.WALL if index else Cell.OBSTACLE)) | ((cells[window] != NO_ROOM) & ~inside)
    in_walls = ndimage.binary_dilation(inside, iterations=1 if scanned else 2) & (kinds != Cell.UNSEEN)
    points = centres[inside | in_walls]  # A wall's cells reach a little way into the room.
    sides = FittedBox.around(np.insert(points[:: len(points) // 4000 + 1], 2, 0, axis=1), strays=0.001).sides[:2]
    x, y = centres[np.unravel_index(ndimage.distance_transform_edt(inside).argmax(), inside.shape)].round(2).tolist()
    return {
        "centre": (x, y),
        "area": len(points) * plan.step**2,
        "sides": (float(sides.max() + plan.step), float(sides.min() + plan.step)),
        "coverage": float(ndimage.binary_dilation(bounded, iterations=3)[edge].mean()),
        "edge": centres[edge],
        "step": plan.step,
    }
