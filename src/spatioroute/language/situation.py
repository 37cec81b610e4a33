"""Joins what a situation states outright, which the parser reads, to what it implies, which the fitted placer reads."""

import re
from functools import lru_cache

from spatioroute.language.clues import Token, encode_clues, find_mentions, split_tokens
from spatioroute.language.reading import LONGEST, Parser, Reading, parse
from spatioroute.language.rooms import read_room_stance
from spatioroute.mapping.names import canonical
from spatioroute.reasoning.placing.model import Clue
from spatioroute.reasoning.placing.stance import Situation, split_moves
from spatioroute.reasoning.queries import Call, Node, call, name_of

# Each statement in the words that the placer was fitted on.
_OPENINGS = {
    "at": "i am standing by",
    "sit": "i am sitting on",
    "use": "i am using",
    "face": "i am facing",
    "back_to": "my back is to",
    "have": "there is",
}
_BEARINGS = {"ahead": "in front of me", "behind": "behind me", "left": "on my left", "right": "on my right"}


def read_stance(text: str, parser: Parser = parse) -> tuple[Call, ...]:
    """Return what a situation states outright. It ends in `lost` if a denial or a number was not understood."""
    reading = parser("situation", text[-LONGEST:]) if text.strip() else Reading()
    if reading.query is None:
        return read_room_stance(text[-LONGEST:])
    dropped = any(word[-1].isdigit() or word in ("not", "n't", "never", "no") for word in reading.unused)
    return (*read_room_stance(text[-LONGEST:]), *reading.query.stance, *[call("lost")] * dropped)


@lru_cache(maxsize=256)
def build_situation(stance: tuple[Call, ...], text: str = "") -> Situation:
    """Return a situation's clues. They come from its own words, unless some of those no longer hold."""
    statements, moves = split_moves(stance)
    tokens: list[Token] = []
    if not moves and not any(statement.op == "ignore" for statement in stance):
        sentences = [split_tokens(sentence) for sentence in re.split(r"(?<=[.!?])\s+", text[-LONGEST:])]
        named = [sentence for sentence in sentences if find_mentions(sentence)]
        # "I am tired" says nothing. But with no name at all, an activity such as "I am cooking" still does.
        tokens = [token for sentence in named or sentences for token in sentence]
    for statement in statements:
        name = _find_name(statement.args[0])
        if name and Token(name, is_name=True) not in tokens:
            tokens += [
                *split_tokens(_OPENINGS[statement.op]),
                Token(name, is_name=True),
                *split_tokens(_restate(statement)),
            ]
    if not (mentions := find_mentions(tokens)):
        return Situation(stance)
    features, context = encode_clues(tokens)
    return Situation(
        stance, tuple(Clue(tokens[place].text, own) for place, own in zip(mentions, features, strict=True)), context
    )


def _find_name(node: Node) -> str:
    return _find_name(node.args[0]) if isinstance(node, Call) and node.op == "either" else canonical(name_of(node))


def _restate(statement: Call) -> str:
    """Return the end of a statement's sentence."""
    direction = statement.args[-1]
    while isinstance(direction, Call) and direction.op == "directly":
        direction = direction.args[0]
    if statement.op != "have" or not isinstance(direction, Call):
        return "."
    if direction.op == "clock":
        return f"at my {direction.numbers[0]:g} o'clock."
    return f"{' '.join(_BEARINGS[part] for part in direction.op.split('_'))}."
