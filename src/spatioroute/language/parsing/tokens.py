"""Words to tokens: the things, directions and relations that a text names, and its other words as they are."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from spatioroute.language.parsing.lexicon import meanings, section
from spatioroute.language.parsing.numbers import WORDS
from spatioroute.language.parsing.words import words_of
from spatioroute.mapping.names import KNOWN, canonical, singular
from spatioroute.reasoning.query import Way

# Tags. A token with none is a plain word.
THING, ANYTHING, WAY, SIDE, RELATION = "THING", "ANYTHING", "WAY", "SIDE", "RELATION"
COLOR, QUALITY, BULK, ORDER, NUMBER, UNIT, ROOM = "COLOR", "QUALITY", "BULK", "ORDER", "NUMBER", "UNIT", "ROOM"
ADJECTIVES = (COLOR, QUALITY, BULK, ORDER)
DETERMINERS = {"the", "a", "an", "my", "our", "your", "this", "that", "these", "those", "some", "any", "many", "each"}

_BEARING, _FILLER = "BEARING", "FILLER"
_AROUND = {part: set(words) for part, words in section("around_way").items()}
_LONGEST_PHRASE = 7
_NUMBERS = {word: int(digits) for digits, word in WORDS.items()} | {"ninety": 90}


@dataclass(frozen=True)
class Token:
    text: str
    tag: str = ""
    value: Any = None


def tokens_of(text: str, plain: Collection[str] | None = None) -> list[Token]:
    """With `plain`, the words known not to be nouns, any other word after a determiner is taken for a thing."""
    tokens = _with_ways(_looked_up(words_of(text)))
    return tokens if plain is None else _with_new_nouns(tokens, plain)


@cache
def _phrases() -> dict[str, tuple[str, Any]]:
    table: dict[str, tuple[str, Any]] = {}
    for name, tag in (
        ("quality", QUALITY),
        ("shapes", QUALITY),
        ("colors", COLOR),
        ("anything", ANYTHING),
        ("filler", _FILLER),
    ):
        table |= {phrase: (tag, phrase) for phrase in meanings(name)}
    for name, tag in (("relation", RELATION), ("unit", UNIT), ("room", ROOM)):
        table |= {phrase: (tag, key) for phrase, key in meanings(name).items()}
    for name, tag in (("way", _BEARING), ("order", ORDER), ("bulk", BULK)):
        table |= {phrase: (tag, int(key)) for phrase, key in meanings(name).items()}
    return table | {phrase: ("", key) for phrase, key in meanings("idiom").items()}


def _looked_up(words: list[str]) -> list[Token]:
    """The longest known phrase at each place."""
    tokens: list[Token] = []
    start = 0
    while start < len(words):
        ends = range(min(start + _LONGEST_PHRASE, len(words)), start, -1)
        token = next(filter(None, (_known(words[start:end]) for end in ends)), Token(words[start]))
        start += len(token.text.split())
        if token.tag == NUMBER and words[start : start + 1] in (["o'clock"], ["clock"]) and 1 <= token.value <= 12:
            token, start = Token(f"{token.value} o'clock", _BEARING, (180 - 30 * token.value) % 360 - 180), start + 1
        if token.tag == _FILLER and " " not in token.text and tokens and tokens[-1].text in ("my", "the", "our"):
            token = Token(token.text)  # "My mate", "the robot".
        if token.text == "'s" and not (tokens and _may_own(tokens[-1]) and _may_be_owned(words[start : start + 1])):
            token = Token("is")
        if token.text == "round" and (
            words[start : start + 1] in (["the"], ["my"], ["me"], ["it"]) or "turn" in words[start - 2]
        ):
            token = Token("around", RELATION, "beside")
        if token.tag != _FILLER:
            tokens.append(Token(token.value) if token.value and not token.tag else token)
    return tokens


def _may_own(token: Token) -> bool:
    return token.text not in ("way", "direction", "side", "one", "here", "who")


def _may_be_owned(following: list[str]) -> bool:
    """The "color" of "the door's color", but not the "on" of "the door's on my left"."""
    return (
        bool(following)
        and not following[0].endswith("ing")
        and following[0]
        not in {
            *DETERMINERS,
            "on",
            "to",
            "at",
            "in",
            "by",
            "behind",
            "next",
            "where",
        }
    )


def _known(words: list[str]) -> Token | None:
    text = " ".join(words)
    if " ".join([*words[:-1], singular(words[-1])]) in KNOWN:
        return Token(text, THING, canonical(text))
    if text in _NUMBERS or text.replace(".", "", 1).isdecimal():
        return Token(
            text, NUMBER, _NUMBERS[text] if text in _NUMBERS else float(text) if "." in text else int(text[:9])
        )
    return Token(text, *_phrases()[text]) if text in _phrases() else None


def _with_ways(tokens: list[Token]) -> list[Token]:
    """Joins "off to my left-hand side" into one WAY, and "to the left of" before a thing into one SIDE."""
    joined: list[Token] = []
    place = 0
    while place < len(tokens):
        if tokens[place].tag != _BEARING or not _is_direction(tokens, place):
            token = tokens[place]
            joined.append(Token(token.text) if token.tag == _BEARING else token)
            place += 1
            continue
        lead: list[Token] = []
        while joined and _is_around(joined[-1], "before") and joined[-1].tag != WAY:
            lead.insert(0, joined.pop())
        end = place + 1
        while end < len(tokens) and (tokens[end].tag == _BEARING or tokens[end].text in _AROUND["after"]):
            if tokens[end].text in ("my", "from", "of") and _names_a_thing(tokens, end + (tokens[end].text != "my")):
                break
            end += 1
        while tokens[end - 1].text in ("my", "from", "there"):
            end -= 1
        relative = tokens[end : end + 1] == [Token("of")] and _names_a_thing(tokens, end + 1)
        end += relative
        relative = relative or (tokens[end - 1].text == "behind" and _names_a_thing(tokens, end))
        _add_way(joined, [*lead, *tokens[place:end]], relative)
        place = end
    return joined


def _is_around(token: Token, part: str) -> bool:
    return token.text in _AROUND[part] | _AROUND["narrowing"] | _AROUND["widening"] or token == Token("right")


def _is_direction(tokens: list[Token], place: int) -> bool:
    """Not as in "right behind me", "I left my keys" or "get back to bed"."""
    word = tokens[place].text
    before, after = (tokens[p] if 0 <= p < len(tokens) else Token("") for p in (place - 1, place + 1))
    if word == "right":
        intensifies = after.text in ("behind", "ahead", "in", "here", "there", "above", "under", "across from me")
        return not (intensifies and before.text not in ("my", "the", "or"))
    if word == "left":
        return before.text not in ("i", "have", "had", "be", "been", "just", "you", "we", "someone")
    if word == "back":
        return before.text not in ("get", "put", "come", "sit", "it") and not (
            before.text in ("my", ",", ".", "", "with")
            and (after.text in ("to", "against", "is", "turned", "facing", "toward", "faces"))
        )
    return True


def _names_a_thing(tokens: list[Token], place: int) -> bool:
    following = tokens[place : place + 2]
    if not following or following[0].text in ("me", "us"):
        return False
    opens = (
        following[0].text in DETERMINERS - {"that"} and len(following) > 1 and following[1].tag not in (_BEARING, ROOM)
    )
    own = len(following) > 1 and following[1].text in (
        "position",
        "current",
        "perspective",
        "location",
        "side",
        "body",
        "head",
        "view",
    )
    return following[0].tag in (THING, *ADJECTIVES) or following[0].text in ("it", "them") or (opens and not own)


def _add_way(joined: list[Token], parts: list[Token], relative: bool) -> None:
    """A direction right after another narrows it, as in "behind me, on the left"."""
    angles = [part.value for part in parts if part.tag == _BEARING]
    text = " ".join(part.text for part in parts)
    between = 1 if joined and joined[-1].text in (",", "and") else 0
    earlier = joined[-1 - between] if len(joined) > between else Token("")
    across = earlier.tag == WAY and earlier.value.angle % 90 == 0 and (earlier.value.angle - angles[0]) % 180 == 90
    # In "left, right or back" the commas part choices, which are bare words.
    if across and not relative and (not between or (" " in text and " " in earlier.text)):
        angles, text = [earlier.value.angle, *angles], f"{earlier.text} {text}"
        del joined[-1 - between :]
    side, along = next((a for a in angles if abs(a) == 90), None), next((a for a in angles if abs(a) != 90), None)
    if side is not None and along in (0, 180):
        way = Way(side * (1.5 if along else 0.5), "diagonal")
    elif "o'clock" in text:
        way = Way(angles[0], "clock")
    else:
        narrow = any(part.text in _AROUND["narrowing"] or part == Token("right") for part in parts)
        way = Way(angles[0], "narrow" if narrow else "wide")
    joined.append(Token(text, SIDE if relative else WAY, way))


def _with_new_nouns(tokens: list[Token], plain: Collection[str]) -> list[Token]:
    """Also joins a noun to the words that make it another thing: a "dog bed", a "table leg"."""
    joined: list[Token] = []
    for token in tokens:
        new = not token.tag and token.text.isalpha() and token.text not in plain
        last = joined[-1] if joined else Token("")
        # After a noun or a direction, "that" opens a clause.
        points = last.text != "that" or len(joined) < 2 or not joined[-2].tag or joined[-2].tag == RELATION
        opened = (last.text in DETERMINERS and points) or last.tag in (*ADJECTIVES, NUMBER)
        compound = last.tag == THING and (token.tag == THING or (new and canonical(last.text) not in KNOWN))
        if compound and singular(last.text) == last.text:
            text = f"{joined.pop().text} {token.text}"
            token = Token(text, THING, canonical(text))
        elif new and opened:
            token = Token(token.text, THING, canonical(token.text))
        joined.append(token)
    return joined
