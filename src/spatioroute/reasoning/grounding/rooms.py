"""Which part of the floor a room's name means, and which room a place is in."""

from typing import TYPE_CHECKING

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.mapping.names import ROOM_WORDS, ROOMS, canonical
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.selection import PLACE, Selection
from spatioroute.reasoning.queries import Node, op_of

if TYPE_CHECKING:
    from spatioroute.reasoning.grounding.grounder import Grounder

_CORNER = 2.0  # Metres from its signs, within which one is in the kitchen of a room that is more than a kitchen.


def is_room(object_map: ObjectMap, name: str) -> bool:
    """Return whether a name is that of a kind of room, or one that a user gave to a room."""
    return canonical(name) in {*ROOM_WORDS, *(canonical(given.name) for given in object_map.room_names)}


def list_signs(object_map: ObjectMap, name: str) -> list[int]:
    """Return the objects that show a room of this name. One that has no such signs is shown by all that it holds."""
    signs = sorted({index for sign in ROOMS.get(canonical(name), ()) for index in object_map.named(sign)})
    if not len(rooms := object_map.rooms):
        return signs
    inside = set(np.flatnonzero(rooms.holds[rooms.serving_as(name)].any(axis=0)).tolist())
    return sorted(inside.intersection(signs) or inside.intersection(object_map.things))


def locate(object_map: ObjectMap, where: Selection | Floats) -> Floats:
    """Return (things or places, rooms): 1 for each room that some objects, or some (n, 2) places, are in."""
    rooms = object_map.rooms
    if isinstance(where, Selection) and PLACE not in where.indices:
        return rooms.holds[:, where.indices].T * 1.0
    return (
        np.equal.outer(rooms.at(where.boxes.centres if isinstance(where, Selection) else where), range(len(rooms)))
        * 1.0
    )


def score_in_room(object_map: ObjectMap, name: str, where: Selection | Floats) -> Floats:
    """Return whether each thing or place lies in a room of this name, or in that part of a larger one."""
    rooms = object_map.rooms
    if whole := rooms.named(name):
        return np.asarray(locate(object_map, where)[:, whole].max(axis=1))
    if not (signs := list_signs(object_map, name)):
        raise Unmeasurable("not_found", "unseen", name=name)
    places = where.boxes.centres[:, :2] if isinstance(where, Selection) else where
    near = sigmoid((_CORNER - object_map.gaps(places, signs).min(axis=1)) / 0.4)
    return np.asarray(near * locate(object_map, where)[:, rooms.serving_as(name)].max(axis=1)) if len(rooms) else near


def has_several_rooms(object_map: ObjectMap) -> bool:
    return object_map.plan.has_floor and len(object_map.rooms) > 1


def locate_room(grounder: "Grounder", node: Node) -> Floats:
    """Return the (samples or 1, rooms) probability that the asker, or a thing, is in each room."""
    if op_of(node) == "me":
        if not (odds := locate(grounder.map, grounder.viewpoint.poses.positions)).any():
            raise Unmeasurable("no_position", "outside_rooms")
        return odds
    things = grounder.pick(node)
    return np.asarray(things.scores @ locate(grounder.map, things))


def score_same_room(grounder: "Grounder", node: Node, things: Selection) -> Floats:
    """Return (samples or 1, things) scores. To someone whose place is not known, "this room" is the main one."""
    if op_of(node) != "me" and not grounder.map.plan.has_floor:
        raise Unmeasurable("no_map", "no_floor")
    if not has_several_rooms(grounder.map):
        return np.ones((1, len(things.indices)))
    main = op_of(node) == "me" and means_main_room(grounder)
    odds = np.eye(1, len(grounder.map.rooms)) if main else locate_room(grounder, node)
    return np.minimum(odds @ locate(grounder.map, things).T, 1)


def means_main_room(grounder: "Grounder") -> bool:
    """Return whether "this room" can only be the largest: the asker is not placed, and it dwarfs the others."""
    areas = [room.area for room in grounder.map.rooms]
    placed = grounder.viewpoint.placed is not None and not grounder.viewpoint.imagined
    return not placed and areas[0] > 3 * sum(areas[1:])
