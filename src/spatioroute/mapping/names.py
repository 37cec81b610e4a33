"""What people call the things in a room, and how nearly one name means another. The words are in names.toml."""

import re
import tomllib
import unicodedata
from enum import IntEnum
from functools import lru_cache
from pathlib import Path

_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def listed(text: str) -> list[str]:
    """The entries of a comma-separated list in a data file."""
    return [" ".join(entry.split()) for entry in text.split(",") if entry.strip()]


SOUGHT = tuple(listed(_DATA["sought"]))
STRUCTURE = frozenset(listed(_DATA["structure"]))
NOT_OBJECTS = frozenset(listed(_DATA["not_objects"]))
ROOMS = {room: listed(signs) for room, signs in _DATA["rooms"].items()}
ROOM_WORDS = frozenset([*ROOMS, "room", "hallway", "open plan room"])
_SYNONYMS = {other: name for name, others in _DATA["same"].items() for other in listed(others)}
KNOWN = frozenset(
    [*listed(_DATA["known"]), *_SYNONYMS, *(n for names in _DATA["kinds"].values() for n in listed(names))]
)
PARTS = {part: listed(wholes) for part, wholes in _DATA["parts"].items()}
_APART = frozenset(listed(_DATA["apart"]))
_KINDS = [(narrow, wide) for wide, names in _DATA["kinds"].items() for narrow in listed(names)]
_CLOSE, _ALIKE = ([frozenset(listed(group)) for group in _DATA["alike"][key]] for key in ("close", "groups"))
_IRREGULAR = {
    **{"shelves": "shelf", "bookshelves": "bookshelf", "mice": "mouse", "people": "person", "knives": "knife"},
    **{"glasses": "glasses", "scissors": "scissors", "tvs": "tv"},
}
# What modelling tools and people add to tell instances apart: "Chair.001", "chair 2", "chair_2", "Chair (1)".
_INSTANCE_NUMBER = re.compile(r"(?<=[^\W\d_]{2})(?:[ ._#:-]{0,3}(?:\d++|\(\d+\)|\[\d+\])){1,3}$")


class Match(IntEnum):
    """How nearly a name on the map is what was asked for."""

    NONE = 0
    ALIKE = 1  # A shower, for "bathtub".
    WIDER = 2  # A chair, for "office chair", or a table for "desk".
    NARROWER = 3  # An office chair, for "chair".
    SAME = 4


def unnumbered(name: str) -> str:
    return _INSTANCE_NUMBER.sub("", unicodedata.normalize("NFKC", name).strip(" .,;*\0"))


def singular(word: str) -> str:
    plural_ending = r"(?:(?<=ch|sh|ss)|(?<=x))es$|(?<![su])'?s$"
    return _IRREGULAR.get(word) or re.sub(plural_ending, "", re.sub(r"ies$", "y", word))


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """Lower case, singular, and one name for each thing: "Couches" is "sofa"."""
    *first, last = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z][a-z])", " ", unnumbered(name)).lower().split() or [""]
    spelled = " ".join([*first, singular(last)])
    return str(_SYNONYMS.get(spelled, spelled))


@lru_cache(maxsize=4096)
def kinds(name: str) -> tuple[str, ...]:
    """The wider names of a canonical name, nearest first: a "red office chair" is an "office chair" and a "chair"."""
    endings = [name]
    while " " in endings[-1] and endings[-1] not in _APART:
        endings.append(endings[-1].partition(" ")[2])
    names = list(map(canonical, endings))
    return tuple(dict.fromkeys([*names[1:], *(wide for narrow, wide in _KINDS if narrow in names)]))


@lru_cache(maxsize=65536)
def match(asked: str, mapped: str) -> Match:
    """Of two canonical names."""
    if asked == mapped:
        return Match.SAME
    if asked in kinds(mapped):
        return Match.NARROWER
    if mapped in kinds(asked):
        return Match.WIDER
    first, second = ({name, *(kind for kind in kinds(name) if name.endswith(kind))} for name in (asked, mapped))
    # A coffee table is not to be mistaken for an end table, though both are tables.
    for groups, level in ((_CLOSE, Match.WIDER), (_ALIKE, Match.ALIKE)):
        if any(first & group and second & group and (first & group) != (second & group) for group in groups):
            return level
    return Match.NONE


VOCABULARY = frozenset(map(canonical, SOUGHT))
