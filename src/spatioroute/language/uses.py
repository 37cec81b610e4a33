"""Purposes that name a thing: "to wash my hands" is the sink."""

from dataclasses import dataclass

from spatioroute.language.parsing.lexicon import section, stem
from spatioroute.language.parsing.tokens import RELATION, THING, Token
from spatioroute.mapping.names import KNOWN, listed

_USES = [
    ([stem(word) for word in phrase.split()], tuple(listed(names)))
    for names, phrases in section("uses").items()
    for phrase in phrases
]
_FARTHEST_APART = 4  # Words between the first and the last of a purpose.


@dataclass(frozen=True)
class Use:
    names: tuple[str, ...]
    places: tuple[int, ...]  # Of the tokens that said so.


def use_in(tokens: list[Token]) -> Use | None:
    """The purpose that the most words speak for."""
    stems = [(stem(word), place) for place, token in enumerate(tokens) for word in token.text.split()]
    first = dict(reversed(stems))
    found = [Use(names, tuple(first[word] for word in words)) for words, names in _USES if first.keys() >= set(words)]
    # "Recycling bin" and "sitting on" hold the words of purposes, but name none.
    spoken = (use for use in found if not all(_is_name(tokens[place]) for place in use.places))
    near = (use for use in spoken if max(use.places) - min(use.places) <= _FARTHEST_APART)
    return max(near, key=lambda use: len(use.places), default=None)


def _is_name(token: Token) -> bool:
    return token.tag == RELATION or (token.tag == THING and token.value in KNOWN)
