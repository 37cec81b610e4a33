"""Reads a situation ("facing the window, with a desk on my right") as clues to where the speaker stands."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from spatioroute.geometry.phrases import DIRECTION, NAME, sector

Nearness = Literal["on", "by", "any"]


@dataclass(frozen=True)
class Clue:
    name: str
    nearness: Nearness = "any"
    angle: float | None = None  # Degrees anticlockwise from straight ahead.
    spread: float = 0  # How loosely the words fix the angle, in degrees.
    doubt: float = 1e-4  # The likelihood that remains when the object is not that way at all.


_ARTICLE = r"(?:(?:the|an?|my|some|another|two|three|one|both) )*"
_MENTION = re.compile(rf"\b(?P<article>{_ARTICLE})(?P<name>{NAME})")
_AFTER = re.compile(rf"(?: (?:and|or) {_ARTICLE}{NAME}| with [\w ]{{1,30}}? (?:it|them))?(?: that| which)?(?: is| are)?(?: located| standing)?,? (?P<where>{DIRECTION})", re.I)
_BEFORE = re.compile(rf"\b(?P<where>{DIRECTION}),? (?:there )?(?:is|are|i have|i see|stands) $")
_USING = (
    r"(?:open|clos|clean|wip|wash|us|fix|adjust|check|pull|push|water|touch|mak|organiz|empty|pack|hold|play|flush)ing|drinking from"
    r"|(?:pick|fill)ing up|turning (?:on|off)|(?:writ|typ|work|cook|knock|draw)ing (?:on|at)|(?:reach|look)ing (?:in|into|inside)"
    r"|(?:throw|gett|tak|putt|grabb|plac|dropp|toss|wash)ing [\w ]{1,30} (?:from|in|into|out of|on)"
)
# What the words just before a noun say of it. The first match holds.
_LEADS: list[tuple[re.Pattern[str], Nearness, float | None, float]] = [
    (re.compile(rf"\b(?:{words}) $"), nearness, angle, spread)  # type: ignore[misc]
    for words, nearness, angle, spread in (
        (r"back (?:is )?(?:turned )?(?:to|against)|leaning (?:my back )?(?:on|against)|(?:walk|stepp)\w+ (?:in )?through", "by", 180, 25),
        (r"back (?:is )?(?:facing|towards?)|away from", "any", 180, 25),
        (r"(?:facing|face|faces|facing to|watching|(?:look|looking|staring|turned|pointing|heading|walking) (?:directly |straight )?(?:at|towards?|out|out of))(?: directly)?", "any", 0, 10),
        (r"(?:sit|sat|seated|sitting|lying|laying|resting)(?: down)? (?:on|in)|(?:standing|am) (?:on|in)", "on", None, 0),
        (r"(?:am|stand|standing|sitting|seated|stood)(?: right| directly)? in front of|(?:sitting|seated|sit) at", "by", 0, 45),
        (r"(?:^|am |stand |stood |\w+ing |seated |from |^i )(?:right |just )?(?:by|beside|near|at|next to|close to|alongside|(?:in )?between)|between [\w ]+ and", "by", None, 0),
        (_USING, "by", 0, 25),
    )
]
_ENTERING = re.compile(r"\b(?:enter(?:ed|ing)|(?:walk|stepp|com)(?:ed|ing) in(?:to)?|came in(?:to)?) (?:the|this) (?:\w*room|kitchen|office)")
_LEAVING = re.compile(r"\b(?:leav(?:e|ing)|exit(?:ing)?|(?:walk|go)ing out of) (?:the|this) (?:\w*room|kitchen|office)")
_PART_OF = re.compile(r"\b(?:the |a |two )?(?:(?:left|right) )?(?:middle|cent(?:er|re)|edge|end|top|head|side|groups?|row|pair) of (?!me|my|mine)", re.I)
_NOT_OBJECTS = re.compile(r"\b(?:walls?|floor|room|corner|hands?|face|feet|head|teeth|hair)$")
_WITHIN_REACH = re.compile(r" within (?:\w+ )?reach", re.I)


@lru_cache(maxsize=1024)
def read_situation(text: str) -> tuple[Clue, ...]:
    """The clues in normalised text. A noun that the text does not place gives none."""
    text = _PART_OF.sub("", text)
    clues = [clue for mention in _MENTION.finditer(text) if (clue := _clue_in(mention, text))]
    if _ENTERING.search(text.lower()):
        clues.append(Clue("door", "by", 180, 45))
    elif _LEAVING.search(text.lower()):
        clues.append(Clue("door", "by", 0, 45))
    return tuple(dict.fromkeys(clues))


def _clue_in(mention: re.Match[str], text: str) -> Clue | None:
    name, before = mention["name"].lower(), text[max(0, mention.start() - 70) : mention.start()].lower()
    if _NOT_OBJECTS.search(name) or re.search(r"\b(?:no|not|without)\b(?: \w+){0,3} $", before):
        return None
    placed = _BEFORE.search(before) or _AFTER.match(text, mention.end())
    lead = next(((nearness, angle, spread) for words, nearness, angle, spread in _LEADS if words.search(before)), None)
    if lead and (lead[1] is not None or not placed):
        return Clue(name, *lead)
    if not placed:
        return None
    where = sector(placed["where"])
    near = placed.re is _AFTER and _WITHIN_REACH.match(text, placed.end())
    return Clue(name, lead[0] if lead else "by" if near else "any", where.angle, where.reach * 0.5)
