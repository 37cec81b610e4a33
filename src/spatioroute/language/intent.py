"""Which kind of question some phrases are, by a linear model that training/reader.py fits on examples.txt."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from spatioroute.fitted import load_weights, softmax
from spatioroute.language.parsing.lexicon import meanings
from spatioroute.language.parsing.phrases import PLACE
from spatioroute.language.parsing.tokens import ANYTHING, BULK, ORDER, RELATION, THING, Token
from spatioroute.reasoning.query import Thing

WEIGHTS = Path(__file__).with_suffix(".safetensors")
EXAMPLES = Path(__file__).with_name("examples.txt")
UNKNOWN = "?"
_SKIPPED = {"the", ",", "and", "'s", "a", "an", "this", "that"}
_SHAPES = set(meanings("shapes"))
_TRIED = 3
_EXPLAINED = 2
_REACH = 4  # Symbols within which two make a feature.


@dataclass(frozen=True)
class Intent:
    kind: str  # A heading of examples.txt.
    chance: float
    strays: tuple[int, ...]  # The places of the phrases that no example of that kind has.


def plain_words() -> frozenset[str]:
    """Those that the examples use as other than nouns."""
    return load_weights(WEIGHTS).words("plain")


def idle_words() -> frozenset[str]:
    """Those that the examples of several kinds use, and so say little."""
    return load_weights(WEIGHTS).words("idle")


def intents_of(phrases: list[Token]) -> list[Intent]:
    """The likeliest kinds, best first."""
    weights = load_weights(WEIGHTS)
    own = list(map(symbol_of, phrases))
    symbols = [symbol if symbol in weights.index or symbol in _SKIPPED else UNKNOWN for symbol in own]
    rows = [weights.index[feature] for feature in features_of(symbols, phrases) if feature in weights.index]
    kinds, common = weights.notes["kinds"], weights.words("of any")
    strays = [
        [n for n, symbol in enumerate(own) if symbol not in weights.words(f"of {kind}") and symbol not in common]
        for kind in kinds
    ]
    chances = softmax(weights["weight"][rows].sum(axis=0))
    # A kind whose examples have all of the words is likelier than the linear model alone can tell.
    chances *= np.where([bool(unexplained) for unexplained in strays], 1, _EXPLAINED)
    chances /= chances.sum()
    return [Intent(kinds[n], float(chances[n]), tuple(strays[n])) for n in np.argsort(-chances)[:_TRIED]]


def symbol_of(phrase: Token) -> str:
    if phrase.tag == THING and not phrase.value.names and not _holds(phrase.value):
        return ANYTHING
    if phrase.text in _SHAPES:
        return "SHAPE"
    return phrase.text if phrase.tag in ("", BULK, ORDER, RELATION) else phrase.tag


def _holds(thing: Thing) -> bool:
    """As "the thing that the TV stands on" does, which makes it one object."""
    return thing.relation is not None and thing.relation.link == "holding"


def features_of(symbols: list[str], phrases: list[Token]) -> set[str]:
    chain = ["^", *(symbol for symbol in symbols if symbol not in _SKIPPED), "$"]
    pairs = ((first, second) for first, second in combinations(range(len(chain)), 2) if second - first <= _REACH)
    features = {*chain, *(f"{chain[a]} {'' if b == a + 1 else '~ '}{chain[b]}" for a, b in pairs), " ".join(chain[:3])}
    features |= {f"{chain[1]} ... {symbol}" for symbol in chain[2:]}
    things = [phrase.value for phrase in phrases if phrase.tag in (THING, PLACE)]
    features.add(f"{min(sum(bool(thing.names) for thing in things), 3)} named")
    if phrases and phrases[-1].tag == THING:
        thing = phrases[-1].value
        features.add(
            f"{chain[1]} ... {'placed' if thing.way or thing.relation else 'the' if thing.definite else 'a'} $"
        )
    return features
