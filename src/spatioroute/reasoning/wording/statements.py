"""Statements of a quantity or a truth, which nest as the parts of a query do."""

from collections.abc import Callable

from spatioroute.reasoning import results
from spatioroute.reasoning.measuring.bearings import find_landmark
from spatioroute.reasoning.queries import Call, conditions_of, name_of, op_of
from spatioroute.reasoning.wording.phrases import (
    add_article,
    describe,
    describe_conditions,
    describe_none,
)
from spatioroute.reasoning.wording.speaker import Speaker

_ADJECTIVES = {
    **{"height": "tall", "length": "long", "width": "wide", "depth": "deep", "elevation": "above the floor"},
    **{"longest_side": "along its longest side", "size": "(length, depth and height)", "area": "in area"},
}
_COMPARISONS = {
    "more": "more than",
    "less": "less than",
    "at_least": "at least",
    "at_most": "at most",
    "equal": "the same as",
}


def _name_amount(quantity: results.Quantity, speaker: Speaker) -> str:
    """Return a phrase such as "the height of the table (0.80 m)", or only the amount if the question stated it."""
    measured = quantity.question.things or quantity.parts
    amount = speaker.amount(quantity, signed=True)
    return f"{describe(quantity.question)} ({amount})" if measured else amount


def state_quantity(result: results.Quantity, speaker: Speaker) -> str:
    """Return a clause such as "the table is 0.80 m tall"."""
    question, amount, objects = result.question, speaker.amount(result), result.objects
    node = question.args[0]
    if question.op == "count":
        what = (
            speaker.list_objects(objects, name_of(node)) if objects else f"no {describe(name_of(node) or 'thing', '')}"
        )
        conditions = describe_conditions(conditions_of(node))
        what = f"one {speaker.name_as(objects[0], name_of(node))}" if len(objects) == 1 else what
        return f"I count {what} {conditions}".strip()
    if question.op == "minus":
        first, second = (_name_amount(part, speaker) for part in result.parts)
        return f"{first} is {amount} {'less' if result.value < 0 else 'more'} than {second}"
    if question.op == "distance" and objects and "me" in map(op_of, question.args) and speaker.pose:
        thing = next(own for own in question.args if op_of(own) != "me")
        hour = speaker.whereabouts(objects[0]).partition(" away")[2]
        walled = " in a straight line, behind a wall" * result.walled
        return f"{speaker.subject(objects[0], thing)} {amount} away{walled}{hour}"
    if len(result.sides) == 2:
        within = " by ".join(speaker.length(side, result.unit) for side in result.sides)
        partly = "I have seen only part of the room: " * result.at_least
        return f"{partly}{describe(question)} is {amount}, within {within}"
    if question.op in _ADJECTIVES and objects:
        hedge = "about " * bool(
            speaker.map.objects[objects[0]].frames and not result.at_least and not speaker.map.estimated
        )
        partly = ", but I have seen only part of it" * result.at_least
        return f"{speaker.subject(objects[0], node)} {hedge}{amount} {_ADJECTIVES[question.op]}{partly}"
    return f"{describe(question)} is {amount}"


def state_truth(result: results.Truth, speaker: Speaker, tell: Callable[[results.Result], str]) -> str:
    """Return a clause that says what was found, whichever way it was asked. `tell` gives any result's sentence."""
    question, objects, negation = result.question, result.objects, "" if result.holds else "not "
    if isinstance(result, results.Fit):
        return _state_fit(result, speaker)
    if question.op in ("not", "and", "or"):
        truths = (part for part in result.parts if isinstance(part, results.Truth))
        return ", and ".join(state_truth(part, speaker, tell) for part in truths)
    quantities = [part for part in result.parts if isinstance(part, results.Quantity)]
    if question.op in _COMPARISONS:
        first, second = (_name_amount(part, speaker) for part in quantities)
        return f"{first} is {negation}{_COMPARISONS[question.op]} {second}"
    if quantities:
        claim = f"divisible by {question.numbers[-1]:g}" if question.op == "divisible" else question.op
        return f"{state_quantity(quantities[0], speaker)}, which is {negation}{claim}"
    if question.op == "blocks":
        return f"{describe(question.args[0])} is {negation}in the way"
    if result.parts:
        said = tell(result.parts[0]).removesuffix(".")
        return said if said.startswith("I ") else said[0].lower() + said[1:]
    node, conditions = question.args[0], describe_conditions(question.conditions)
    if question.op == "all" and result.holds:
        return f"all are {conditions}: {speaker.list_objects(objects)}"
    if not objects:
        return f"you are {negation}{conditions}" if op_of(node) == "me" else f"I have seen {describe_none(node)}"
    landmark = find_landmark(speaker.map, objects[0])
    place = (
        speaker.whereabouts(objects[0]) if speaker.pose else speaker.landmark(landmark) if landmark else "in the room"
    )
    place = ": it is behind a wall" if result.walled else f": it is {place}"
    related = any(name_of(thing) for own in (*conditions_of(node), *question.conditions) for thing in own.things)
    if result.holds and related and not speaker.pose:  # Another landmark would only blur what was asked.
        place = ""
    if question.op == "exists":
        thing = add_article(speaker.name_as(objects[0], name_of(node)))
        return f"there is {thing} {describe_conditions(conditions_of(node))}".strip() + place
    return f"{speaker.subject(objects[0], node)} {negation}{conditions}{place}"


def _state_fit(result: results.Fit, speaker: Speaker) -> str:
    thing, *place = result.question.args
    what = f"that {thing.texts[0]}" if isinstance(thing, Call) and thing.op == "item" else describe(thing)
    where, metres = "".join(f" {describe(own)}" for own in place), speaker.length(result.metres)
    limits = {
        "ceiling": f"fit under the ceiling, at {metres}",
        "gap": f"fit in the gap of {metres}{where}",
        "opening": f"go{where}, which is {metres} wide",
        "floor": f"fit on the free floor{where}",
    }
    sides = " by ".join(map(speaker.length, result.sides))
    return f"{what} ({sides}) would {'not ' * (not result.holds)}{limits[result.limit]}"
