"""Which part of the floor a room's name means, and which room a place is in."""

from typing import TYPE_CHECKING

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.mapping.names import ROOM_WORDS, ROOMS, canonical
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.errors import Unmeasurable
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
    if not object_map.plan.has_floor or not len(rooms := object_map.rooms):
        return signs
    inside = set(np.flatnonzero(np.isin(rooms.of_objects, rooms.serving_as(name))).tolist())
    return sorted(inside.intersection(signs) or inside.intersection(object_map.things))


def score_in_room(object_map: ObjectMap, name: str, places: Floats) -> Floats:
    """Return whether each of some (..., 2) places lies in a room of this name, or in that part of a larger one."""
    rooms = object_map.rooms if object_map.plan.has_floor else None
    if rooms and (whole := rooms.named(name)):
        return np.isin(rooms.at(places), whole) * 1.0
    if not (signs := list_signs(object_map, name)):
        raise Unmeasurable("not_found", "unseen", name=name)
    near = sigmoid((_CORNER - object_map.gaps(places, signs).min(axis=1)) / 0.4)
    return np.asarray(near * np.isin(rooms.at(places), rooms.serving_as(name))) if rooms else near


def has_several_rooms(object_map: ObjectMap) -> bool:
    return object_map.plan.has_floor and len(object_map.rooms) > 1


def locate_room(grounder: "Grounder", node: Node) -> Floats:
    """Return the (samples or 1, rooms) probability that the asker, or a thing, is in each room."""
    rooms = grounder.map.rooms
    if op_of(node) == "me":
        return np.equal.outer(rooms.at(grounder.viewpoint.poses.positions), range(len(rooms))) * 1.0
    things = grounder.pick(node)
    return np.asarray(things.scores @ np.equal.outer(rooms.of_objects[things.indices], range(len(rooms))))


def score_same_room(grounder: "Grounder", node: Node, places: Floats) -> Floats:
    """Return (samples or 1, places) scores. To someone whose place is not known, "this room" is the main one."""
    if not has_several_rooms(grounder.map):
        return np.ones((1, len(places)))
    rooms = grounder.map.rooms
    odds = np.eye(1, len(rooms)) if op_of(node) == "me" and means_main_room(grounder) else locate_room(grounder, node)
    return np.asarray(odds @ np.equal.outer(range(len(rooms)), rooms.at(places)))


def means_main_room(grounder: "Grounder") -> bool:
    """Return whether "this room" can only be the largest: the asker is not placed, and it dwarfs the others."""
    areas = [room.area for room in grounder.map.rooms]
    placed = grounder.viewpoint.placed is not None and not grounder.viewpoint.imagined
    return not placed and areas[0] > 3 * sum(areas[1:])
