"""Walking across the room: routes, and what is in the way. Floor that was not seen is never called clear."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.floor.plan import BOXED_HEAD, HEAD, Cell, FloorPlan, Mask
from spatioroute.mapping.names import Match, match
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.rooms import is_room
from spatioroute.reasoning.grounding.viewpoint import angle_of
from spatioroute.reasoning.measuring.bearings import measure_direction
from spatioroute.reasoning.measuring.rooms import pick_room, require_floor
from spatioroute.reasoning.queries import Call, Node, call, name_of, op_of
from spatioroute.reasoning.results import Bearing, Leg, Obstacles, Route
from spatioroute.reasoning.samples import angles_of, unit_vectors, wrap

_SHOULDERS = 0.2  # Metres to either side that a person needs.
_OWN_SPACE = 0.35  # Metres around the asker, and around a goal, where nothing counts as in the way.
_ARRIVED = 1.0  # Metres from a goal, within which a route may end.
_LOOK_AHEAD = 2.0  # Metres that "what is in my way?" covers, when it names no goal.
_DOORWAY = 1.2  # Metres. A narrower gap between two walls is a doorway.
_LANDMARK = 0.5  # Metres: how large a thing must be, and how near a turn, to mark it.
_SHORTEST_LEG = 0.25  # Metres. A shorter one is not told.
_LONGEST_STRIDE = 100  # Metres. No map is larger.
_TRIP = 0.1  # Metres. A shoe is worth a warning, though a route steps over it.
_SETTLED = 0.3  # The share of the poses that must be near the start.


def give_way(grounder: Grounder, question: Call) -> Route | Bearing:
    """Return a route, or only the direction where the map has no floor."""
    origin, goal = question.args
    if not grounder.map.plan.has_floor and op_of(origin) == "me" and grounder.viewpoint.oriented:
        return replace(measure_direction(grounder, call("direction", goal)), no_floor=True)
    return plan_route(grounder, question)


def plan_route(grounder: Grounder, question: Call) -> Route:
    from spatioroute.mapping.floor.paths import shortest_way  # Other questions do not wait for SciPy to load.

    object_map, plan, (origin, node) = grounder.map, require_floor(grounder.map), question.args
    is_whole_room = is_room(object_map, name_of(node)) and object_map.rooms.named(name_of(node))
    room = pick_room(grounder, node)[0] if is_whole_room else None
    if room is not None and object_map.rooms[room].storey != object_map.rooms[0].storey:
        raise Unmeasurable("not_found", "no_way", thing=node)
    goals = [grounder.pick_likeliest(node)] if room is None else []
    pose, agreement = _find_start(grounder, origin)
    start, places = np.array(pose[:2]), plan.centres.reshape(-1, 2)
    if plan.at(start) in (Cell.WALL, Cell.UNSEEN):  # Whoever stands at a door is placed in it.
        free = places[plan.cells.ravel() == Cell.FREE]
        nearest = free[np.linalg.norm(free - start, axis=1).argmin()]
        start = nearest if np.linalg.norm(nearest - start) < _OWN_SPACE else start
    if room is None:
        target, to_goal = object_map.centres[goals[0], :2], _measure_to_object(object_map, goals[0])
    else:  # Just inside will do, so a step toward its middle is worth no more than it costs.
        target, inside = np.array(object_map.rooms[room].centre), object_map.rooms.cells == room
        to_goal = np.where(inside, np.linalg.norm(plan.centres - target, axis=2) / 2, np.inf)
    ways = (shortest_way(plan, start, seat, to_goal) for seat in _list_ways_off(grounder, start))
    if (corners := next((way for way in ways if way is not None), None)) is None:
        raise Unmeasurable("not_found", "no_way", thing=node)
    heading = pose[2] if op_of(origin) == "me" and grounder.viewpoint.oriented else None
    return Route(
        question=question,
        corners=tuple((round(x, 2), round(y, 2)) for x, y in corners.tolist()),
        legs=tuple(_list_legs(object_map, corners, heading, goals)),
        metres=float(np.linalg.norm(np.diff(corners, axis=0), axis=1).sum()),
        heading=round(float(angles_of(target - corners[-1]))),
        objects=tuple(goals),
        agreement=agreement,
        settled=agreement > _SETTLED,
    )


def _measure_to_object(object_map: ObjectMap, goal: int) -> Floats:
    """Return each cell's gap to an object, or infinity where it is too far or through a wall."""
    places = object_map.plan.centres.reshape(-1, 2)
    gaps, to_goal = object_map.gaps(places, [goal])[:, 0], np.full(len(places), np.inf)
    near = np.flatnonzero(gaps < _ARRIVED)
    reachable = near[object_map.walled_off(places[near], [goal])[:, 0] == 0]
    to_goal[reachable] = gaps[reachable]
    return to_goal.reshape(object_map.plan.cells.shape)


def _list_ways_off(grounder: Grounder, start: Floats) -> Iterator[Mask]:
    """Yield the cells that may be crossed to leave a start: by a seat's open side, and failing that by any side."""
    object_map, plan = grounder.map, grounder.map.plan
    seats, cells = _find_seats(object_map, start), np.linalg.norm(plan.centres - start, axis=2) < _OWN_SPACE
    for index in seats:
        cells |= plan.covered(object_map.objects[index].outline, _OWN_SPACE)
    cells &= plan.cells != Cell.WALL
    for index in (own for own in seats if match("seat", object_map.names[own]) >= Match.NARROWER):
        if (facing := object_map.objects[index].facing) is None:
            angles, odds = grounder.space.find_fronts(
                object_map.boxes[[index]], [object_map.names[index]], grounder.config
            )
            facing = float(angles[0, odds[0].argmax()])
        ahead, aside = ((plan.centres - start) @ unit_vectors(facing + turn) for turn in (0, 90))
        yield cells & (ahead > -plan.step) & (np.abs(aside) < ahead + 2 * plan.step)
    yield cells


def find_obstacles(grounder: Grounder, question: Call) -> Obstacles:
    """Return what a straight walk meets, to a goal or in a direction."""
    object_map, plan, viewpoint = grounder.map, require_floor(grounder.map), grounder.viewpoint
    if question.things:
        goal, (pose, agreement) = grounder.pick_likeliest(question.things[0]), _find_start(grounder, call("me"))
        goals, end = [goal], object_map.boxes[[goal]].nearest_points(np.array([pose[:2]]))[0, 0]
    else:
        viewpoint.require_heading()
        (pose, agreement), goals = viewpoint.poses.find_likeliest(), []
        end = pose[:2] + _LOOK_AHEAD * unit_vectors(pose[2] + (angle_of(question.args[0]) if question.args else 0))
    start = np.array(pose[:2])
    line, seats = plan.line(start, end), _find_seats(object_map, start)
    line = line[np.linalg.norm(line - start, axis=1) > _OWN_SPACE]
    line = line[object_map.gaps(line, goals).min(axis=1, initial=np.inf) > _SHOULDERS]
    others = [index for index in _list_at_body_height(object_map) if index not in (*goals, *seats)]
    touched = object_map.gaps(line, others) < _SHOULDERS
    met = [others[n] for n in sorted(np.flatnonzero(touched.any(axis=0)), key=lambda n: touched[:, n].argmax())]
    cells = plan.at(line[object_map.gaps(line, seats).min(axis=1, initial=np.inf) > _SHOULDERS])
    obstacles = Obstacles(
        question=question,
        met=tuple(met),
        wall=bool((cells == Cell.WALL).any()),
        unnamed=bool((cells == Cell.OBSTACLE).any()) and not met,
        metres=float(np.linalg.norm(end - start)),
        objects=(*met, *goals),
        agreement=agreement,
        settled=agreement > _SETTLED,
    )
    if obstacles.clear and (cells == Cell.UNSEEN).any():
        raise Unmeasurable("ambiguous", "way_unseen")
    return obstacles


def score_stride(grounder: Grounder, question: Call) -> tuple[Floats, Obstacles]:
    """Return for each sample the probability that a stride in a direction is free, and what most likely stops it."""
    object_map, viewpoint, usual = grounder.map, grounder.viewpoint, grounder.config.stride
    directions, lengths = question.of_type("direction"), question.of_type("quantity", "number")
    forward = unit_vectors(viewpoint.headings + (angle_of(directions[0]) if directions else 0))
    stride = min(float(np.median(grounder.measure_length(lengths[0]))) if lengths else usual, _LONGEST_STRIDE)
    first = min(stride, usual) / 2  # The asker's own place is not checked.
    steps = np.linspace(first, stride, 2 + int((stride - first) / (2 * _SHOULDERS)))
    places = [viewpoint.poses.positions + step * forward for step in steps]
    things = grounder.select_indices(_list_at_body_height(object_map))
    gaps = np.min([things.boxes.gaps_from(place) for place in places], axis=0)
    not_own_seat = viewpoint.measure_gaps(things.boxes) > 0.02
    blocking = sigmoid((_SHOULDERS - gaps) / 0.06) * not_own_seat * grounder.weigh_existence(things)
    cells = object_map.plan.at(object_map.plan.line(places[0], places[-1] + forward * _SHOULDERS))
    stopped = (cells >= (Cell.OBSTACLE if object_map.scanned else Cell.WALL)).any(axis=1)
    free = (1 - blocking.max(axis=1, initial=0)) * ~stopped
    unseen = viewpoint.mean((cells == Cell.UNSEEN).any(axis=1) * 1.0) > 0.5
    is_free = viewpoint.mean(free) >= 0.5
    if is_free and unseen and (object_map.scanned or object_map.plan.has_floor or stride > _LOOK_AHEAD):
        raise Unmeasurable("ambiguous", "way_unseen")
    named = not is_free and viewpoint.mean(blocking.max(axis=1, initial=0)) > 0.3
    met = (things.indices[int(viewpoint.mean(blocking).argmax())],) if named else ()
    return free, Obstacles(question=question, met=met, objects=met, unnamed=not (is_free or named), metres=stride)


def _find_seats(object_map: ObjectMap, position: Floats) -> list[int]:
    gaps = object_map.gaps(position[None], object_map.things)[0]
    return [object_map.things[column] for column in np.flatnonzero(gaps == 0)]


def _list_at_body_height(object_map: ObjectMap) -> list[int]:
    head, boxes = HEAD if object_map.scanned else BOXED_HEAD, object_map.boxes
    reaches = (boxes.bottoms - object_map.floor < head) & (boxes.tops - object_map.floor > _TRIP)
    return [index for index in object_map.things if reaches[index]]


def _find_start(grounder: Grounder, origin: Node) -> tuple[Pose, float]:
    """Return the start, and the share of the samples that start there."""
    viewpoint = grounder.viewpoint
    if op_of(origin) != "me":
        x, y, _ = grounder.map.centres[grounder.pick_likeliest(origin)].tolist()
        return (x, y, 0.0), float(viewpoint.mean(grounder.pick(origin).scores).max())
    pose = viewpoint.poses.find_likeliest(viewpoint.weights)[0]
    return pose, float(viewpoint.mean((np.linalg.norm(viewpoint.poses.positions - pose[:2], axis=1) < 1.2) * 1.0))


def _list_legs(object_map: ObjectMap, corners: Floats, heading: float | None, goals: list[int]) -> list[Leg]:
    at_start = object_map.gaps(corners[:1], range(len(object_map.objects)))[0] < _LANDMARK
    legs, used = [], [*goals, *np.flatnonzero(at_start).tolist()]
    for start, end in pairwise(corners):
        if (metres := float(np.linalg.norm(end - start))) < _SHORTEST_LEG:
            continue
        course, mark, toward = float(angles_of(end - start)), _find_mark(object_map, end, used), None
        used += [] if mark is None else [mark]
        if heading is None:
            toward = _find_mark(object_map, end + (end - start) / metres * _LANDMARK, [], reach=np.inf)
        turn = None if heading is None else float(wrap(course - heading))
        ends_by = None if (end == corners[-1]).all() else mark
        legs.append(Leg(metres, turn, _passes_doorway(object_map.plan, start, end), ends_by, toward))
        heading = course
    return legs


def _find_mark(object_map: ObjectMap, place: Floats, but: list[int], reach: float = 2 * _LANDMARK) -> int | None:
    marks = (object_map.boxes.sizes.max(axis=1) > _LANDMARK) & (object_map.chances > 0.6)
    large = [index for index in object_map.things if index not in but and marks[index]]
    gaps = object_map.gaps(place[None], large)[0]
    near = np.argsort(gaps, kind="stable")[: np.count_nonzero(gaps < reach)]
    return next(
        (large[column] for column in near if not object_map.walled_off(place[None], [large[column]]).any()), None
    )


def _passes_doorway(plan: FloorPlan, start: Floats, end: Floats) -> bool:
    """Return whether, along some line across the leg, there is wall close by on both sides."""
    points = plan.line(start, end)
    for reach in unit_vectors(angles_of(end - start) + np.array([45, 67, 90, 113, 135])) * _DOORWAY:
        left, right = (plan.at(plan.line(points, points + side * reach)) == Cell.WALL for side in (1, -1))
        between = (left.argmax(axis=1) + right.argmax(axis=1)) / left.shape[1]
        if (left.any(axis=1) & right.any(axis=1) & (between < 1)).any():
            return True
    return False
