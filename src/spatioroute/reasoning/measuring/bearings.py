"""Which way a thing is, and where it is."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from spatioroute.fitted import softmax
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding import relations
from spatioroute.reasoning.grounding.conditions import measure_seen_angles
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.rooms import has_several_rooms, is_room
from spatioroute.reasoning.grounding.viewpoint import angle_of
from spatioroute.reasoning.queries import Call, Node, call, name_of, op_of
from spatioroute.reasoning.results import Bearing, Landmark, Location, Position, Result
from spatioroute.reasoning.samples import angles_of, wrap

_FOUR_WAYS: list[Node] = [call(way) for way in ("ahead", "left", "right", "behind")]
_HOURS: list[Node] = [call("clock", hour) for hour in range(1, 13)]
_CHOICE_BLUR = 6  # Degrees over which one direction gives way to the next.
_SETTLED = 0.75  # How closely the bearings from all poses must point one way, for a close call to be answered.
_WORTH_NAMING = 0.2  # The probability from which a second direction is mentioned.
_SAME_PLACE = 0.05  # Metres between two centres, under which neither lies in any direction from the other.
_MOST_TRIED = 6
_LANDMARK_SIZE = 0.4  # Metres. A smaller thing is no landmark.


def measure_direction(grounder: Grounder, question: Call) -> Bearing:
    """Return the direction nearest to the bearing of a thing's centre: from the asker, or from another thing."""
    viewpoint, offered = grounder.viewpoint, question.of_type("direction")
    node, *origins = (own for own in question.things if op_of(own) != "me" or own is question.things[0])
    things, anchors = grounder.pick(node), [grounder.pick_likeliest(origin) for origin in origins]
    if anchors:
        origin, choices = grounder.select_indices(anchors), offered or _FOUR_WAYS[1:3]
        if np.abs(things.boxes.centres[:, :2] - origin.boxes.centres[0, :2]).max() < _SAME_PLACE:
            raise Unmeasurable("ambiguous", "same_place")
        by_clock = op_of(choices[0]) == "clock"
        bearings = measure_seen_angles(grounder, origin, things.boxes, by_clock)[:, 0]
        bearings = bearings if by_clock else 180 - bearings  # "In front of it" is the viewer's side.
    else:
        choices = _HOURS if question.op == "hour" else _complete(offered)
        bearings = viewpoint.measure_bearings(things.boxes)
    angles = np.array([angle_of(choice) for choice in choices])
    favour = grounder.config.sides_over_ends * (np.abs(angles) == 90) * (question.op != "hour" and not offered)
    favour = favour * bool(viewpoint.used and viewpoint.used.inferred)
    votes = things.scores[..., None] * softmax((favour - np.abs(wrap(bearings[..., None] - angles))) / _CHOICE_BLUR)
    totals = viewpoint.mean(votes.sum(axis=1))
    best = int(totals.argmax())
    column = int(viewpoint.mean(votes[..., best]).argmax())
    own = viewpoint.mean(votes[:, column]) / viewpoint.mean(things.scores)[column]
    second = int(np.argsort(own)[-2:][0])
    steady = abs(viewpoint.mean(np.exp(1j * np.radians(bearings[:, column])))) > _SETTLED
    return Bearing(
        question=question,
        direction=choices[best],
        runner_up=choices[second] if second != best and own[second] > _WORTH_NAMING else None,
        offered=bool(offered),
        agreement=float(totals[best]),
        support=votes[:, column, best],
        objects=(things.indices[column], *anchors),
        settled=bool(steady and not anchors),
    )


def _complete(offered: list[Node]) -> list[Node]:
    """Opposite choices cover every direction. "On my right or behind me" leaves out some, which may be the answer."""
    angles = [angle_of(direction) for direction in offered]
    if any(abs(wrap(first - second)) == 180 for first, second in combinations(angles, 2)):
        return offered
    return [*offered, *(way for way in _FOUR_WAYS if all(abs(wrap(angle_of(way) - own)) >= 90 for own in angles))]


def measure_where(grounder: Grounder, question: Call) -> Result:
    (node,), object_map = question.args, grounder.map
    if op_of(node) == "me":
        return _find_position(grounder, question)
    if grounder.viewpoint.oriented:
        bearing = measure_direction(grounder, question)
        return replace(bearing, landmark=_add_room(object_map, bearing.objects[0], node))
    things = grounder.pick(node)
    odds = grounder.viewpoint.mean(things.scores)
    columns = [column for column in np.argsort(-odds, kind="stable")[:3] if odds[column] > odds.max() / 3]
    found = [(column, own) for column in columns if (own := _add_room(object_map, things.indices[column], node))]
    if not found or found[0][0] != columns[0]:
        raise Unmeasurable("no_position", "no_landmark")
    agreement = sum(float(odds[column]) for column, own in found if own.index == found[0][1].index)
    objects, landmarks = tuple(things.indices[column] for column, _ in found), tuple(own for _, own in found)
    return Location(question=question, objects=objects, landmarks=landmarks, agreement=agreement, settled=True)


def _add_room(object_map: ObjectMap, index: int, node: Node) -> Landmark | None:
    """Return an object's landmark, with its room where there are several and that one has a name."""
    if (landmark := find_landmark(object_map, index)) and has_several_rooms(object_map):
        room = object_map.rooms.around(index)
        if room and room.named and not is_room(object_map, name_of(node)):
            return replace(landmark, room=room.name)
    return landmark


def find_landmark(object_map: ObjectMap, index: int) -> Landmark | None:
    """Return the object by which to find another: what it is on, under or above, or else a large thing nearby."""
    sides = object_map.boxes.sizes.max(axis=1)
    others = [
        other
        for other in object_map.things
        if object_map.names[other] != object_map.names[index]
        and sides[other] > _LANDMARK_SIZE
        and object_map.chances[other] > 0.5
        and object_map.objects[other].storey == object_map.objects[index].storey
    ]
    if not others:
        return None
    if (
        isinstance(support := object_map.support_of(index), int)
        and object_map.names[support] != object_map.names[index]
    ):
        return Landmark(support, "on", 0)
    anchors, thing = object_map.boxes[others], object_map.boxes[[index]]
    gaps = anchors.gaps(thing)[:, 0]
    for relation, score in (("under", relations.score_under), ("above", relations.score_above)):
        fits = score(anchors, thing)[:, 0] * (sides[others] > sides[index] / 2) / (1 + gaps)
        if fits.max() > 0.5:
            return Landmark(others[int(fits.argmax())], relation, float(gaps[fits.argmax()]))  # type: ignore[arg-type]
    ranked = np.argsort(gaps - 0.15 * np.minimum(sides[others], 2), kind="stable")[:_MOST_TRIED]
    walled = object_map.walled_off(thing.centres[:, :2], [others[column] for column in ranked])[0]
    nearest = ranked[walled.argmin()]  # What is through a wall is no help.
    return Landmark(others[nearest], "near", float(gaps[nearest]))


def measure_offset(object_map: ObjectMap, index: int, pose: tuple[float, float, float]) -> tuple[float, float]:
    """Return the metres from a pose to an object's nearest edge, and the degrees anticlockwise to its centre."""
    gap = object_map.gaps(np.array([pose[:2]]), [index])[0, 0]
    return float(gap), float(wrap(angles_of(object_map.centres[index, :2] - pose[:2]) - pose[2]))


def _find_position(grounder: Grounder, question: Call) -> Position:
    object_map, (pose, share) = grounder.map, grounder.viewpoint.poses.find_likeliest()
    large = [index for index in object_map.things if object_map.boxes.sizes[index].max() > _LANDMARK_SIZE]
    if not (large := large or object_map.things):
        raise Unmeasurable("not_found", "no_objects")
    gaps, bearings = np.transpose([measure_offset(object_map, index, pose) for index in large])
    objects = [large[int((gaps + 1 - object_map.chances[large]).argmin())]]
    faced = int((np.abs(bearings) + 3 * gaps + 1000 * (gaps == 0)).argmin())
    if grounder.viewpoint.oriented and abs(bearings[faced]) < 30:
        objects.append(large[faced])
    return Position(question=question, objects=tuple(objects), agreement=share, settled=True)
