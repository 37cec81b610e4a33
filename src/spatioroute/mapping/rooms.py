"""The rooms of one storey, each named by what it holds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from spatioroute.geometry import Floats
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping.floor.boxed import is_doorway
from spatioroute.mapping.floor.plan import Cell, FloorPlan, Mask
from spatioroute.mapping.floor.splitting import split_floor
from spatioroute.mapping.names import ROOMS, canonical

if TYPE_CHECKING:
    from spatioroute.mapping.object_map import ObjectMap

NO_ROOM = -1
OPEN_PLAN = "open-plan room"
_REACH = 0.6  # Metres from a room's floor within which a point is in it, as a picture on its wall is.
_LESSER_SIGN = 0.6  # What a sign of a kind of room counts for, beside the first that names.toml lists.
_SERVES, _CLEARLY = 0.5, 1.3  # The signs from which a room serves as a kind, and from which it clearly does.
_HALLWAY = 2.0, 2.5  # A room with no signs is a hallway if it is at most so wide, and so many times as long.
_ENCLOSED = 0.6  # The share of a room's edge that must be walls or furniture, for all of it to count as seen.


@dataclass(frozen=True, eq=False)
class Room:
    id: str  # Such as "bedroom 2".
    name: str
    kinds: tuple[str, ...]  # All that it serves as. An open-plan room has several.
    centre: tuple[float, float]  # The point that is farthest from its walls.
    area: float  # Square metres.
    sides: tuple[float, float]  # Its length and width.
    coverage: float  # The share of its edge that was seen to be walls, furniture or a way into another room.
    outline: tuple[tuple[float, float], ...]

    @property
    def enclosed(self) -> bool:
        return self.coverage > _ENCLOSED

    @property
    def named(self) -> bool:
        """Whether its name tells what it is for."""
        return self.name not in ("room", OPEN_PLAN)

    def to_record(self) -> dict[str, Any]:
        sizes = {"area": round(self.area, 1), "partial": not self.enclosed}
        return {
            "id": self.id,
            "name": self.name,
            "kinds": self.kinds,
            "centre": self.centre,
            "outline": self.outline,
        } | sizes


class Rooms(Sequence[Room]):
    """The rooms of a map, largest first. `cells` has each floor cell's index among them, or `NO_ROOM`."""

    def __init__(self, object_map: "ObjectMap") -> None:
        self._plan = plan = object_map.plan
        doorways = np.zeros(plan.cells.shape, bool)
        for name, found in zip(object_map.names, object_map.objects, strict=True):
            if is_doorway(name) and not object_map.scanned:  # In a scan, a door is where its leaf has swung to.
                doorways |= plan.covered(found.outline)
        labels = split_floor(plan, doorways) if plan.has_floor else np.zeros(plan.cells.shape, np.int32)
        gaps, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
        reached = np.where(gaps * plan.step < _REACH, labels[tuple(nearest)], 0)
        sizes = np.bincount(labels.ravel())
        # A floor's box reaches past walls that stand at an angle, and a scan sees past a door. Neither makes a room.
        held = np.bincount(reached[plan.index(object_map.centres[object_map.things])], minlength=len(sizes))
        used = {*np.flatnonzero(held > object_map.scanned), *labels[ndimage.binary_dilation(doorways)]}
        order = [label for label in np.argsort(-sizes, kind="stable") if label]
        order = [label for label in order if label in used or label == order[0]]
        index_of = np.full(len(sizes), NO_ROOM)
        index_of[order] = np.arange(len(order))
        self.cells, self._reached = index_of[labels], index_of[reached]
        self.of_objects = self.at(object_map.centres)
        self._rooms: list[Room] = []
        given = {int(self.at(np.array([own.x, own.y]))): own.name for own in object_map.room_names}
        numbers = Counter[str]()
        for index, window in enumerate(ndimage.find_objects(self.cells + 1)):
            measures = _measure_floor(plan, self.cells, index, window, 1 if object_map.scanned else 2)
            scores = {kind: self._score_signs(object_map, index, signs) for kind, signs in ROOMS.items()}
            name = given.get(index) or _choose_name(scores, measures["sides"])
            kinds = [kind for kind in sorted(scores, key=lambda kind: -scores[kind]) if scores[kind] >= _SERVES]
            numbers[name] += 1
            kinds = [name] if index in given else kinds
            self._rooms.append(Room(f"{name} {numbers[name]}", name, tuple(kinds), **measures))

    def __len__(self) -> int:
        return len(self._rooms)

    def __getitem__(self, index: Any) -> Any:
        return self._rooms[index]

    def at(self, points: Floats) -> NDArray[np.intp]:
        """Return the index of the room that each (..., 2 or 3) point lies in, or `NO_ROOM`."""
        return np.asarray(self._reached[self._plan.index(points)])

    def named(self, name: str) -> list[int]:
        """Return the rooms with this id or name. "Room" means them all."""
        exact = [index for index, room in enumerate(self) if room.id.lower() == name.strip().lower()]
        if exact or name.strip()[-1:].isdigit():
            return exact
        return [index for index, room in enumerate(self) if canonical(name) in ("room", canonical(room.name))]

    def serving_as(self, name: str) -> list[int]:
        """Return the rooms of this name, or else those of which a part is such a room."""
        return self.named(name) or [index for index, room in enumerate(self) if canonical(name) in room.kinds]

    def _score_signs(self, object_map: "ObjectMap", index: int, signs: list[str]) -> float:
        chances = object_map.chances * (self.of_objects == index)
        found = [chances[object_map.named(sign)].max(initial=0) for sign in signs]
        return float(found[0] + _LESSER_SIGN * sum(found[1:]))


def _choose_name(scores: dict[str, float], sides: tuple[float, float]) -> str:
    if sum(score >= _CLEARLY for score in scores.values()) > 1:
        return OPEN_PLAN
    if scores[best := max(scores, key=scores.__getitem__)] >= _SERVES:
        return best
    return "hallway" if sides[1] < _HALLWAY[0] and sides[0] > _HALLWAY[1] * sides[1] else "room"


def _measure_floor(
    plan: FloorPlan, cells: NDArray[np.intp], index: int, window: tuple[slice, ...], wall_cells: int
) -> dict[str, Any]:
    """Return the fields of a `Room` that follow from its cells. Its floor reaches `wall_cells` into its walls."""
    window = tuple(slice(max(own.start - 4, 0), own.stop + 4) for own in window)
    inside, centres = cells[window] == index, plan.centres[window]
    edge = inside & ~ndimage.binary_erosion(inside)
    # A side room may have been seen only from its door, and then its edge is the shadow of the door's frame.
    bounded = (plan.cells[window] >= (Cell.WALL if index else Cell.OBSTACLE)) | ((cells[window] != NO_ROOM) & ~inside)
    points = centres[ndimage.binary_dilation(inside, iterations=wall_cells)]
    sides = FittedBox.around(np.insert(points[:: len(points) // 4000 + 1], 2, 0, axis=1), strays=0.001).sides[:2]
    x, y = centres[np.unravel_index(ndimage.distance_transform_edt(inside).argmax(), inside.shape)].round(2).tolist()
    return {
        "centre": (x, y),
        "area": len(points) * plan.step**2,
        "sides": (float(sides.max() + plan.step), float(sides.min() + plan.step)),
        "coverage": float(ndimage.binary_dilation(bounded, iterations=3)[edge].mean()),
        "outline": _trace(edge, centres, plan.step),
    }


def _trace(edge: Mask, centres: Floats, step: float) -> tuple[tuple[float, float], ...]:
    """Return the corners of the polygon around some edge cells."""
    band = shapely.union_all(shapely.buffer(shapely.points(centres[edge]), 0.75 * step, cap_style="square"))
    outer = shapely.Polygon(shapely.get_exterior_ring(max(shapely.get_parts(band), key=shapely.area)))
    return tuple(map(tuple, shapely.get_coordinates(outer.simplify(2 * step))[:-1].round(2).tolist()))
