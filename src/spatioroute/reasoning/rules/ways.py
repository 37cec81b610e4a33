"""Walking across the room: routes, and what is in the way. Floor that was not seen is never called clear."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.floor.plan import BOXED_HEAD, HEAD, Cell, FloorPlan
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning.placing import wrap
from spatioroute.reasoning.query import Query, Unit, Way
from spatioroute.reasoning.rules.bearings import direction
from spatioroute.reasoning.rules.verdict import Verdict, length, listing, name_of, sentence, the, yes_or_no
from spatioroute.reasoning.settings import SETTINGS
from spatioroute.reasoning.viewpoint import Unmeasurable, Viewpoint

_SHOULDERS = 0.2  # Metres to either side that a person needs.
_OWN_SPACE = 0.35  # Metres around the asker, and around a goal, where nothing counts as in the way.
_ARRIVED = 1.0  # Metres from a goal, within which a route may end.
_LOOK_AHEAD = 2.0  # Metres that "what is in my way?" covers, when it names no goal.
_DOORWAY = 1.2  # Metres. A narrower gap between two walls is a doorway.
_LANDMARK = 0.5  # Metres: how large a thing must be, and how near a turn, to mark it.
_SHORTEST_LEG = 0.25  # Metres. A shorter one is not told.
_LONGEST_STRIDE = 100  # Metres. No map is larger.
_TRIP = 0.1  # Metres. A shoe is worth a warning, though a route steps over it.
_TURNS = ((20, ""), (60, "bear {}"), (135, "turn {}"), (181, "turn around"))


def floor_of(room: ObjectMap) -> FloorPlan:
    if not room.plan.has_floor:
        raise Unmeasurable("no_map", "I have not seen the floor." if room.scanned else "The map has no floor.")
    return room.plan


def route(view: Viewpoint, query: Query) -> Verdict:
    from spatioroute.mapping.floor.paths import shortest_way  # Other questions do not wait for SciPy to load.

    room, plan = view.room, view.room.plan
    if not plan.has_floor and view.oriented and not query.origin:
        verdict = direction(view, query)
        return replace(verdict, sentence=f"{verdict.sentence} With no floor on the map, I cannot give a route.")
    floor_of(room)
    goal, pose, chance = _errand(view, query)
    start, places = np.array(pose[:2]), plan.centres.reshape(-1, 2)
    if plan.at(start) in (Cell.WALL, Cell.UNSEEN):  # Whoever stands at a door is placed in it.
        free = places[plan.cells.ravel() == Cell.FREE]
        nearest = free[np.linalg.norm(free - start, axis=1).argmin()]
        start = nearest if np.linalg.norm(nearest - start) < _OWN_SPACE else start
    gaps = room.gaps(places, [goal])[:, 0]
    near = np.flatnonzero(gaps < _ARRIVED)
    reachable = near[room.walled_off(places[near], [goal])[:, 0] == 0]
    to_goal = np.full(len(places), np.inf)
    to_goal[reachable] = gaps[reachable]
    seat = np.linalg.norm(plan.centres - start, axis=2) < _OWN_SPACE
    for number in np.flatnonzero(room.gaps(start[None], room.things)[0] == 0):
        seat |= plan.covered(room.objects[room.things[number]].outline, _OWN_SPACE)
    seat &= plan.cells != Cell.WALL
    name = name_of(room, goal, query.things[0])
    if (corners := shortest_way(plan, start, seat, to_goal.reshape(seat.shape))) is None:
        raise Unmeasurable("not_found", f"I have seen no clear way to the {name}.")
    oriented = view.oriented and not query.origin
    steps, first = _steps(room, corners, pose[2] if oriented else None, goal, query.unit)
    total = length(length_of(corners), query.unit)
    said = f"{' '.join(map(sentence, steps))} That is {total} to the {name}." if steps else f"You are at the {name}."
    points = [(round(x, 2), round(y, 2)) for x, y in corners.tolist()]
    return Verdict(first, chance, said, [goal], pose, settled=chance > 0.3, route=points)


def length_of(corners: Floats) -> float:
    return float(np.linalg.norm(np.diff(corners, axis=0), axis=1).sum())


def obstacle(view: Viewpoint, query: Query) -> Verdict:
    """What a straight walk meets, to a goal or in a direction."""
    room, plan, (thing, *suspects) = view.room, floor_of(view.room), query.things
    if thing.names:
        goal, pose, chance = _errand(view, query)
        goals, end = [goal], np.clip(pose[:2], room.low[goal, :2], room.high[goal, :2])
    else:
        view.bearings([])  # It needs the heading.
        (pose, chance), goals = view.poses.likeliest(), []
        turn = np.radians(pose[2] + (thing.way or Way(0)).angle)
        end = pose[:2] + _LOOK_AHEAD * np.array([np.cos(turn), np.sin(turn)])
    line = plan.line(np.array(pose[:2]), end)
    line = line[np.linalg.norm(line - pose[:2], axis=1) > _OWN_SPACE]
    line = line[room.gaps(line, goals).min(axis=1, initial=np.inf) > _SHOULDERS]
    seats = {n for n in room.things if room.gaps(np.array([pose[:2]]), [n])[0, 0] == 0}
    others = [n for n in _at_body_height(room) if n not in {*goals, *seats}]
    touched = room.gaps(line, others) < _SHOULDERS
    met = [others[n] for n in sorted(np.flatnonzero(touched.any(axis=0)), key=lambda n: touched[:, n].argmax())]
    cells = plan.at(line[room.gaps(line, sorted(seats)).min(axis=1, initial=np.inf) > _SHOULDERS])
    blocked, free = ("no", "yes") if query.of_clear else ("yes", "no")
    if suspects:
        culprits = [number for number in met if number in view.candidates(suspects[0])[0]]
        named = (culprits or view.candidates(suspects[0])[0])[0]
        said = sentence(f"{the(room, named, suspects[0])} {'' if culprits else 'not '}in the way")
        return Verdict("yes" if culprits else "no", chance, said, [named, *goals], pose, settled=chance > 0.3)
    if (cells == Cell.WALL).any():
        answer, what = "wall", f"a wall{', and also ' + listing(room, met) if met else ''}"
    elif met or (cells == Cell.OBSTACLE).any():
        answer, what = (
            (name_of(room, met[0]), listing(room, met)) if met else ("something", "something that I cannot name")
        )
    elif (cells == Cell.UNSEEN).any():
        raise Unmeasurable("ambiguous", "I have not seen all of the floor that way.")
    else:
        said = (
            "The floor is clear all the way." if goals else f"The floor is clear for {length(_LOOK_AHEAD, query.unit)}."
        )
        return Verdict(free if query.polar else "nothing", chance, said, goals, pose, settled=chance > 0.3)
    said = f"Going straight there, you would meet {what}."
    return Verdict(blocked if query.polar else answer, chance, said, [*met, *goals], pose, settled=chance > 0.3)


def clear(view: Viewpoint, query: Query) -> Verdict:
    """Whether a stride in a direction meets anything."""
    room, way, chosen = view.room, query.things[0].way or Way(0), _at_body_height(view.room)
    view.bearings(chosen)  # It needs the heading.
    turn = np.radians(view.poses.headings + way.angle)
    heading, stride = (
        np.column_stack([np.cos(turn), np.sin(turn)]),
        min(query.stride or SETTINGS.stride, _LONGEST_STRIDE),
    )
    first = min(stride, SETTINGS.stride) / 2  # The asker's own place is not checked.
    steps = np.linspace(first, stride, 2 + int((stride - first) / (2 * _SHOULDERS)))
    places = [view.poses.positions + step * heading for step in steps]
    near = np.min([room.gaps(place, chosen) for place in places], axis=0)
    # What one sits on is not in the way.
    blocking = sigmoid((_SHOULDERS - near) / 0.06) * (view.gaps(chosen) > 0.02) * room.chances[chosen]
    cells = room.plan.at(room.plan.line(places[0], places[-1] + heading * _SHOULDERS))
    stopped = (cells >= (Cell.OBSTACLE if room.scanned else Cell.WALL)).any(axis=1)
    by_pose = (1 - blocking.max(axis=1, initial=0)) * ~stopped
    unseen = view.mean((cells == Cell.UNSEEN).any(axis=1) * 1.0) > 0.5
    if view.mean(by_pose) >= 0.5 and unseen and (room.scanned or room.plan.has_floor or stride > _LOOK_AHEAD):
        raise Unmeasurable("ambiguous", "I have not seen the floor there.")
    which = [chosen[int(view.mean(blocking).argmax())]] if view.mean(blocking.max(axis=1, initial=0)) > 0.3 else []
    said = (
        "nothing that I have mapped is in the way",
        f"{the(room, which[0]) if which else 'something is'} in the way",
    )
    return yes_or_no(float(view.mean(by_pose)), view, by_pose, said, which)


def _at_body_height(room: ObjectMap) -> list[int]:
    head = HEAD if room.scanned else BOXED_HEAD
    return [n for n in room.things if room.low[n, 2] - room.floor < head and room.high[n, 2] - room.floor > _TRIP]


def _errand(view: Viewpoint, query: Query) -> tuple[int, Pose, float]:
    """The goal, the start, and the chance of both."""
    if query.origin:
        starts, odds = view.meant(query.origin)
        x, y, _ = view.room.centres[starts[int(view.mean(odds).argmax())]].tolist()
        pose, sureness = (x, y, 0.0), float(view.mean(odds).max())
    chosen, meant = view.meant(query.things[0])
    if not query.origin:
        pose = view.poses.likeliest(view.weights)[0]
        sureness = float(view.mean((np.linalg.norm(view.poses.positions - pose[:2], axis=1) < 1.2) * 1.0))
    return chosen[int(view.mean(meant).argmax())], pose, sureness


def _steps(room: ObjectMap, corners: Floats, heading: float | None, goal: int, unit: Unit) -> tuple[list[str], str]:
    """A clause for each leg, and the way to set off."""
    steps, first = list[str](), "forward"
    used = [goal, *np.flatnonzero(room.gaps(corners[:1], range(len(room.objects)))[0] < _LANDMARK).tolist()]
    for start, end in pairwise(corners):
        if (metres := float(np.linalg.norm(end - start))) < _SHORTEST_LEG:
            continue
        course = float(np.degrees(np.arctan2(*(end - start)[::-1])))
        mark = _mark(room, end, used)
        used += [] if mark is None else [mark]
        if heading is None:
            ahead = _mark(room, end + (end - start) / metres * _LANDMARK, [], reach=np.inf)
            opening = first = f"toward the {name_of(room, ahead)}" if ahead is not None else "along the route"
            opening = f"head {opening}"
        else:
            turn = float(wrap(course - heading))
            opening = next(words for limit, words in _TURNS if abs(turn) < limit).format(
                "left" if turn > 0 else "right"
            )
            first = first if steps else ("forward", "left", "backward", "right")[round(turn / 90) % 4]
        step = f"{opening} and go {length(metres, unit)}" if opening else f"go straight on for {length(metres, unit)}"
        step += ", through the doorway" * _passes_doorway(room.plan, start, end)
        last = (end == corners[-1]).all()
        steps.append(step if mark is None or last else f"{step}, to the {name_of(room, mark)}")
        heading = course
    return steps, first if steps else "here"


def _mark(room: ObjectMap, place: Floats, but: list[int], reach: float = 2 * _LANDMARK) -> int | None:
    large = [
        n for n in room.things if n not in but and room.objects[n].sides.max() > _LANDMARK and room.chances[n] > 0.6
    ]
    gaps = room.gaps(place[None], large)[0] + 1e3 * room.walled_off(place[None], large)[0]
    return large[int(gaps.argmin())] if gaps.min(initial=np.inf) < min(reach, 1e3) else None


def _passes_doorway(plan: FloorPlan, start: Floats, end: Floats) -> bool:
    """Whether, along some line across the leg, there is wall close by on both sides."""
    points, course = plan.line(start, end), np.arctan2(*(end - start)[::-1])
    for turn in course + np.radians([45, 67, 90, 113, 135]):
        reach = np.array([np.cos(turn), np.sin(turn)]) * _DOORWAY
        left, right = (plan.at(plan.line(points, points + side * reach)) == Cell.WALL for side in (1, -1))
        between = (left.argmax(axis=1) + right.argmax(axis=1)) / left.shape[1]
        if (left.any(axis=1) & right.any(axis=1) & (between < 1)).any():
            return True
    return False
