"""Adds to a reading what its words say of rooms. The parser knows single rooms, and passes those words over."""

import re

from spatioroute.language.reading import Reading
from spatioroute.mapping.names import ROOM_WORDS, canonical
from spatioroute.reasoning.queries import Call, Node, Query, call, conditions_of, name_of, op_of, rewrite, walk

_THIS_ROOM = re.compile(r"\b(?:this room|in here|(?:in|does) the room|same room as me)\b")
_ANOTHER_ROOM = re.compile(r"\b(?:the|my|our) (?!whole|entire|same|current)(\w+ room)\b")
_ALL_ROOMS = re.compile(r"\b(?:floor|flat|apartment|house|home)\b")
_STANDING_IN = re.compile(
    r"\b(?:(?:i am|i'm|we are|we're)(?: now| standing| sitting)* in(?:side)?"
    r"|(?:i|then) (?:walk|go|went|move)\w* (?:in)?to)"
    r" (?:the |my |our |a )?"
    r"((?:\w+ )?\w*room(?: \d+)?|\w+(?: \d+)?)"
)
# Ways to pick out a room that the query language cannot say.
_UNSAYABLE = re.compile(
    r"\b(?:the room (?:with|where|that has)|(?:other|next|different|another) \w*rooms?|(?:kitchen|\w+room) floor)\b"
)
_SIZES = ("size", "area", "length", "width")
_COUNTING_ROOMS = 0.8  # The probability of "how many rooms are there?", which the parser writes rightly but doubts.


def add_rooms(reading: Reading, text: str) -> Reading:
    """Return a question's reading, kept to the room that its words mean."""
    assert reading.query is not None
    text, questions, probability = text.lower(), reading.query.questions, reading.probability
    if _THIS_ROOM.search(text):
        questions = tuple(map(_keep_to_this_room, questions))
    elif another := _ANOTHER_ROOM.search(text):
        questions = tuple(_measure_instead(question, another[1]) for question in questions)
    elif _ALL_ROOMS.search(text) and "room" not in text:
        questions = tuple(_measure_instead(question, "floor") for question in questions)
    if "same room" in text:
        questions = tuple(rewrite(question, _share_room) for question in questions)
    if re.search(r"\b(?:which|what) room\b", text):
        questions = tuple(map(_ask_for_room, questions))
    counted = [own.args[0] for own in questions if isinstance(own, Call) and own.op == "count"]
    if (
        probability
        and text.startswith("how many")
        and all(isinstance(own, str) and canonical(own) in ROOM_WORDS for own in counted or [0])
    ):
        probability = max(probability, _COUNTING_ROOMS)
    query = Query((*reading.query.stance, *questions))
    return Reading(query, probability, (*reading.unused, *_find_unsaid(query, text)))


def _find_unsaid(query: Query, text: str) -> list[str]:
    """Return the words about rooms that a query leaves out, such as "small" in "the small bedroom"."""
    rooms = [
        node.texts[0].lower() for node in walk(*query.statements) if isinstance(node, Call) and node.op == "in_room"
    ]
    adjectives = [word for room in rooms for word in re.findall(rf"\bthe (\w+) {re.escape(room)}\b", text)]
    asks_looks = query.operators & {"look", "color", "other"}
    return [] if asks_looks else [*_UNSAYABLE.findall(text), *adjectives]


def read_room_stance(text: str) -> tuple[Call, ...]:
    """Return the last place that a situation says the asker is in. It counts only if the map has such a room."""
    return tuple(call("stand_in", name) for name in _STANDING_IN.findall(text.lower())[-1:] if len(name) < 50)


def _keep_to_this_room(question: Node) -> Node:
    """Return the question, where the first things that it speaks of are those in the asker's room."""
    if {"in_room", "same_room", "room", "centre", "corner", "fits", "look", "color"} & set(map(op_of, walk(question))):
        return question
    spoken_of = (thing for node in walk(question) if isinstance(node, Call) for thing in node.things)
    first = next((thing for thing in spoken_of if op_of(thing) in ("", "objects")), None)
    if first is None or canonical(name_of(first)) in (*ROOM_WORDS, "floor", "ceiling"):
        return question
    kept = call("objects", *filter(None, [name_of(first)]), *conditions_of(first), call("same_room", call("me")))
    return rewrite(question, lambda node: kept if node == first else None)


def _measure_instead(question: Node, name: str) -> Node:
    def change(node: Node) -> Node | None:
        return (
            call(node.op, name)
            if isinstance(node, Call) and node.op in _SIZES and [*map(op_of, node.args)] == ["room"]
            else None
        )

    return rewrite(question, change)


def _share_room(node: Node) -> Node | None:
    return call("same_room", *node.args) if isinstance(node, Call) and node.op in ("same_wall", "near") else None


def _ask_for_room(question: Node) -> Node:
    """Return "which room is it in?" for "where is it?", and "which room is so?" for a question that names no thing."""
    if not (isinstance(question, Call) and question.op in ("where", "name")):
        return question
    if op_of(thing := question.args[0]) == "objects" and not name_of(thing):
        return call("name", call("objects", "room", *conditions_of(thing)))
    return call("room_of", thing) if question.op == "where" else question
