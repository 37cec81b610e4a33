"""Words for states that exclude each other, so that "off" can be read as an answer to "Is it on?"."""

import re
from dataclasses import dataclass

COLORS = "black white grey/gray red orange yellow green blue purple pink brown beige tan silver gold cream teal maroon"
SHAPES = "rectangular/rectangle square round/circular/circle oval triangular/triangle cylindrical"

# Spaces part the states of one scale, and slashes the words for one state.
_SCALES = (
    COLORS,
    SHAPES,
    "left right front/ahead/forward behind/backward/backwards",
    "on/lit off",
    "open/opened/ajar closed/shut",
    "up/raised down/lowered",
    "above/over below/under/beneath/underneath",
    "inside outside",
    "full/filled empty",
    "occupied/taken vacant/free",
    "clean/tidy/neat/organized dirty/messy/cluttered",
    "wet dry",
    "hard soft",
    "odd even",
    "true false",
    "same/identical different",
    "visible hidden",
    "near/nearby/close/next/beside far/distant",
    "closer/nearer/closest/nearest farther/further/farthest/furthest",
    "big/large/huge small/little/tiny",
    "bigger/larger/biggest/largest smaller/smallest",
    "tall/high/long short/low",
    "taller/higher/longer/tallest/highest/longest shorter/lower/shortest/lowest",
    "wider narrower",
    "more fewer/less",
    "bright dark/dim",
    "brighter/lighter darker",
)
_PLACE = {
    word: (scale, state)
    for scale, states in enumerate(_SCALES)
    for state, words in enumerate(states.split())
    for word in words.split("/")
}
# These name a state only where no noun follows: "the TV is on", but "the TV is on the wall".
_PARTICLE = r"(?:on|off|up|down)(?= *(?:$|[,.;?!]|(?:and|or|but|now|right now|at|in|on|to|too|as|with|currently)\b))"
_ALSO_OTHER_WORDS = r"(?:on|off|up|down)\b|right (?:now|next|behind|in|by|there|here|above|below)\b|even (?:if|though)"
_WORD = re.compile(rf"\b(?:{_PARTICLE}|(?!{_ALSO_OTHER_WORDS})[a-z]+)\b")
_NEGATING_PREFIX = re.compile(r"^(?:un(?!der|til|i)|dis(?=org|conn)|in(?=vis|acc|act))(?=[a-z]{3})")


@dataclass(frozen=True)
class State:
    scale: int | str  # A word on no scale is a scale of its own: "locked", "unlocked".
    value: int
    start: int  # Where its word stands in the text.

    @property
    def binary(self) -> bool:
        """Whether ruling this state out settles the other."""
        return isinstance(self.scale, str) or len(_SCALES[self.scale].split()) == 2


def states_in(text: str, opposite: str = "") -> list[State]:
    """Also finds a word such as "locked" or "unlocked", if `opposite` or the text holds its negated form."""
    negated = {root for word in re.findall(r"[a-z]+", f"{text} {opposite}") if (root := _root(word)) != word}
    found = []
    for match in _WORD.finditer(text):
        root = _root(match[0])
        if root in _PLACE or root in negated:
            scale, value = _PLACE.get(root, (root, 0))
            found.append(State(scale, value if root == match[0] else 1 - value, match.start()))
    return found


def _root(word: str) -> str:
    return _NEGATING_PREFIX.sub("", word)
