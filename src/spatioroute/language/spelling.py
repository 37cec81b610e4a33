"""Finds the names of things in a text, and mends their typos."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path

from spatioroute.mapping.names import KNOWN, canonical, singular

VOCABULARY = Path(__file__).with_name("parser") / "vocabulary.txt"  # These are the English word pieces of BERT.
_NAME_WORDS = sorted({word for name in KNOWN for word in name.split()})
_JOINED_NAMES = {name.replace(" ", ""): name for name in KNOWN}
_LONGEST_NAME = 4  # Words.
_TYPO_LENGTHS = range(4, 21)  # A shorter word is too near to too many others.
_SIMILAR = 0.8


@cache
def load_vocabulary() -> dict[str, int]:
    return {piece: index for index, piece in enumerate(VOCABULARY.read_text("ascii").splitlines())}


@lru_cache(maxsize=4096)
def mend_word(word: str) -> str:
    """Return the word, or the name that it is a slip of."""
    stem = singular(word)
    if stem in KNOWN or {word, stem} & load_vocabulary().keys():
        return word
    mended = _JOINED_NAMES.get(stem) or mend_typo(stem, _NAME_WORDS)
    return word if mended == stem else mended


def mend_typo(word: str, spellings: Iterable[str]) -> str:
    """Return the one of `spellings` that a word is a slip of, or the word. A real word is never changed."""
    if word in load_vocabulary() or not word.isalpha() or len(word) not in _TYPO_LENGTHS:
        return word
    near = sorted(other for other in spellings if other[0] == word[0] and abs(len(other) - len(word)) <= 1)
    swapped = [other for other in near if sorted(other) == sorted(word)]
    return next(iter(get_close_matches(word, near, 1, _SIMILAR) or swapped), word)


def find_names(words: Sequence[str]) -> Iterator[tuple[range, str]]:
    """Yield the places and the canonical form of each known name among the words, taking the longest at each place."""
    mended, start = [mend_word(word) for word in words], 0
    while start < len(words):
        for end in range(min(start + _LONGEST_NAME, len(words)), start, -1):
            name = " ".join([*mended[start : end - 1], singular(mended[end - 1])])
            if name in KNOWN:
                yield range(start, end), canonical(name)
                break
        start = end
