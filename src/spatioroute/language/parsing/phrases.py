"""Tokens to noun phrases, nested as deep as they go: "the mug on the table to my left"."""

import re
from dataclasses import replace
from typing import Any

from spatioroute.language.parsing.tokens import (
    ADJECTIVES,
    ANYTHING,
    BULK,
    COLOR,
    DETERMINERS,
    NUMBER,
    ORDER,
    QUALITY,
    RELATION,
    ROOM,
    SIDE,
    THING,
    WAY,
    Token,
)
from spatioroute.reasoning.query import Relation, Thing, Way

# Tags of whole phrases, beside THING.
PLACE = "PLACE"  # "Behind me" or "on the table", with no noun of its own. Its value is a Thing with no name.
WAYS = "WAYS"  # Directions to choose among. Its value is the choices, and the thing that they are seen from, if any.
PRONOUN = "PRONOUN"

_DEEPEST = 4
_BARE_WAY = re.compile(r"(?:the |my )?\w+")  # As in "the left chair".
_PRONOUNS = {"it", "them", "they", "one", "ones"}
_JOINERS = {"that", "which", "is", "are", "'s", "located", "placed", "situated", "positioned", "sitting", "standing"}
_FACED = ("i am facing", "am i facing", "i facing", "i face", "i am looking at", "am i looking at")
_OCCUPIED = tuple(
    f"{subject} {posture}{place}"
    for subject in ("i am", "am i")
    for posture in ("sitting ", "seated ", "standing ", "lying ", "laying ", "")
    for place in ("on", "in", "on top of")
)
_RESTING = ("is on", "sits on", "stands on", "is sitting on", "is standing on")
Parsed = tuple[Thing, int]  # And the place after its last token.


def phrases_of(tokens: list[Token]) -> list[Token]:
    """The same tokens, with each noun phrase, place and list of directions as one."""
    parser, phrases, place = _Parser(_with_choices(tokens)), [], 0
    while place < len(parser.tokens):
        token = parser.tokens[place]
        if token.tag == WAYS:
            anchor = parser.noun(place + 1) if token.text.endswith(" of") else None
            token, end = replace(token, value=(token.value, anchor and anchor[0])), anchor[1] if anchor else place + 1
        elif noun := parser.noun(place):
            tag = PRONOUN if noun[0].words in _PRONOUNS and not noun[0].names else THING
            token, end = Token(parser.text(place, noun[1]), tag, noun[0]), noun[1]
        elif (found := parser.attached(Thing(definite=False), place))[1] > place:
            token, end = Token(parser.text(place, found[1]), PLACE, found[0]), found[1]
        else:
            end = place + 1
        phrases.append(token)
        place = end
    return phrases


def _with_choices(tokens: list[Token]) -> list[Token]:
    """Joins "left, right or behind me" into one token."""
    shape = "".join(
        {WAY: "w", SIDE: "s"}.get(token.tag) or {",": ",", "or": "o"}.get(token.text, ".") for token in tokens
    )
    joined = list(tokens)
    for listing in reversed(list(re.finditer(r"w(?:[,o]{1,2}w){0,8},?o[ws]", shape))):
        ways = [token for token in tokens[listing.start() : listing.end()] if token.tag in (WAY, SIDE)]
        text = " or ".join(way.text for way in ways) + (
            " of" if ways[-1].text.endswith("behind") and ways[-1].tag == SIDE else ""
        )
        joined[listing.start() : listing.end()] = [Token(text, WAYS, tuple((_name_of(w), w.value) for w in ways))]
    return joined


def _name_of(way: Token) -> str:
    """The words that answer with it: "left" of "on my left-hand side"."""
    if "o'clock" in way.text:
        return next(f"{word} o'clock" for word in way.text.split() if word.isdigit())
    kept = [word for word in way.text.split() if word.startswith(("left", "right", "front", "back", "for", "be", "ah"))]
    return "in front" if kept == ["front"] and "in front" in way.text else " ".join(kept) or way.text


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens

    def text(self, start: int, end: int) -> str:
        return " ".join(token.text for token in self.tokens[start:end])

    def noun(self, start: int, depth: int = 0) -> Parsed | None:
        place, thing = start, Thing()
        while self._at(place).text in DETERMINERS - {"many"} or (place > start and self._at(place).text == "of"):
            thing = replace(thing, definite=self._at(place).text not in ("a", "an", "any", "some"))
            place += 1
        if self._at(place).tag == NUMBER and place > start:  # "The two chairs".
            place += 1
        while self._at(place).tag in ADJECTIVES or (
            self._at(place).tag == WAY and _BARE_WAY.fullmatch(self._at(place).text)
        ):
            thing, place = _described(thing, self._at(place)), place + 1
        head = self._at(place)
        if head.tag == ROOM and self._at(place + 1).tag == THING:  # "The bathroom door".
            head, place = self._at(place + 1), place + 1
        if head.tag == THING:
            thing = replace(thing, names=(head.value,), words=head.text)
        elif head.tag == ANYTHING:
            thing = replace(thing, definite=False, words=head.text)
        elif head.text in _PRONOUNS:
            thing = replace(thing, words=head.text)
        else:
            return None
        place += 1
        if self._at(place).tag == NUMBER and self._at(place).text.isdigit() and not self._at(place + 1).tag:
            thing, place = replace(thing, number=self._at(place).value), place + 1
        return self.attached(thing, place, depth)

    def attached(self, thing: Thing, start: int, depth: int = 0) -> Parsed:
        """The thing, narrowed by each direction and relation that follows it."""
        while depth < _DEEPEST:
            place = start
            if thing.words and self._at(place).text in ("that", "which", "located", "placed"):
                while self._at(place).text in _JOINERS and not self._opens(place, _OCCUPIED):
                    place += 1
            if (narrowed := self._narrowed(thing, place, depth)) is None:
                break
            thing, start = narrowed
        return thing, start

    def _narrowed(self, thing: Thing, place: int, depth: int) -> Parsed | None:
        token = self._at(place)
        if token.tag == WAY and thing.way is None:
            return replace(thing, way=token.value), place + 1
        if thing.words and (end := self._opens(place, _FACED)):
            return replace(thing, way=Way(0, "narrow")), end
        if thing.words and (end := self._opens(place, _OCCUPIED)) and self._at(end).text not in DETERMINERS:
            return replace(thing, occupied=True), end
        room = place + 1 + (self._at(place + 1).text in DETERMINERS)
        if token.value == "in" and self._at(room).tag == ROOM and self._at(room + 1).tag != THING and thing.names:
            return replace(thing, room=self._at(room).value or None), room + 1
        if thing.words and (held := self._held(place)):
            return replace(thing, relation=Relation("holding", (held[0],))), held[1]
        if thing.order in (0, -1) and token.text in ("to", "from") and self._at(place + 1).text in DETERMINERS:
            token, thing = (
                Token(token.text, RELATION, "farthest" if thing.order else "nearest"),
                replace(thing, order=None),
            )
        if thing.words and token.text in ("nearest", "closest") and self._at(place + 1).text in DETERMINERS:
            token = Token(token.text, RELATION, "nearest")
        if token.tag not in (RELATION, SIDE) or thing.relation:
            return None
        if token.value in ("beside", "nearest", "farthest") and self._at(place + 1).text in ("me", "us"):
            if token.value == "beside":
                return replace(thing, relation=Relation("beside", ())), place + 2
            return replace(thing, order=0 if token.value == "nearest" else -1), place + 2
        if (
            token.value == "between"
            and self.text(place + 1, place + 3) == "me and"
            and (far := self.noun(place + 3, depth + 1))
        ):
            return replace(thing, relation=Relation("side", (far[0],), Way(0, "narrow"))), far[1]
        if (first := self.noun(place + 1, depth + 1)) is None:
            return None
        anchors, end = (first[0],), first[1]
        if (
            token.value == "between"
            and self._at(end).text in ("and", "or")
            and (second := self.noun(end + 1, depth + 1))
        ):
            return replace(thing, relation=Relation("between", (first[0], second[0]))), second[1]
        relation = Relation("side", anchors, token.value) if token.tag == SIDE else Relation(token.value, anchors)
        return replace(thing, relation=relation), end

    def _held(self, place: int) -> Parsed | None:
        """The mug of "with the mug on it", or of "that the mug sits on"."""
        having = self._at(place).text in ("with", "has", "holding")
        if (found := self.noun(place + having, _DEEPEST)) is None or not found[0].names:
            return None
        end = self._opens(found[1], ("on it", "on top", "on top of it", "in it") if having else _RESTING)
        closes = end is not None and self._at(end).text not in DETERMINERS
        return (found[0], end) if end and closes else None

    def _opens(self, place: int, phrases: tuple[str, ...]) -> int | None:
        ends = range(min(place + 5, len(self.tokens)), place + 1, -1)
        return next((end for end in ends if self.text(place, end) in phrases), None)

    def _at(self, place: int) -> Token:
        return self.tokens[place] if place < len(self.tokens) else Token("")


def _described(thing: Thing, adjective: Token) -> Thing:
    field = {COLOR: "color", BULK: "bulk", ORDER: "order", WAY: "way", QUALITY: "unchecked"}[adjective.tag]
    change: dict[str, Any] = {field: True if adjective.tag == QUALITY else adjective.value}
    return replace(thing, **change)
