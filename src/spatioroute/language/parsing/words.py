"""Text to words, spelled as the lexicon spells them."""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from itertools import pairwise
from pathlib import Path

from spatioroute.fitted import load_weights
from spatioroute.language.parsing.lexicon import meanings
from spatioroute.mapping.names import KNOWN, singular

DICTIONARY = Path(__file__).with_suffix(".safetensors")  # training/words.py writes it.
_SPELLED = meanings("spelled")
_WORD = re.compile(r"o\W{0,2}clock\b|\d+(?:st|nd|rd|th)\b|\d+(?:\.\d+)?|[^\W\d_]+(?:'[a-z]+)?|[.,;:?!]")
_SHORTEST_TYPO = 4  # Letters. A shorter word is too near to too many others.


def words_of(text: str, mend: bool = True) -> list[str]:
    text = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'").replace("(s)", "s")
    words = []
    for word in _WORD.findall(re.sub(r"[\n\u2013\u2014]| - |\.\.\.", ",", text).replace("/", " or ")):
        word = "o'clock" if re.fullmatch(r"o\W*clock", word) else word
        if word.endswith("'s") and word not in _SPELLED:  # "The door's open", and as well "the door's color".
            words += [_mended(word[:-2]) if mend else word[:-2], "'s"]
        else:
            word = _mended(word) if mend and word not in _SPELLED else word
            words += _SPELLED.get(word, word).split()
    return ["where" if pair in (("were", "is"), ("were", "are")) else pair[0] for pair in pairwise([*words, ""])]


@cache
def _dictionary() -> tuple[dict[str, int], dict[str, list[str]]]:
    """Each word's rank, likeliest first, and by each of their shortenings the words that a typo may become."""
    dictionary = load_weights(DICTIONARY)
    near = defaultdict(list)
    for word in dictionary.notes["targets"]:
        for shortened in shortenings(word):
            near[shortened].append(word)
    return dictionary.index, near


def _mended(word: str) -> str:
    """A word that is in no dictionary, but one slip from a word that is, or two words run together."""
    ranks, near = _dictionary()
    if word in ranks or singular(word) in ranks or not word.isalpha() or not _SHORTEST_TYPO <= len(word) <= 20:
        return word
    halves = [(word[:cut], word[cut:]) for cut in range(2, len(word) - 1)]
    if spaced := next((f"{a} {b}" for a, b in halves if f"{a} {singular(b)}" in KNOWN), None):
        return spaced
    found = {other for shortened in shortenings(word) for other in near.get(shortened, ()) if other[0] == word[0]}
    return min((other for other in found if _is_slip(word, other)), key=ranks.__getitem__, default=word)


def shortenings(word: str) -> set[str]:
    return {word, *(word[:place] + word[place + 1 :] for place in range(len(word)))}


def _is_slip(typed: str, meant: str) -> bool:
    """A letter added, dropped or swapped. One letter for another makes too many real words, in a short one."""
    if len(typed) != len(meant) or sorted(typed) == sorted(meant):
        return True
    differing = [pair for pair in zip(typed, meant, strict=True) if pair[0] != pair[1]]
    return len(differing) == 1 and (len(typed) > 5 or set(differing[0]) <= set("aeiou"))
