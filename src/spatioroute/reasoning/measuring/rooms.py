"""Questions about the rooms themselves: their sizes, their number, and which one a thing is in."""

import numpy as np
import shapely

from spatioroute.mapping.floor.plan import FloorPlan
from spatioroute.mapping.names import canonical
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.rooms import locate_room, means_main_room
from spatioroute.reasoning.queries import Call, Node, call, conditions_of, name_of, op_of
from spatioroute.reasoning.results import Quantity, RoomList
from spatioroute.reasoning.samples import COUNT


def require_floor(object_map: ObjectMap) -> FloorPlan:
    if not object_map.plan.has_floor:
        raise Unmeasurable("no_map", "floor_unseen" if object_map.scanned else "no_floor")
    return object_map.plan


def measure_ceiling(object_map: ObjectMap) -> float:
    """Return the metres from the floor to the underside of the ceiling."""
    ceilings = object_map.named("ceiling")
    height = object_map.boxes[ceilings].bottoms.max() - object_map.floor if ceilings else object_map.plan.height
    if height is None:
        raise Unmeasurable("not_found", "unseen", name="ceiling")
    return float(height)


def _select_rooms(grounder: Grounder, node: Node, fitting: list[int]) -> list[int]:
    """Return those of some rooms that meet a description. Only their size and their distance can choose among them."""
    for condition in conditions_of(node):
        rooms = [grounder.map.rooms[index] for index in fitting]
        if condition.op in ("most", "least") and [*map(op_of, condition.args)] == ["size"]:
            values = np.array([room.area for room in rooms])
        elif condition.op in ("nearest", "farthest") and [*map(op_of, condition.args)] == ["me"]:
            place = grounder.viewpoint.poses.find_likeliest()[0][:2]
            values = np.array([np.linalg.norm(room.edge - place, axis=1).min() for room in rooms])
        else:
            raise Unmeasurable("not_understood", "room_condition")
        fitting = [fitting[values.argmax() if condition.op in ("most", "farthest") else values.argmin()]]
    return fitting


def pick_room(grounder: Grounder, node: Node) -> tuple[int, float]:
    """Return the index of the room that "this room" or a name means, and the probability that it is that one."""
    require_floor(grounder.map)
    if not len(rooms := grounder.map.rooms):
        raise Unmeasurable("no_map", "floor_unseen")
    name = "room" if op_of(node) == "room" else name_of(node)
    if not (fitting := rooms.named(name)):
        if rooms.serving_as(name):
            raise Unmeasurable("ambiguous", "part_of_room", thing=node)
        raise Unmeasurable("not_found", "unseen", name=name)
    if len(fitting := _select_rooms(grounder, node, fitting)) == 1 or (
        canonical(name) == "room" and means_main_room(grounder)
    ):
        return fitting[0], 1
    placed = grounder.viewpoint.placed is not None
    odds = grounder.viewpoint.mean(locate_room(grounder, call("me")))[fitting] if placed else np.zeros(1)
    if not odds.any():
        listed = ", ".join(rooms[index].id for index in fitting[:12])
        raise Unmeasurable("ambiguous" if placed else "no_position", "which_room", words=listed)
    return fitting[int(odds.argmax())], float(odds.max())


def name_room(grounder: Grounder, question: Call) -> RoomList:
    index, agreement = pick_room(grounder, question.args[0])
    rooms = grounder.map.rooms
    alone = len(rooms.named(rooms[index].name)) == 1
    return RoomList(question=question, names=(rooms[index].name if alone else rooms[index].id,), agreement=agreement)


def measure_room(grounder: Grounder, question: Call) -> Quantity:
    """Return the area, length or width of a room. "The floor" is that of all the rooms."""
    if question.op in ("height", "elevation"):
        raise Unmeasurable("not_understood", "no_object")
    object_map, (node,), agreement = grounder.map, question.args, 1.0
    floors = [object_map.objects[index] for index in object_map.named("floor")]
    whole = canonical(name_of(node)) == "floor" or (op_of(node) == "room" and len(object_map.rooms) < 2)
    if whole and len(floors) == 1 and not object_map.scanned:  # Its own outline is more exact than the plan's cells.
        area, enclosed = shapely.Polygon(floors[0].polygon or floors[0].outline).area, True
        short, long = sorted(floors[0].sides[:2].tolist())
    elif whole and len(object_map.rooms) > 1:
        area, enclosed = sum(room.area for room in object_map.rooms), all(room.enclosed for room in object_map.rooms)
        short, long = sorted(grounder.space.extent.size[:2])
    else:
        index, agreement = pick_room(grounder, call("room") if whole else node)
        room = object_map.rooms[index]
        area, (long, short), enclosed = room.area, room.sides, room.enclosed or not object_map.scanned
    value = {"length": long, "longest_side": long, "width": short, "depth": short}.get(question.op, area)
    return Quantity(
        question=question,
        value=value,
        samples=np.full(COUNT, value),
        dimension="area" if question.op in ("size", "area") else "length",
        sides=(long, short),
        at_least=not enclosed,
        agreement=agreement,
    )


def list_rooms(grounder: Grounder, question: Call) -> RoomList:
    """Return the rooms that are counted, or asked after. That none was recognised does not show that there is none."""
    require_floor(grounder.map)
    rooms, name = grounder.map.rooms, name_of(question.args[0])
    if not (fitting := rooms.serving_as(name)):
        raise Unmeasurable("not_found", "unseen", name=name)
    fitting = _select_rooms(grounder, question.args[0], fitting)
    return RoomList(question=question, names=tuple(rooms[index].name for index in fitting))


def find_room_of(grounder: Grounder, question: Call) -> RoomList:
    require_floor(grounder.map)
    (node,), rooms = question.args, grounder.map.rooms
    odds = grounder.viewpoint.mean(locate_room(grounder, node))
    if not odds.any():
        raise Unmeasurable("not_found", "in_no_room")
    objects = () if op_of(node) == "me" else (grounder.pick_likeliest(node),)
    return RoomList(question=question, names=(rooms[odds.argmax()].name,), agreement=float(odds.max()), objects=objects)
