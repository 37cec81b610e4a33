"""Counts, distances, sizes, and arithmetic on them. Distances are between nearest points."""

from dataclasses import replace

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.mapping.names import canonical
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.choices import measure_gaps
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.rooms import is_room
from spatioroute.reasoning.grounding.scales import measure_scale
from spatioroute.reasoning.measuring.misses import (
    estimate_missed,
    is_seldom_missed,
    require_evidence_of_none,
    weigh_absence,
)
from spatioroute.reasoning.measuring.rooms import measure_ceiling, measure_room
from spatioroute.reasoning.measuring.walking import plan_route
from spatioroute.reasoning.queries import METRES_IN, Call, Node, call, conditions_of, name_of, op_of, walk
from spatioroute.reasoning.results import Dimension, Quantity
from spatioroute.reasoning.samples import COUNT, draw, tally

UNSEEN_FACTOR = 1.5  # Beside another object, one that was seen in part may be this many times as large.
_LEEWAY, _SHARE = 0.4, 0.25  # Two distances are one answer within these metres, or this share.
_SAME_SIZE = 0.15  # The share within which two objects of one name are the same size.
_SCAN_ROUNDING = 0.05  # Metres to which a side from a scan is rounded.
_MOST_UNSURE = 60  # Objects whose being counted is weighed one by one. The rest are taken as they most likely are.
_SETTLED_COUNT = 0.55
_UNLIKELY = 0.12  # A count's range leaves out this much probability at each end.


def measure_quantity(grounder: Grounder, node: Node) -> Quantity:
    if not isinstance(node, Call):
        return _constant(call("plus", node, 0), float(node), "count")
    if node.op in METRES_IN:
        if node.numbers[0] < 0:
            raise Unmeasurable("not_understood", "negative_length")
        return replace(_constant(node, node.numbers[0] * METRES_IN[node.op], "length"), unit=node.op)
    if node.op == "convert":
        return _convert(grounder, node)
    if node.op in ("minus", "plus", "ratio"):
        return _calculate(grounder, node)
    if node.op == "count":
        return _count(grounder, node)
    if node.op == "walk":
        route = plan_route(grounder, call("route", *node.args))
        return replace(_constant(node, route.metres, "length"), agreement=route.agreement, objects=route.objects)
    return _measure_distance(grounder, node) if node.op == "distance" else _measure_size(grounder, node)


def measure_metres(grounder: Grounder, node: Node) -> Floats:
    """Return the (samples,) metres of a quantity that must be a length."""
    quantity = measure_quantity(grounder, node)
    if quantity.dimension != "length":
        raise Unmeasurable("not_understood", "no_unit")
    if quantity.value < 0:
        raise Unmeasurable("not_understood", "negative_length")
    require_whole(quantity)
    return quantity.samples


def require_whole(quantity: Quantity) -> None:
    """Refuse a quantity that is only a lower bound."""
    if quantity.at_least:
        raise Unmeasurable("ambiguous", "seen_in_part", thing=quantity.question.args[0])


def _constant(question: Call, value: float, dimension: Dimension) -> Quantity:
    return Quantity(question=question, value=value, samples=np.full(COUNT, value), dimension=dimension)


def _summarise(grounder: Grounder, question: Call, samples: Floats, leeway: float, share: float) -> Quantity:
    """Return the value that most samples agree with, within `leeway` or `share` of it."""
    samples, weights = np.broadcast_to(samples, COUNT), grounder.viewpoint.weights
    alike = np.abs(samples[:, None] - samples) <= np.maximum(leeway, share * np.abs(samples[:, None]))
    support = alike[(alike @ weights).argmax()] * 1.0
    order = np.argsort(samples)
    totals = (weights * support)[order].cumsum()
    value = float(samples[order][np.searchsorted(totals, totals[-1] / 2)])
    agreement = float(grounder.viewpoint.mean(support))
    return Quantity(question=question, value=value, samples=samples, agreement=agreement, support=support)


def _convert(grounder: Grounder, question: Call) -> Quantity:
    quantity, unit = measure_quantity(grounder, question.args[0]), op_of(question.args[1])
    if quantity.dimension not in ("length", "area"):
        raise Unmeasurable("not_understood", "mixed_units")
    return replace(quantity, unit=unit)


def _calculate(grounder: Grounder, question: Call) -> Quantity:
    parts = tuple(measure_quantity(grounder, argument) for argument in question.args)
    first = parts[0]
    if any(part.dimension != first.dimension or len(part.sides) == 3 for part in parts):
        raise Unmeasurable("not_understood", "mixed_units")
    for part in parts:
        require_whole(part)
    if question.op == "ratio" and not parts[1].samples.all():
        raise Unmeasurable("ambiguous", "no_ratio")
    operation = {"plus": np.add, "minus": np.subtract, "ratio": np.divide}[question.op]
    dimension = "ratio" if question.op == "ratio" else first.dimension
    samples = operation.reduce([part.samples for part in parts])
    exact = dimension == "count"
    result = _summarise(grounder, question, samples, 0 if exact else _LEEWAY, 0 if exact else _SHARE)
    objects = tuple(dict.fromkeys(index for part in parts for index in part.objects))
    agreement = min(result.agreement, *(part.agreement for part in parts))
    value = result.value if exact else float(operation.reduce([part.value for part in parts]))
    return replace(result, value=value, dimension=dimension, parts=parts, objects=objects, agreement=agreement)


def _count(grounder: Grounder, question: Call) -> Quantity:
    (node,), viewpoint, config = question.args, grounder.viewpoint, grounder.config
    if (absence := weigh_absence(grounder, node)) is not None:
        return replace(_constant(question, 0, "count"), agreement=absence)
    things = grounder.select(node, counting=True)
    counted = things.scores * grounder.weigh_existence(things)
    if viewpoint.used and any(condition.op == "bearing" for condition in conditions_of(node)):
        if viewpoint.used.inferred:  # A person who describes where they stand counts what they can make out.
            counted = counted * sigmoid((config.count_range - viewpoint.measure_gaps(things.boxes)) / 0.5)
        counted = counted * (1 - 0.7 * grounder.map.walled_off(viewpoint.poses.positions, things.indices))
    order = np.argsort(np.abs(viewpoint.mean(counted) - 0.5))
    unsure, sure = order[:_MOST_UNSURE], round(float(viewpoint.mean(counted)[order[_MOST_UNSURE:]].round().sum()))
    by_number = np.pad(tally(counted[:, unsure], len(unsure)), ((0, 0), (sure, 0)))
    if viewpoint.used and viewpoint.used.inferred and conditions_of(node):
        by_number[:, 0] *= config.counted_presupposed  # People seldom ask how many there are where there are none.
        viewpoint.presuppose(by_number.sum(axis=1))
        by_number /= by_number.sum(axis=1, keepdims=True)
    number = int(viewpoint.mean(by_number).argmax())
    likeliest = np.argsort(-viewpoint.mean(counted * by_number[:, number, None]), kind="stable")[:number]
    objects, agreement = sorted(things.indices[column] for column in likeliest), viewpoint.mean(by_number)[number]
    likely = viewpoint.mean(by_number)
    if grounder.map.survey:
        missed = estimate_missed(grounder.map, name_of(node) or "thing", number)
        grounder.completeness, likely = min(grounder.completeness, missed[0]), np.convolve(likely, missed)
        if not number:
            require_evidence_of_none(grounder, node, float(viewpoint.mean(counted).max(initial=0)))
    fewest, most = np.searchsorted(likely.cumsum(), [_UNLIKELY, 1 - _UNLIKELY]).tolist()
    often_missed = grounder.map.survey and not is_seldom_missed(grounder.map, name_of(node))
    return Quantity(
        question=question,
        value=number,
        samples=draw(by_number, seed=len(things.indices) + sum(1 for _ in walk(node))) * 1.0,
        dimension="count",
        agreement=float(agreement),
        support=by_number[:, number],
        objects=tuple(objects),
        bounds=(min(fewest, number), None if often_missed and most > number else max(most, number)),
        settled=bool(grounder.map.scanned and viewpoint.used is None and agreement > _SETTLED_COUNT),
    )


def _measure_distance(grounder: Grounder, question: Call) -> Quantity:
    """Where a name fits several objects, the distance is to the nearest of them."""
    viewpoint = grounder.viewpoint
    node, origin = question.args
    if op_of(node) == "me" or name_of(node) == "floor":
        node, origin = origin, node
    things = grounder.select_anchors(node, most=len(grounder.map.objects))
    gaps = np.where(things.relative > 0.5, measure_gaps(grounder, origin, things), np.inf)
    if not np.isfinite(gaps.min(axis=1)).all():
        raise Unmeasurable("ambiguous", "same_object")
    column = int(np.bincount(np.broadcast_to(gaps.argmin(axis=1), COUNT), viewpoint.weights).argmax())
    objects, walled = [things.indices[column]], False
    if op_of(origin) == "me":
        position = np.array([viewpoint.poses.find_likeliest(viewpoint.weights)[0][:2]])
        walled = objects[0] >= 0 and bool(grounder.map.walled_off(position, objects).any())
        if viewpoint.poses.stated:  # The samples are shaken, and the stated pose is exact.
            gaps = gaps - np.median(gaps[:, column]) + things.boxes.gaps_from(position)[0, column]
    elif name_of(origin) != "floor":
        anchors = grounder.select_anchors(origin)
        apart = anchors.boxes.gaps(things.boxes)[:, column] + 1e3 * (viewpoint.mean(anchors.relative) < 0.5)
        objects.append(anchors.indices[int(np.where(anchors.differ_from(things)[:, column], apart, np.inf).argmin())])
    for own in (origin, node):
        if op_of(own) != "me" and name_of(own) != "floor" and not grounder.select_place(own):
            grounder.pick(own)  # This notes whether several fit.
    result = _summarise(grounder, question, np.maximum(gaps.min(axis=1), 0), _LEEWAY, _SHARE)
    return replace(result, objects=tuple(index for index in objects if index >= 0), walled=walled)


def _measure_size(grounder: Grounder, question: Call) -> Quantity:
    (node,), scale = question.args, question.op
    name = canonical(name_of(node))
    if (name == "ceiling" and scale in ("height", "elevation")) or (op_of(node) == "room" and scale == "height"):
        return _constant(question, measure_ceiling(grounder.map), "length")
    if op_of(node) == "room" or name == "floor" or is_room(grounder.map, name):
        return measure_room(grounder, question)
    picked = grounder.pick_each(node)
    indices, columns = np.unique(picked, return_inverse=True)
    values = measure_scale(grounder.map, indices.tolist(), scale)
    result = _summarise(grounder, question, values[columns], 0.02, _SAME_SIZE)
    index = int(np.bincount(picked, grounder.viewpoint.weights * result.support).argmax())
    found, value = grounder.map.objects[index], float(values[indices == index][0])
    sides = [measure_scale(grounder.map, [index], own)[0] for own in ("length", "depth", "height") if scale == "size"]
    if found.frames and scale != "area":
        value, *sides = (
            max(round(own / _SCAN_ROUNDING), scale != "elevation") * _SCAN_ROUNDING for own in (value, *sides)
        )
    return replace(
        result,
        value=value,
        dimension="area" if scale == "area" else "length",
        sides=tuple(map(float, sides)),
        objects=(index,),
        at_least=found.partial and scale != "elevation",
    )
