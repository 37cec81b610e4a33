"""Scores objects by a condition. Each function returns (samples or 1, things) scores from 0 to 1."""

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Boxes
from spatioroute.mapping.names import canonical
from spatioroute.mapping.supports import SLACK, score_on
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding import relations
from spatioroute.reasoning.grounding.choices import is_choice, measure_gaps, score_choice
from spatioroute.reasoning.grounding.colors import find_color, name_colors
from spatioroute.reasoning.grounding.rooms import is_room, score_in_room, score_same_room
from spatioroute.reasoning.grounding.scales import measure_scale, score_oblong
from spatioroute.reasoning.grounding.selection import Selection
from spatioroute.reasoning.grounding.viewpoint import angle_of
from spatioroute.reasoning.queries import METRES_IN, Call, Node, call, conditions_of, name_of, op_of, type_of
from spatioroute.reasoning.samples import angles_of, draw, tally, wrap

if TYPE_CHECKING:
    from spatioroute.reasoning.grounding.grounder import Grounder

OBLONG_SHAPES = ("rectangular", "rectangle", "oval", "oblong")
_EVEN_SHAPES = ("round", "square", "circular", "circle")
_SURFACES = ("wall", "floor", "ceiling", "corner", "centre", "room")
_RELATIONS = {
    "on": score_on,
    "inside": relations.score_inside,
    "holding": relations.score_holding,
    "above": relations.score_above,
    "under": relations.score_under,
}
_MOST_BETWEEN = 32  # Objects at each end of "between", since every pair is tried.
_LIMIT_BLUR = 0.02  # Metres, for a limit that the question states.


def score_condition(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    """`things` are scored by how likely each is to be in the running, which matters to a nested choice."""
    if is_choice(condition, grounder.viewpoint):
        return score_choice(grounder, condition, things)
    parts = [score_condition(grounder, part, things) for part in condition.conditions]
    if condition.op == "not":
        anchor = condition.conditions[0].things[:1]  # The table itself is no thing that is "not near the table".
        named = [index for node in anchor if name_of(node) for index in grounder.map.named(name_of(node))]
        return (1 - parts[0]) * (~np.isin(things.indices, named) if len(named) == 1 else 1)
    if parts:
        return reduce(np.multiply if condition.op == "and" else np.maximum, parts)
    return np.atleast_2d(_SCORERS.get(condition.op, _score_relation)(grounder, condition, things))


def measure_seen_angles(grounder: "Grounder", anchors: Selection, things: Boxes, by_heading: bool) -> Floats:
    """Return the (samples, anchors, things) degrees from each anchor to each thing, with 0 away from the viewer."""
    viewpoint, starts = grounder.viewpoint, anchors.boxes.centres[:, :2]
    if viewpoint.placed and viewpoint.imagined:
        sight = viewpoint.placed.headings[:, None]
    elif by_heading and viewpoint.oriented:
        sight = viewpoint.headings[:, None]
    elif viewpoint.placed:
        sight = angles_of(starts - viewpoint.poses.positions[:, None])
    else:  # The viewer is taken to face each anchor's front.
        grounder.doubt(0.6)
        names = [[*grounder.map.names, ""][index] for index in anchors.indices]
        angles, fronts = grounder.space.find_fronts(anchors.boxes, names, grounder.config)
        sight = np.column_stack([own[draw(odds)] + 180 for own, odds in zip(angles, fronts, strict=True)])
    return wrap(angles_of(things.centres[:, :2] - starts[:, None]) - sight[..., None])


def _over_anchors(node: Node, anchors: Selection, things: Selection, scores: Floats) -> Floats:
    """Return each thing's best score with any anchor, from ([samples,] anchors, things) scores."""
    scores = anchors.scores[..., None] * scores * anchors.differ_from(things)
    wanted = next((round(own.numbers[0]) for own in conditions_of(node) if own.op == "several"), 1)
    if not 1 < wanted <= len(anchors.indices):
        return np.asarray(scores.max(axis=1))
    counts = tally(scores.swapaxes(1, 2), len(anchors.indices))  # "The table with two lamps on it".
    return np.asarray(counts[..., wanted] + 0.5 * counts[..., wanted + 1 :].sum(axis=2) + 0.1 * scores.max(axis=1))


def _score_relation(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    (node,), op = condition.things, condition.op
    if op_of(node) == "me":
        return _score_to_viewer(grounder, op, things)
    surface = canonical(name_of(node)) or op_of(node)
    if op == "inside" and surface != "room" and is_room(grounder.map, surface):
        return score_in_room(grounder.map, name_of(node), things)
    if surface in _SURFACES and (op in ("on", "near", "inside") or (op, surface) == ("under", "ceiling")):
        # In "on the wall to my left", it is the thing that lies to the left.
        scores = _score_surface(grounder, surface, things, hanging=op != "near")
        return grounder.narrow(things.with_scores(scores[None]), conditions_of(node), counting=True).scores
    anchors = grounder.select_anchors(node)
    if op == "near":
        scores = _score_near(grounder, anchors, things)
    elif op == "same_wall":
        scores = relations.score_same_wall(anchors.boxes, things.boxes, grounder.space.walls)
    elif op == "opposite":
        names = [[*grounder.map.names, ""][index] for index in anchors.indices]
        fronts = grounder.space.find_fronts(anchors.boxes, names, grounder.config)
        scores = relations.score_opposite(anchors.boxes, things.boxes, *fronts)
        # What stands at a wall is opposite what stands at the far one, more than what is in between.
        first, second = (_score_surface(grounder, "wall", own, hanging=False) for own in (anchors, things))
        scores = scores * (1 - 0.6 * first[:, None] * (1 - second))
    else:
        scores = _RELATIONS[op](anchors.boxes, things.boxes)
        if grounder.loose and op != "inside":  # Where nothing quite fits, the nearest thing is the likeliest.
            scores = np.maximum(scores, 0.2 * np.exp(-anchors.boxes.gaps(things.boxes) / 0.3))
        elif op == "above":  # What hangs over a stove is above it sooner than the pot that stands on it.
            hanging = scores * (1 - score_on(anchors.boxes, things.boxes))
            scores = np.maximum(hanging, scores * (1 - hanging.max(axis=1, keepdims=True, initial=0)))
    return _over_anchors(node, anchors, things, scores)


def _score_near(grounder: "Grounder", anchors: Selection, things: Selection) -> Floats:
    config, gaps = grounder.config, anchors.boxes.gaps(things.boxes)
    if grounder.loose:
        return np.asarray(np.exp(-gaps / (config.near_blur * config.loose_near_blur)))
    stacked = np.maximum(score_on(anchors.boxes, things.boxes), score_on(things.boxes, anchors.boxes).T)
    stacked *= len(things.indices) > 1  # The mug on a table is near it, but is not "the thing next to the table".
    return np.asarray(sigmoid((config.near - gaps) / config.near_blur) * (1 - 0.9 * stacked))


def _score_to_viewer(grounder: "Grounder", op: str, things: Selection) -> Floats:
    if op == "opposite":
        return score_condition(grounder, call("bearing", call("directly", call("ahead"))), things)
    if op == "near" and grounder.viewpoint.imagined:
        return score_choice(grounder, call("nearest", call("me")), things)
    gaps, rise = grounder.viewpoint.measure_gaps(things.boxes), things.boxes.bottoms - grounder.map.floor
    if op == "near":
        return sigmoid((grounder.config.near_asker - gaps) / 0.15)
    if op in ("holding", "under"):
        return np.asarray(sigmoid((0.12 - gaps) / 0.05) * sigmoid((0.2 - rise) / SLACK))
    if op == "above":
        return np.asarray(sigmoid((0.5 - gaps) / 0.12) * sigmoid((rise - 1.3) / 0.1))
    raise Unmeasurable("not_understood", "no_object")


def _score_surface(grounder: "Grounder", surface: str, things: Selection, hanging: bool) -> Floats:
    """These hold whether or not the map has boxes for its walls, floor and ceiling."""
    space, config, boxes = grounder.space, grounder.config, things.boxes
    rise, blur = boxes.bottoms - grounder.map.floor, config.loose_near_blur if grounder.loose else 1
    if surface == "room":
        return np.ones(len(boxes))
    if surface == "floor":
        return sigmoid((0.2 - rise) / SLACK / blur)
    if surface == "ceiling":
        return sigmoid((rise - 1.9) / 0.1)
    if surface == "corner":
        return sigmoid((config.near_corner - space.corners.floor_gaps(boxes).min(axis=0)) / 0.15 / blur)
    if surface == "centre":
        offsets = (boxes.centres[:, :2] - space.extent.centre[:2]) @ space.axes.T
        return sigmoid((0.45 - np.linalg.norm(2 * offsets / np.add(space.extent.size[:2], 0.1), axis=1)) / 0.06 / blur)
    reach = 0.2 if grounder.map.named("wall") else 0.6
    by_wall = sigmoid((reach - space.walls.floor_gaps(boxes).min(axis=0)) / 0.08 / blur)
    if not hanging:
        return by_wall
    others = grounder.select_indices(grounder.map.things)
    supported = (score_on(others.boxes, boxes) * others.differ_from(things)).max(axis=0, initial=0)
    return np.asarray(by_wall * sigmoid((rise - 0.45) / 0.12) * (1 - 0.8 * supported))


def _score_bearing(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    return grounder.viewpoint.score_bearing(things.boxes, condition.args[0], grounder.config)


def _score_side(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    (direction, node), config = condition.args, grounder.config
    if op_of(node) in ("me", "room"):
        return score_condition(grounder, call("bearing", direction), things)
    anchors, by_clock = grounder.select_anchors(node), op_of(direction) == "clock"
    angle = angle_of(direction) if by_clock else 180 - angle_of(direction)  # "In front of it" is the viewer's side.
    off = np.abs(wrap(measure_seen_angles(grounder, anchors, things.boxes, by_clock) - angle))
    scores = sigmoid(((45 if op_of(direction) in ("clock", "directly") else config.beside) - off) / 10)
    if grounder.loose:
        scores = (scores + 0.05) * np.exp(-anchors.boxes.gaps(things.boxes) / config.loose_side_reach)
    return _over_anchors(node, anchors, things, scores)


def _score_between(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    if "me" in map(op_of, condition.things):
        x, y, _ = grounder.viewpoint.poses.find_likeliest(grounder.viewpoint.weights)[0]
        viewer = Selection.of_places(Boxes(np.array([[x, y, 0]]), np.zeros((1, 3)), np.zeros(1)))
    first, second = (
        viewer if op_of(node) == "me" else grounder.select_anchors(node, _MOST_BETWEEN)
        for node in (condition.things[0], condition.things[-1])
    )
    inside = relations.score_between(first.boxes, second.boxes, things.boxes)
    if grounder.loose:
        gaps = first.boxes.gaps(things.boxes)[:, None] + second.boxes.gaps(things.boxes)
        inside = (inside + 0.1) * np.exp(-gaps / 2 / grounder.config.loose_side_reach)
    inside = inside * first.differ_from(things)[:, None] * second.differ_from(things)
    return np.asarray((first.scores[..., None] * (second.scores[:, None, :, None] * inside).max(axis=2)).max(axis=1))


def _score_far(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    gaps = measure_gaps(grounder, condition.things[0], things)
    return np.where(np.isfinite(gaps), sigmoid((gaps - grounder.config.far) / 0.5), 0)


def _score_within(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    limit, node = condition.args
    return sigmoid((_read_limit(grounder, limit) - measure_gaps(grounder, node, things)) / _LIMIT_BLUR)


def _score_limit(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    scale, limit = condition.args
    excess = measure_scale(grounder.map, things.indices, op_of(scale)) - _read_limit(grounder, limit)
    if op_of(scale) != "elevation" and any(
        grounder.map.objects[index].partial
        for index, own in zip(things.indices, excess.T, strict=True)
        if own.max() < 0
    ):
        raise Unmeasurable("ambiguous", "some_seen_in_part")
    margin = 1e-3 if op_of(limit) in METRES_IN else 0.03  # The table is not taller than the table.
    return sigmoid(((excess if condition.op == "more" else -excess) - margin) / (_LIMIT_BLUR / 4))


def _read_limit(grounder: "Grounder", node: Node) -> Floats:
    """Return a length in metres, as (samples or 1, 1)."""
    if type_of(node) == "number":
        raise Unmeasurable("not_understood", "no_unit")
    return grounder.measure_length(node)[:, None]


def _score_visible(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    viewpoint, config = grounder.viewpoint, grounder.config
    if condition.things and op_of(condition.things[0]) != "me":  # From that place, facing any way.
        place = grounder.map.centres[[grounder.pick_likeliest(condition.things[0])], :2]
        return 1 - grounder.map.walled_off(place, things.indices)
    off = np.abs(viewpoint.measure_bearings(things.boxes)) - viewpoint.measure_girths(things.boxes)
    ahead = sigmoid(((config.view_turning if viewpoint.turned else config.view) - off) / config.bearing_blur)
    return np.asarray(ahead * (1 - grounder.map.walled_off(viewpoint.poses.positions, things.indices)))


def _score_reachable(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    config, node = grounder.config, condition.things[0] if condition.things else call("me")
    low_enough = sigmoid((config.reach_up - (things.boxes.bottoms - grounder.map.floor)) / 0.08)
    if low_enough.max(initial=0) < 0.1:  # What hangs from the ceiling is out of reach from anywhere.
        return low_enough
    scores = low_enough * sigmoid((config.reach - measure_gaps(grounder, node, things)) / 0.12)
    if op_of(node) == "me":
        scores *= 1 - grounder.map.walled_off(grounder.viewpoint.poses.positions, things.indices)
    return np.asarray(scores)


def _score_colored(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    color, shades = find_color(condition.texts[0]), name_colors(grounder.map, things.indices)
    return np.asarray((shades[:, color] / shades.max(axis=1, initial=1e-9)) ** (0.5 if grounder.loose else 1))


def _score_shaped(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    """A box cannot tell round from square, so a shape only helps to choose among things."""
    shape = condition.texts[0].lower()
    if shape not in (*OBLONG_SHAPES, *_EVEN_SHAPES) or not grounder.lenient:
        raise Unmeasurable("not_spatial", "unchecked", words=shape)
    oblong = score_oblong(things.boxes, grounder.config)
    return 0.2 + 0.8 * (oblong if shape in OBLONG_SHAPES else 1 - oblong)


def _score_described(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    """A look can tell which of several chairs is the most like "wooden chair", but not that it is wooden."""
    start = f"{canonical(condition.texts[0])} "
    others = (grounder.map.objects[index].other_names for index in things.indices)
    fits = np.array([max((fit for name, fit in own if name.startswith(start)), default=0) for own in others])
    if not (grounder.loose and fits.any()):
        raise Unmeasurable("not_spatial", "unchecked", words=condition.texts[0])
    return np.asarray(fits / fits.max())


_SCORERS: dict[str, Callable[["Grounder", Call, Selection], Floats]] = {
    "bearing": _score_bearing,
    "side": _score_side,
    "between": _score_between,
    "far": _score_far,
    "within": _score_within,
    "more": _score_limit,
    "less": _score_limit,
    "visible": _score_visible,
    "reachable": _score_reachable,
    "colored": _score_colored,
    "shaped": _score_shaped,
    "described": _score_described,
    "in_room": lambda grounder, condition, things: score_in_room(grounder.map, condition.texts[0], things),
    "same_room": lambda grounder, condition, things: score_same_room(grounder, condition.things[0], things),
    "several": lambda grounder, condition, things: np.ones(len(things.indices)),
}
