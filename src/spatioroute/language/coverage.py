"""Checks that a query leaves out nothing that matters in its text. It does not ask the parser.

Each noun, number, negation, comparison and side in the text must show in the query. The exceptions are idioms, such as
"without turning" or "wash my hands". training/parser/train.py collects those from the examples.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

from spatioroute.language.spelling import find_names, mend_typo, mend_word
from spatioroute.language.words import read_number, split_words
from spatioroute.mapping.names import canonical
from spatioroute.reasoning.queries import Query, walk

IDIOMS = Path(__file__).with_name("parser") / "idioms.json"
_POSSESSIVES = {"my", "our", "your", "his", "her", "their"}
_DETERMINERS = {*_POSSESSIVES, "the", "a", "an", "many", "any", "each", "every"}
_CEASING = ("stopped", "quit")
_COMPARING = "most least nearest farthest more less at_least at_most equal minus ratio which within far"
_SIDES = "left right ahead behind ahead_left ahead_right behind_left behind_right"
# Some words, and the operators of which a query needs one if its text has such a word.
_NEEDS = {
    "not n't no never none neither nor without except excluding cannot isnt arent dont cant": "not ignore far alone",
    "than more less fewer most least fewest closer closest nearer nearest farther farthest further furthest bigger "
    "biggest larger largest smaller smallest taller tallest shorter shortest longer longest wider widest narrower "
    "narrowest higher highest lower lowest deeper deepest": _COMPARING,
    "left leftmost": " ".join(side for side in _SIDES.split() if "left" in side),
    "right rightmost": " ".join(side for side in _SIDES.split() if "right" in side),
}
_OPERATORS_FOR = {word: set(operators.split()) for words, operators in _NEEDS.items() for word in words.split()}


@dataclass(frozen=True)
class Keyword:
    """A word that can change an answer."""

    text: str
    contexts: tuple[str, ...]  # The phrases that it is part of. If one is an idiom, the word need not be used.
    used: bool


@cache
def load_idioms() -> frozenset[str]:
    return frozenset(json.loads(IDIOMS.read_text("utf-8")))


def find_unused(words: Sequence[str], query: Query, copies_names: bool = True) -> list[str]:
    """Return the words that matter in a text, and that its query leaves out.

    Without `copies_names`, the query may have translated its names, so only those that are known can be checked.
    """
    keywords = find_keywords(words, query, copies_names)
    return list(dict.fromkeys(own.text for own in keywords if not own.used and not _is_idiom(own)))


def _is_idiom(keyword: Keyword) -> bool:
    """Return whether a word may be left out of the query. A misspelt word counts as the nearest known one."""
    idioms = load_idioms()
    if not idioms.isdisjoint(keyword.contexts):
        return True
    return keyword.contexts == (keyword.text,) and mend_typo(keyword.text, idioms) in idioms


def find_keywords(words: Sequence[str], query: Query, copies_names: bool = True) -> Iterator[Keyword]:
    """Yield each word of a text that can change the answer, and whether the query uses it."""
    nodes, operators = list(walk(*query.statements)), query.operators
    texts = [node for node in nodes if isinstance(node, str)]
    quoted = {mend_word(word) for text in texts for word in split_words(text)}
    copied = [mend_word(word) in quoted for word in words]
    clauses = list(accumulate(word in ",.;:?!" for word in words))
    asked_clauses = {clause for clause, is_copied in zip(clauses, copied, strict=True) if is_copied} or set(clauses)
    named: set[int] = set()
    for places, name in find_names(words):
        named.update(places)
        before = next((word for word in reversed(words[: places[0]]) if word not in _DETERMINERS), "")
        used = all(copied[place] for place in places) or name in {*map(canonical, texts), *operators}
        yield Keyword(name, (f"{before} <{name}>",), used)
    for place, (before, word, after) in enumerate(zip(["", *words], words, [*words[1:], ""], strict=False)):
        pairs, number = (f"{before} [{word}]", f"[{word}] {after}"), read_number(word)
        if place in named or word in _DETERMINERS:
            continue
        if word in _CEASING and after.endswith("ing"):  # "I stopped watching it" is a denial too.
            yield Keyword("not", pairs, bool(operators & _OPERATORS_FOR["not"]))
        elif word in _OPERATORS_FOR:
            yield Keyword(word, pairs, copied[place] or bool(operators & _OPERATORS_FOR[word]))
        elif number is not None:
            yield Keyword(word, pairs, copied[place] or number in nodes)
        elif copies_names and before in _DETERMINERS and clauses[place] in asked_clauses:
            # It stands where a noun does. "My aunt" may be idle in "my aunt asks", and matter in "my aunt from here".
            yield Keyword(word, pairs[1:] if before in _POSSESSIVES else (word,), copied[place])
