"""Reads a question in its context: what was asked before it, and the options that it offers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from spatioroute.language.reading import Parser, Reading, parse
from spatioroute.language.rooms import add_rooms
from spatioroute.language.words import split_words
from spatioroute.reasoning.queries import (
    Call,
    Node,
    Query,
    QueryError,
    call,
    conditions_of,
    name_of,
    op_of,
    rewrite,
    type_of,
    walk,
)
from spatioroute.reasoning.wording.sentences import DIRECTION_NAMES

REMEMBERED = 3  # Earlier exchanges through which a follow-up is traced.
_ANSWERED_BY_NAME = ("name", "which", "obstacle")


def follows_on(reading: Reading) -> bool:
    """Return whether a reading leans on the question before."""
    return reading.query is not None and bool(reading.query.operators & {"it", "those", "again"})


def read_question(
    text: str, history: Sequence[Sequence[str]] = (), options: Sequence[str] = (), parser: Parser = parse
) -> Reading:
    """Return a question's reading. `history` holds earlier questions and their answers, oldest first."""
    reading = parser("question", text)
    if reading.query is None:
        return reading
    earlier, answer = Reading(), ""
    if follows_on(reading) and (history := history[-REMEMBERED:]):
        earlier, answer = read_question(history[-1][0], history[:-1], parser=parser), history[-1][1]
    repeats = "again" in reading.query.operators
    try:
        reading = add_rooms(reading, text)
        query = _offer(_resolve(cast(Query, reading.query), earlier.query, answer), options)
    except QueryError:
        return replace(reading, probability=0)
    trusted = earlier.understood or earlier.query is None or not repeats
    return replace(reading, query=query, probability=reading.probability if trusted else 0)


def _resolve(query: Query, earlier: Query | None, answer: str) -> Query:
    """Return the query with `it` and `again` filled in. The asker stays where the question before put them."""
    before, questions = earlier.questions[-1] if earlier and earlier.questions else None, []
    for question in query.questions:
        topic = _find_topic(before, answer) if before else None
        if isinstance(question, Call) and question.op == "again":
            question = _repeat(before, question, topic)
        questions.append(_fill_it(question, topic))
        before, answer = questions[-1], ""
    places_anew = any(statement.op not in ("turn", "step", "face") for statement in query.stance)
    kept = earlier.stance if earlier and not places_anew else ()
    # "And if I turn right?" replaces "if I turn left", and likewise for a step.
    replaced = {statement.op for statement in query.stance} & {"turn", "step"}
    kept = tuple(statement for statement in kept if statement.op not in replaced)
    return Query((*kept, *query.stance, *questions))


def _fill_it(node: Node, topic: Node | None) -> Node:
    def fill(part: Node) -> Node | None:
        if topic and isinstance(part, Call) and part.op == "those" and op_of(topic) in ("", "objects"):
            return call("objects", *filter(None, [name_of(topic)]), *conditions_of(topic), *part.conditions)
        return topic if op_of(part) == "it" else None

    return rewrite(node, fill)


def _find_subject(question: Node) -> Node | None:
    things = (node for node in walk(question) if type_of(node) in ("objects", "text") and op_of(node) != "me")
    return next(things, None)


def _find_topic(question: Node, answer: str) -> Node | None:
    """Return what "it" means after a question: the thing that its answer named, or else its subject."""
    subject = _find_subject(question)
    if op_of(question) not in _ANSWERED_BY_NAME or answer.strip() in ("unknown", "nothing"):
        return subject
    if isinstance(question, Call) and question.op == "which":
        chosen = call("objects", *question.conditions) if not answer.strip() else answer
        return next((option for option in question.things if name_of(option) == answer.lower()), chosen)
    return call("objects", answer, *conditions_of(subject or "")) if answer.strip() else subject


def _repeat(before: Node | None, again: Call, topic: Node | None) -> Node:
    """Return the question before, about another thing or place, or in another unit."""
    change = again.args[0] if again.args else None
    subject = _find_subject(before) if before else None
    if change is None:
        return before or call("unsupported")
    if type_of(change) == "unit" and isinstance(before, Call):
        return call("convert", before.args[0] if before.op == "convert" else before, change)
    if before is None or subject is None or op_of(before) in ("other", "unsupported"):
        return call("name", call("objects", change)) if type_of(change) == "condition" else call("where", change)
    name, conditions = [name_of(subject)] * bool(name_of(subject)), conditions_of(subject)
    if type_of(change) == "condition" and isinstance(before, Call) and before.op in ("is", "all"):
        return call(before.op, subject, change)
    if type_of(change) == "condition":  # In "and on top of it?", "it" is what the place before went by.
        anchor = next((thing for condition in conditions for thing in condition.things), topic)
        change = call("objects", *name, _fill_it(change, anchor))
    elif not name and (
        anchors := [thing for condition in conditions for thing in condition.things if op_of(thing) != "me"]
    ):
        subject = anchors[0]  # "What is on the desk?" "And the bed?"
    elif (
        op_of(before) in ("count", "exists", "parity") and conditions and name_of(change) and not conditions_of(change)
    ):
        change = call("objects", name_of(change), *conditions)
    return rewrite(before, lambda node: change if node == subject else None)


def _offer(query: Query, options: Sequence[str]) -> Query:
    """Options that are all directions are the directions to choose among."""
    directions = [_read_direction(option) for option in options]
    first = query.questions[0] if query.questions else None
    if not (directions and all(directions) and isinstance(first, Call) and first.op in ("direction", "where")):
        return query
    return Query((*query.stance, call("direction", *first.things, *map(call, directions))))


def _read_direction(option: str) -> str:
    """Return the operator for words such as "front-left", or an empty string."""
    words = set(split_words(option)) - {"-", "to", "on", "in", "of", "the", "my", "me"}
    parts = [op for op in ("ahead", "behind", "left", "right") if words & set(DIRECTION_NAMES[op])]
    return "_".join(parts) if len(parts) == len(words) and "_".join(parts) in DIRECTION_NAMES else ""
