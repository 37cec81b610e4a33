"""The short answer and the sentence for each type of result. The sentence restates what was measured."""

from collections import Counter
from functools import partial, singledispatch
from typing import NamedTuple

import numpy as np

from spatioroute.mapping.names import canonical
from spatioroute.reasoning import results
from spatioroute.reasoning.measuring.bearings import find_landmark
from spatioroute.reasoning.queries import Call, Node, conditions_of, name_of
from spatioroute.reasoning.wording.phrases import (
    add_article,
    count_noun,
    describe,
    describe_conditions,
    describe_direction,
    join_phrases,
    write_name,
    write_sentence,
)
from spatioroute.reasoning.wording.speaker import Speaker
from spatioroute.reasoning.wording.statements import state_quantity, state_truth

# The names of each direction. The first is the usual one, and another is used if the question offers it.
DIRECTION_NAMES = {
    "ahead": ("forward", "front", "ahead"),
    "behind": ("backward", "behind", "back"),
    **{side: (side,) for side in ("left", "right")},
    **{f"ahead_{side}": (f"front-{side}", f"front {side}") for side in ("left", "right")},
    **{f"behind_{side}": (f"back-{side}", f"back {side}") for side in ("left", "right")},
}
_TURNS = ((20, ""), (60, "bear {}"), (135, "turn {}"), (181, "turn around"))
_SPANS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_TOO_SHORT = 0.5  # Seconds under which only the order is told. Frames with equal stamps are nearer than this.


class Wording(NamedTuple):
    answer: str
    sentence: str


@singledispatch
def word(result: results.Result, speaker: Speaker) -> Wording:
    raise NotImplementedError(type(result))


def note_unchecked(conditions: list[Call]) -> str:
    """Return a sentence on the conditions that were passed over, or an empty string."""
    words = describe_conditions(list(dict.fromkeys(conditions)))
    return f" I did not check that it is {words}." if words else ""


def note_rivals(rivals: dict[Node, list[int]], result: results.Result, speaker: Speaker) -> str:
    """Return a sentence for each description that several objects fit, which says which of them was measured."""
    notes = []
    for node, indices in rivals.items():
        if not (used := [index for index in result.objects if index in indices]) or isinstance(
            result, results.Location
        ):
            continue
        other = next((index for index in indices if index not in used), None)
        if isinstance(result, results.Bearing) and speaker.pose and other is not None and used[0] == result.objects[0]:
            notes.append(f" Another is {speaker.whereabouts(other)}.")
        if other is not None and (len(indices) > 2 or not notes):
            many = count_noun(write_name(name_of(node)) or "thing", len(indices))
            notes.append(f" {many} fit that, and this is about {speaker.map.labels[used[0]]}.")
    return "".join(dict.fromkeys(notes))


@word.register
def _word_quantity(result: results.Quantity, speaker: Speaker) -> Wording:
    question, amount = result.question, speaker.amount(result)
    if question.op == "minus" and result.value < 0:
        amount += " fewer" if result.dimension == "count" else " less"
    return Wording(amount, write_sentence(state_quantity(result, speaker)))


@word.register
def _word_truth(result: results.Truth, speaker: Speaker) -> Wording:
    answer = (("no", "yes"), ("false", "true"))["true or false" in speaker.question.lower()][result.holds]
    found = state_truth(result, speaker, lambda part: word(part, speaker).sentence)
    return Wording(answer, f"{answer.title()}, {found}.")


def _name_direction(direction: Node, offered_in: str) -> str:
    """Return a direction's name: the one in the text that offered it, or else the usual one."""
    assert isinstance(direction, Call)
    if direction.op in ("clock", "directly"):
        return (
            f"{direction.numbers[0]:g} o'clock" if direction.numbers else _name_direction(direction.args[0], offered_in)
        )
    names = DIRECTION_NAMES[direction.op]
    return next((name for name in names if name in offered_in.lower()), names[0])


@word.register
def _word_bearing(result: results.Bearing, speaker: Speaker) -> Wording:
    name = partial(_name_direction, offered_in=speaker.question if result.offered else "")
    (index, *anchors), (node, *origins) = result.objects, result.question.things
    place = (
        f"{describe_direction(result.direction, True)} {describe(origins[-1])}"
        if anchors
        else speaker.whereabouts(index)
    )
    said = write_sentence(f"{speaker.subject(index, node)} {place}")
    if result.runner_up:
        said += f" That is a close call between {name(result.direction)} and {name(result.runner_up)}."
    said += f" It is {speaker.landmark(result.landmark)}." if result.landmark else ""
    return Wording(name(result.direction), said + " With no floor on the map, I cannot give a route." * result.no_floor)


@word.register
def _word_location(result: results.Location, speaker: Speaker) -> Wording:
    first, *others = dict.fromkeys(map(speaker.landmark, result.landmarks))
    said = write_sentence(f"{speaker.subject(result.objects[0], result.question.args[0])} {first}")
    return Wording(
        speaker.answer_name(result.landmarks[0].index), said + "".join(f" Another is {other}." for other in others)
    )


@word.register
def _word_position(result: results.Position, speaker: Speaker) -> Wording:
    by, *faced = result.objects
    facing = "".join(", facing it" if index == by else f", facing the {speaker.name(index)}" for index in faced)
    return Wording(speaker.answer_name(by), f"You are by the {speaker.name(by)}{facing}.")


@word.register
def _word_things(result: results.Things, speaker: Speaker) -> Wording:
    first, *others = result.objects
    if result.question.op == "in_view":
        names = join_phrases(list(dict.fromkeys(map(speaker.answer_name, result.objects))))
        return Wording(names, f"I see {speaker.list_objects(result.objects)}.")
    asked, answer = name_of(result.question.args[0]).lower(), speaker.answer_name(first)
    if asked and asked not in speaker.question.lower():  # A purpose gave the name, so that name is the answer.
        answer = asked if speaker.map.names[first] == canonical(asked) else answer
    elif result.labelled:
        answer = speaker.map.labels[first]
    conditions = describe_conditions(conditions_of(result.question.args[0])) or "in the room"
    subject = f"{answer} is" if answer[-1].isdigit() else speaker.subject(first)
    said = write_sentence(f"{subject} {conditions}{f': it is {speaker.whereabouts(first)}' if speaker.pose else ''}")
    return Wording(
        answer, said + (f" So {'is' if len(others) == 1 else 'are'} {speaker.list_objects(others)}." if others else "")
    )


@word.register
def _word_choice(result: results.Choice, speaker: Speaker) -> Wording:
    options, index = result.question.things, result.objects[0]
    name = name_of(result.winner)
    directions = [own.args[0] for own in conditions_of(result.winner) if own.op == "bearing"]
    if name and [canonical(name_of(option)) for option in options].count(canonical(name)) == 1:
        answer = name
    elif directions:  # "The desk on my left, or the one on my right?"
        answer = _name_direction(directions[0], speaker.question)
    else:
        answer = speaker.map.labels[index] if name else speaker.answer_name(index)
    amounts = [speaker.amount(part) for part in result.parts]
    against = f": {amounts.pop(options.index(result.winner))} against {join_phrases(amounts)}" if amounts else ""
    return Wording(
        answer, f"Of those, {describe(result.winner)} is {describe_conditions(result.question.conditions)}{against}."
    )


@word.register
def _word_label(result: results.Label, speaker: Speaker) -> Wording:
    if result.question.op == "room_type":
        return Wording(result.word, f"This looks like {add_article(result.word)}.")
    if result.question.op == "parity":
        return Wording(
            result.word, write_sentence(f"{state_quantity(result.parts[0], speaker)}, which is {result.word}")
        )
    size = "".join(f" size, at {speaker.amount(part)} wide" for part in result.parts)
    return Wording(
        result.word,
        write_sentence(f"{speaker.subject(result.objects[0], result.question.args[0])} {result.word}{size}"),
    )


@word.register
def _word_rooms(result: results.RoomList, speaker: Speaker) -> Wording:
    (node,), names = result.question.args, result.names
    if result.question.op == "room_of":
        subject = speaker.subject(result.objects[0], node) if result.objects else "you are"
        return Wording(names[0], write_sentence(f"{subject} in the {names[0]}"))
    if result.question.op == "name":
        return Wording(names[0], write_sentence(f"{describe(node)} is {describe(names[0])}"))
    listed = join_phrases([count_noun(*pair) for pair in Counter(names).items()])
    if (
        not any(canonical(name).endswith(canonical(name_of(node))) for name in names)
        and canonical(name_of(node)) != "room"
    ):
        listed = f"{count_noun(canonical(name_of(node)), len(names))}, as part of {listed}"
    if result.question.op == "exists":
        return Wording("yes", f"Yes, I have seen {listed}.")
    return Wording(str(len(names)), f"I have seen {listed}.")


def word_range(count: results.Quantity) -> str:
    """Return what a doubtful count may be, such as "2 or 3" or "at least 2"."""
    fewest, most = count.bounds or (round(count.value), None)
    if most is None and fewest:
        return f"at least {fewest}"
    if most is None or most == fewest:
        fewest, most = (fewest - 1, fewest + 1) if fewest else (0, round(count.value) + 1)
    return f"{fewest} {'or' if most == fewest + 1 else 'to'} {most}"


@word.register
def _word_route(result: results.Route, speaker: Speaker) -> Wording:
    goal, steps, first = describe(result.question.args[1]), [], []
    for leg in result.legs:
        if leg.turn is None:
            first.append("along the route" if leg.toward is None else f"toward the {speaker.name(leg.toward)}")
            opening = f"head {first[-1]}"
        else:
            first.append(("forward", "left", "backward", "right")[round(leg.turn / 90) % 4])
            opening = next(words for limit, words in _TURNS if abs(leg.turn) < limit).format(
                "left" if leg.turn > 0 else "right"
            )
        step = (
            f"{opening} and go {speaker.length(leg.metres)}"
            if opening
            else f"go straight on for {speaker.length(leg.metres)}"
        )
        ending = "" if leg.ends_by is None else f", to the {speaker.name(leg.ends_by)}"
        steps.append(write_sentence(f"{step}{', through the doorway' * leg.through_doorway}{ending}"))
    if not steps:
        return Wording("here", f"You are at {goal}.")
    return Wording(first[0], f"{' '.join(steps)} That is {speaker.length(result.metres)} to {goal}.")


@word.register
def _word_obstacles(result: results.Obstacles, speaker: Speaker) -> Wording:
    question = result.question
    directions = [describe_direction(direction) for direction in question.of_type("direction")] or ["ahead of you"]
    way = (
        f"on the straight way to {describe(question.things[0])}"
        if question.things
        else f"within {speaker.length(result.metres)} {directions[0]}"
    )
    if result.clear:
        return Wording("nothing", f"I have seen nothing {way}.")
    met = [*["a wall"] * result.wall, *([speaker.list_objects(result.met)] if result.met else [])]
    answer = "wall" if result.wall else speaker.answer_name(result.met[0]) if result.met else "something"
    return Wording(answer, f"You would meet {', and also '.join(met) or 'something that I cannot name'} {way}.")


@word.register
def _word_sighting(result: results.Sighting, speaker: Speaker) -> Wording:
    thing, place = (
        describe(result.question.args[0]),
        speaker.landmark(result.landmark) if result.landmark else "in the room",
    )
    place = f"{speaker.place(result.gone.centre)}, and it is no longer there" if result.gone else place
    if result.seconds <= 0:
        return Wording("now", f"I see {thing} now, {place}.")
    if result.seconds < _TOO_SHORT:
        return Wording("earlier", f"I last saw {thing} before my newest frame, {place}.")
    unit, span = next((pair for pair in _SPANS if result.seconds >= 2 * pair[1]), _SPANS[-1])
    ago = f"{(count := max(round(result.seconds / span), 1))} {unit}{'s' * (count > 1)}"
    return Wording(f"{ago} ago", f"I last saw {thing} {ago} before my newest frame, {place}.")


@word.register
def _word_changes(result: results.Changes, speaker: Speaker) -> Wording:
    clauses = []
    for index in result.objects:
        found, name, landmark = speaker.map.objects[index], speaker.name(index), find_landmark(speaker.map, index)
        now = speaker.landmark(landmark) if landmark else "in the room"
        if found.came_from is None:
            clauses.append(f"{add_article(name)} is new, {now}")
        else:
            metres, before = (
                float(np.hypot(*(found.centre - found.came_from))),
                speaker.place(np.array(found.came_from)),
            )
            clauses.append(f"the {name} has moved {speaker.length(metres)}, from {before}, and is now {now}")
    clauses += [f"{add_article(found.name)} has gone from {speaker.place(found.centre)}" for found in result.gone]
    names = list(dict.fromkeys([*map(speaker.answer_name, result.objects), *(found.name for found in result.gone)]))
    return Wording(join_phrases(names) or "nothing", " ".join(map(write_sentence, clauses)) or "I have seen no change.")
