"""Questions that are answered with yes or no."""

from dataclasses import replace
from functools import reduce

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Boxes
from spatioroute.mapping.names import ROOMS, canonical
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.choices import CHOICES
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.names import match_name
from spatioroute.reasoning.grounding.rooms import is_room, score_in_room
from spatioroute.reasoning.grounding.selection import Selection
from spatioroute.reasoning.measuring.fitting import measure_fit
from spatioroute.reasoning.measuring.history import find_changes
from spatioroute.reasoning.measuring.labels import score_room_types
from spatioroute.reasoning.measuring.misses import (
    estimate_missed,
    require_evidence_of_none,
    weigh_absence,
)
from spatioroute.reasoning.measuring.quantities import UNSEEN_FACTOR, measure_quantity, require_whole
from spatioroute.reasoning.measuring.walking import find_obstacles, score_stride
from spatioroute.reasoning.queries import METRES_IN, Call, call, conditions_of, name_of, op_of, walk
from spatioroute.reasoning.results import Quantity, Result, Truth

_THERE = 0.3  # The share of the things that were missed which would lie in the place that is asked about.
_EQUAL = 0.05  # The share within which two lengths are the same.
_EQUAL_STATED = 0.1  # Metres. A length is never farther than this from a number that it is said to equal.
_TOWARD_VIEWER = {"near": "near", "on": "holding", "inside": "holding", "under": "above", "opposite": "opposite"}


def measure_truth(grounder: Grounder, question: Call) -> Truth:
    op = question.op
    if op in ("not", "and", "or"):
        return _combine(grounder, question)
    if op == "fits":
        return measure_fit(grounder, question)
    if op == "exists" and (absence := weigh_absence(grounder, question.args[0])) is not None:
        return Truth(question=question, holds=False, agreement=absence)
    if (
        op == "exists"
        and grounder.lenient
        and (name := name_of(question.args[0]))
        and not match_name(grounder.map, name).any()
    ):
        grounder.doubt(0)  # It is only a guess that what was not found is not there.
        return Truth(question=question, holds=False)
    if op in ("exists", "is", "all"):
        return _check_viewer(grounder, question) if op_of(question.args[0]) == "me" else _check(grounder, question)
    if op == "moved":
        changes = find_changes(grounder, question)
        return _restate(question, changes, bool(changes.objects or changes.gone))
    if op == "clear" and question.of_type("direction", "quantity", "number") and not question.things:
        probabilities, obstacles = score_stride(grounder, question)
        return _decide(grounder, question, probabilities, obstacles.objects, (obstacles,))
    if op == "clear":
        obstacles = find_obstacles(grounder, call("obstacle", *question.things))
        return _restate(question, obstacles, obstacles.clear)
    if op == "blocks":
        obstacles = find_obstacles(grounder, call("obstacle", *question.things[1:]))
        suspects = grounder.select_definite(question.things[0])
        likely = np.compress(grounder.viewpoint.mean(suspects.relative) > 0.5, suspects.indices)
        return _restate(question, obstacles, bool(np.isin(likely, obstacles.met).any()))
    parts = tuple(measure_quantity(grounder, argument) for argument in question.args)
    objects = tuple(dict.fromkeys(index for part in parts for index in part.objects))
    scores = _score_division(question, parts) if op in ("odd", "even", "divisible") else _score_comparison(op, *parts)
    return _decide(grounder, question, scores, objects, parts)


def _decide(
    grounder: Grounder, question: Call, scores: Floats, objects: tuple[int, ...], parts: tuple[Result, ...] = ()
) -> Truth:
    """Return yes or no, from the (samples or 1,) probability of yes."""
    yes = float(grounder.viewpoint.mean(scores))
    holds, support = yes >= 0.5, scores if yes >= 0.5 else 1 - scores
    return Truth(
        question=question, holds=holds, agreement=max(yes, 1 - yes), support=support, objects=objects, parts=parts
    )


def _restate(question: Call, part: Result, holds: bool) -> Truth:
    return Truth(
        question=question,
        holds=holds,
        agreement=part.agreement,
        objects=part.objects,
        parts=(part,),
        settled=part.settled,
    )


def _combine(grounder: Grounder, question: Call) -> Truth:
    parts = tuple(measure_truth(grounder, part) for part in question.args if isinstance(part, Call))
    if question.op == "not":
        return replace(_restate(question, parts[0], not parts[0].holds), support=parts[0].support)
    scores = [np.atleast_1d(part.support if part.holds else 1 - part.support) for part in parts]
    objects = tuple(dict.fromkeys(index for part in parts for index in part.objects))
    truth = _decide(
        grounder, question, reduce(np.minimum if question.op == "and" else np.maximum, scores), objects, parts
    )
    return replace(truth, agreement=min(truth.agreement, max(part.agreement for part in parts)))


def _check(grounder: Grounder, question: Call) -> Truth:
    """Check things against conditions. A name that fits several means any of them, or with `all` each of them."""
    node, conditions, viewpoint = question.args[0], question.conditions, grounder.viewpoint
    if any(condition.op == "several" for condition in conditions):
        raise Unmeasurable("not_understood", "not_understood")
    if question.op == "is":
        things = grounder.select_definite(node)
        things = things.with_scores(things.relative ** (2 if conditions_of(node) else 0.5))
        grounder.pick(node)  # This notes whether several fit.
    else:
        things = grounder.select(node, counting=True)
        chances = grounder.weigh_existence(things)
        things = things.with_scores(things.scores * chances)
    if not things.indices:
        raise Unmeasurable("not_found", "nothing_fits", thing=node)
    # "Is the sofa the nearest?" compares the only sofa with everything else, and one chair with the other chairs.
    peers = things.indices
    if any(op_of(part) in CHOICES for part in walk(*conditions)):
        kin = {index for own in peers for index in grounder.map.named(grounder.map.names[own])} | {*peers}
        peers = sorted(kin if len(kin) > 1 else kin | {*grounder.map.things})
    meets = grounder.narrow(grounder.select_indices(peers), conditions, counting=True).scores
    meets = meets[:, [peers.index(index) for index in things.indices]]
    if question.op == "all":
        grounder.doubt(float(viewpoint.mean(things.scores.max(axis=1))))
        telling = things.scores * (1 - meets)  # These are the exceptions.
    else:
        telling = things.scores * meets
    scores = 1 - telling.max(axis=1) if question.op == "all" else telling.max(axis=1)
    if question.op == "exists":
        scores = _score_any(telling / np.maximum(chances, 1e-9), chances)
    # Where nothing tells, the answer is about the thing that is likeliest to be meant.
    column = int(viewpoint.mean(telling * (telling > 0.3) + 1e-3 * (things.scores + telling)).argmax())
    truth = _decide(grounder, question, scores, (things.indices[column],))
    if question.op == "all" and truth.holds:
        return replace(truth, objects=tuple(np.compress(viewpoint.mean(things.scores) > 0.5, things.indices).tolist()))
    if question.op == "exists" and not truth.holds:
        if grounder.map.survey and (name := name_of(node)):
            grounder.completeness = float(estimate_missed(grounder.map, name, len(things.indices) - 1)[0] ** _THERE)
        require_evidence_of_none(grounder, node, float(viewpoint.mean(telling).max()))
        return replace(truth, objects=())
    pose = viewpoint.find_pose(truth.support)
    return replace(truth, walled=bool(pose and grounder.map.walled_off(np.array([pose[:2]]), truth.objects).any()))


def _score_any(scores: Floats, chances: Floats) -> Floats:
    """Return each sample's expected best score among (samples, things), where each thing is there with its chance."""
    order = np.argsort(-scores, axis=1, kind="stable")
    none_better = np.cumprod(np.column_stack([np.ones(len(scores)), 1 - chances[order[:, :-1]]]), axis=1)
    return np.asarray((np.take_along_axis(scores, order, axis=1) * chances[order] * none_better).sum(axis=1))


def _check_viewer(grounder: Grounder, question: Call) -> Truth:
    """Check the asker against conditions, by turning each round: "am I near the door?" is "is the door near me?"."""
    if len(question.conditions) != 1:
        return _combine(
            grounder, call("and", *(call("is", call("me"), own) for own in question.conditions or [call("alone")] * 2))
        )
    (condition,), viewpoint = question.conditions, grounder.viewpoint
    if condition.op in ("not", "and", "or"):
        return _combine(grounder, call(condition.op, *(call("is", call("me"), own) for own in condition.conditions)))
    if condition.op == "in_room":
        kind, rooms = canonical(condition.texts[0]), grounder.map.rooms
        if not is_room(grounder.map, kind):
            raise Unmeasurable("not_spatial", "unchecked", words=kind)
        if kind not in ROOMS or (len(rooms) > 1 and rooms.named(kind)):
            return _decide(grounder, question, score_in_room(grounder.map, kind, viewpoint.poses.positions), ())
        votes = score_room_types(grounder)
        grounder.doubt(float(viewpoint.mean(votes.sum(axis=1))))  # Nothing may show what kind of room it is.
        return _decide(grounder, question, votes[:, list(ROOMS).index(kind)], ())
    if condition.op == "within":
        return measure_truth(
            grounder, call("at_most", call("distance", call("me"), condition.args[1]), condition.args[0])
        )
    if condition.op == "far":  # One is far from the chairs only if one is far from all of them.
        return _check(grounder, call("all", condition.things[0], call("far", call("me"))))
    if condition.op == "same_room":
        return _check(grounder, call("is", condition.things[0], call("same_room", call("me"))))
    places = any(op_of(node) in ("corner", "centre") for node in condition.things)
    if condition.op in _TOWARD_VIEWER and not places:
        return _check(grounder, call("is", condition.things[0], call(_TOWARD_VIEWER[condition.op], call("me"))))
    if condition.op not in ("near", "between", "side"):
        raise Unmeasurable("not_understood", "no_object")
    x, y, _ = viewpoint.poses.find_likeliest()[0]
    body = Boxes(np.array([[x, y, grounder.map.floor + 0.85]]), np.array([[0.3, 0.3, 1.7]]), np.zeros(1))
    return _decide(
        grounder, question, grounder.narrow(Selection.of_places(body), [condition], counting=True).scores[:, 0], ()
    )


def _score_division(question: Call, parts: tuple[Quantity, ...]) -> Floats:
    divisor = question.numbers[-1] if question.op == "divisible" else 2
    if parts[0].dimension != "count" or divisor < 1:
        raise Unmeasurable("not_understood", "mixed_units")
    return np.asarray((parts[0].samples % divisor == (question.op == "odd")) * 1.0)


def _score_comparison(op: str, first: Quantity, second: Quantity) -> Floats:
    if first.dimension != second.dimension and {first.dimension, second.dimension} != {"count", "ratio"}:
        raise Unmeasurable(
            "not_understood", "no_unit" if "count" in (first.dimension, second.dimension) else "mixed_units"
        )
    smaller, larger = sorted((first, second), key=lambda part: part.value)
    stated = larger.question.op in METRES_IN or not larger.objects
    if stated or UNSEEN_FACTOR * smaller.value > larger.value or op == "equal":
        require_whole(smaller)
    excess = first.samples - second.samples
    if first.dimension == second.dimension == "count":
        holds = {"more": excess > 0, "less": excess < 0, "at_least": excess >= 0, "at_most": excess <= 0}
        return np.asarray(holds.get(op, excess == 0) * 1.0)
    blur = 0.005 + 0.005 * larger.value
    if op == "equal":
        exact = first.question.op in METRES_IN or second.question.op in METRES_IN
        leeway = min(_EQUAL * larger.value, _EQUAL_STATED if exact else np.inf)
        return sigmoid((leeway - np.abs(excess)) / min(blur, leeway / 4 + 1e-6))
    signed = excess if op in ("more", "at_least") else -excess
    return np.where(np.abs(excess) < 1e-4, op.startswith("at_"), sigmoid(signed / blur))
