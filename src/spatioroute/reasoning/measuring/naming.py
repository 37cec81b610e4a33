"""Questions that are answered with a thing's name."""

from collections import defaultdict

import numpy as np

from spatioroute.fitted import load_weights, softmax
from spatioroute.geometry import Floats
from spatioroute.mapping.names import canonical
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.choices import CHOICES
from spatioroute.reasoning.grounding.colors import WEIGHTS
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.selection import Selection
from spatioroute.reasoning.grounding.viewpoint import angle_of
from spatioroute.reasoning.measuring.quantities import UNSEEN_FACTOR, measure_quantity, require_whole
from spatioroute.reasoning.measuring.truths import measure_truth
from spatioroute.reasoning.placing.model import class_of
from spatioroute.reasoning.queries import Call, Node, call, conditions_of, name_of, op_of, type_of
from spatioroute.reasoning.results import Choice, Things
from spatioroute.reasoning.samples import COUNT, wrap

_MOST_CANDIDATES = 40  # The objects that fit best are ranked.
_MOST_LISTED = 8
_FITS = 0.5  # From this score, an object counts as fitting a description.
_SURELY_FITS = 0.6  # From this it is a right answer, though people might name another.


def name_things(grounder: Grounder, question: Call) -> Things:
    """Return all that fit, led by the one that people would name. training/answers.py fits how they choose."""
    (node,), viewpoint, names = question.args, grounder.viewpoint, grounder.map.names
    things, features, related = compute_salience(grounder, node)
    chosen = any(condition.op in CHOICES for condition in conditions_of(node))
    votes = softmax(
        features[..., 0] if chosen else features @ load_weights(WEIGHTS)["related" if related else "directed"]
    )
    best = things.scores.max(axis=1)
    viewpoint.presuppose(best + 0.05)
    grounder.doubt(float(viewpoint.mean(best)))
    fits, shares = viewpoint.mean(things.scores), viewpoint.mean(votes)
    if fits.max() > _SURELY_FITS and not (viewpoint.used and viewpoint.used.inferred):
        shares = shares * (fits > _FITS)  # However striking it is, a thing that does not fit is a wrong answer.
    asked = canonical(name_of(node))
    labelled = sum(names[index] == asked for index in grounder.map.things) > 1 and any(
        condition.op != "bearing" for condition in conditions_of(node)
    )
    keys = [str(index) if labelled else names[index] for index in things.indices]
    totals: dict[str, float] = defaultdict(float)
    for key, share in zip(keys, (shares / shares.sum()).tolist(), strict=True):
        totals[key] += share
    winner = max(totals, key=totals.__getitem__)
    first, *others = np.argsort(-shares - [key == winner for key in keys], kind="stable")
    columns = [first, *(column for column in others if fits[column] > _FITS)][:_MOST_LISTED]
    return Things(
        question=question,
        objects=tuple(things.indices[column] for column in columns),
        labelled=labelled,
        agreement=totals[winner],
        support=votes[:, first],
        settled=bool(fits[first] > _SURELY_FITS),
    )


def compute_salience(grounder: Grounder, node: Node) -> tuple[Selection, Floats, bool]:
    """Return the things that fit best, (samples, things, features) of what draws people to one, and whether the
    description goes by another thing."""
    object_map, viewpoint, weights = grounder.map, grounder.viewpoint, load_weights(WEIGHTS)
    things = grounder.select(node)
    if not things.indices:
        raise Unmeasurable("not_found", "nothing_fits", thing=node)
    things = things.take(np.argsort(-viewpoint.mean(things.scores), kind="stable")[:_MOST_CANDIDATES])
    boxes, names = things.boxes, [object_map.names[index] for index in things.indices]
    gaps: Floats = np.zeros((COUNT, len(boxes)))
    miss = twin = gaps[0]
    conditions = [condition for condition in conditions_of(node) if condition not in grounder.skipped]
    anchors = [own for condition in conditions for own in condition.things if name_of(own)]
    anchors = [own for own in anchors if canonical(name_of(own)) not in ("wall", "floor", "ceiling", "corner")]
    if anchors:
        meant = grounder.pick(anchors[0])
        gaps = gaps + meant.scores @ meant.boxes.gaps(boxes)
        miss = meant.scores @ np.linalg.norm(meant.boxes.centres[:, None, :2] - boxes.centres[:, :2], axis=2)
        twin = np.isin(names, [object_map.names[index] for index in meant.indices]) * 1.0
    elif viewpoint.used:
        gaps = viewpoint.measure_gaps(boxes)
    for condition in (own for own in conditions if own.op == "bearing" and viewpoint.oriented):
        off = np.abs(wrap(viewpoint.measure_bearings(boxes) - angle_of(condition.args[0])))
        miss = np.maximum(off - viewpoint.measure_girths(boxes), 0) / 30
    columns = (
        np.log(things.scores + 1e-3),
        np.log(gaps + 0.3),
        np.minimum(miss, 3),
        np.log(np.sort(boxes.sizes, axis=1)[:, 1:].prod(axis=1) + 0.01),
        np.minimum(boxes.bottoms - object_map.floor, 2),
        np.log(grounder.weigh_existence(things) + 1e-3),
        weights["salience"][[class_of(name, weights.index) for name in names]],
        twin,
        np.isin(names, list(viewpoint.mentioned)) * 1.0,
    )
    return things, np.stack(np.broadcast_arrays(*columns), axis=-1), bool(anchors)


def choose_between(grounder: Grounder, question: Call) -> Choice:
    """Return which of the things that a question offers is the nearest, the tallest, or on the left."""
    (condition,), options, viewpoint = question.conditions, question.things, grounder.viewpoint
    if any(op_of(option) in ("me", "room", "corner", "centre") for option in options):
        raise Unmeasurable("not_understood", "no_object")
    scaled = condition.op in ("most", "least") and type_of(condition.args[0]) == "scale"
    if condition.numbers or not (
        condition.op in ("nearest", "farthest") or (scaled and op_of(condition.args[0]) != "brightness")
    ):
        return _choose_by_condition(grounder, question)
    if scaled:
        parts = tuple(measure_quantity(grounder, call(op_of(condition.args[0]), option)) for option in options)
        values = np.log(np.column_stack([part.samples for part in parts]) + 0.01) / grounder.config.size_blur
    else:
        parts = tuple(measure_quantity(grounder, call("distance", option, condition.things[0])) for option in options)
        values = np.column_stack([part.samples for part in parts]) / grounder.config.gap_blur
    if len({part.objects[:1] for part in parts}) < len(parts):
        raise Unmeasurable("ambiguous", "same_object")
    highest = condition.op in ("most", "farthest")
    votes = softmax(values if highest else -values)
    best = int(viewpoint.mean(votes).argmax())
    for other in (*parts[:best], *parts[best + 1 :]):
        smaller, larger = (other, parts[best]) if highest else (parts[best], other)
        if UNSEEN_FACTOR * smaller.value > larger.value:
            require_whole(smaller)
    objects = dict.fromkeys(index for part in (parts[best], *parts) for index in part.objects)
    agreement = float(viewpoint.mean(votes)[best])
    return Choice(
        question=question,
        winner=options[best],
        parts=parts,
        objects=tuple(objects),
        agreement=agreement,
        support=votes[:, best],
    )


def _choose_by_condition(grounder: Grounder, question: Call) -> Choice:
    options = question.things
    if question.conditions[0].op in CHOICES:
        indices = [grounder.pick_likeliest(option) for option in options]
        scores = grounder.narrow(grounder.select_indices(indices), question.conditions, counting=True).scores
    else:
        truths = [measure_truth(grounder, call("is", option, *question.conditions)) for option in options]
        scores = np.array([[truth.agreement if truth.holds else 1 - truth.agreement for truth in truths]])
        indices = [index for truth in truths for index in truth.objects[:1] or (0,)]
    means = grounder.viewpoint.mean(scores)
    best = int(means.argmax())
    grounder.doubt(float(means[best]))
    return Choice(
        question=question,
        winner=options[best],
        objects=(indices[best],),
        agreement=float(means[best] / (means.sum() + 1e-9)),
    )
