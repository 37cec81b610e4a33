"""Adds to a reading what its words say of rooms. The parser knows single rooms, and passes those words over."""

import re

from spatioroute.reasoning.queries import Call, Node, Query, call, conditions_of, name_of, op_of, rewrite, walk

_THIS_ROOM = re.compile(
    r"\bin (?:this room|here|the (?:same room as me|room (?:that )?i(?: a|')m in))\b", re.IGNORECASE
)
_SAME_ROOM = re.compile(r"\bsame room\b", re.IGNORECASE)
_WHICH_ROOM = re.compile(r"\b(?:which|what) room\b", re.IGNORECASE)
_STANDING_IN = re.compile(
    r"\b(?:i am|i'm|we are|we're)(?: now| standing| sitting)* in(?:side)? (?:the|my|our|a) "
    r"((?:\w+ )?room(?: \d+)?|\w+(?: \d+)?)",
    re.IGNORECASE,
)


def add_rooms(query: Query, text: str) -> Query:
    """Return a question's query, kept to the asker's room where the words say so."""
    questions = query.questions
    if _THIS_ROOM.search(text):
        questions = tuple(_keep_to_this_room(question) for question in questions)
    if _SAME_ROOM.search(text):
        questions = tuple(rewrite(question, _share_room) for question in questions)
    if _WHICH_ROOM.search(text):
        questions = tuple(
            call("room_of", *own.args) if isinstance(own, Call) and own.op == "where" else own for own in questions
        )
    return Query((*query.stance, *questions))


def read_room_stance(text: str) -> tuple[Call, ...]:
    """Return the last place that a situation says the asker is in. It counts only if the map has such a room."""
    return tuple(call("stand_in", name.lower()) for name in _STANDING_IN.findall(text)[-1:] if len(name) < 50)


def _keep_to_this_room(question: Node) -> Node:
    def keep(node: Node) -> Node | None:
        if not (isinstance(node, Call) and node.op in ("count", "exists", "name", "all")):
            return None
        things, *rest = node.args
        if op_of(things) not in ("", "objects") or {"in_room", "same_room"} & set(map(op_of, walk(things))):
            return None
        name = filter(None, [name_of(things)])
        return call(node.op, call("objects", *name, *conditions_of(things), call("same_room", call("me"))), *rest)

    return rewrite(question, keep)


def _share_room(node: Node) -> Node | None:
    return call("same_room", *node.args) if isinstance(node, Call) and node.op in ("same_wall", "near") else None
