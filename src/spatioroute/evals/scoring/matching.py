"""Whether an answer matches its references, by each published rule."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from spatioroute.language.words import NUMBER, WORDS, value_of

_MENDED = {
    **WORDS,
    "23": "twenty-three",
    "none": "zero",
    "letf": "left",
    "let": "left",
    "rigth": "right",
    "rght": "right",
    "tehre": "there",
    "behine": "behind",
    "chai": "chair",
    "wasing": "washing",
    "waslked": "walked",
    "oclock": "o'clock",
    "backwards": "backward",
}
# Spaced as VSI-Bench's code spaces them. Their rounding decides a tie, such as 9 against 10.
_THRESHOLDS = np.linspace(0.5, 0.95, 10).tolist()


@lru_cache(maxsize=8192)
def clean(text: str) -> str:
    """SQA3D's normal form, as LEO and Chat-Scene apply it to both sides. Unlike theirs, it keeps 2.5 from 25."""
    text = " ".join(re.sub(r"[^\w\s,':.-]|_|(?<!\d)\.|\.(?!\d)", "", text.lower()).split())
    text = re.sub(r"[\w.]+", lambda word: _MENDED.get(word[0], word[0]), text)
    text = re.sub(r"\b([a-z]+)\d\b", r"\1", text)
    return re.sub(r"\b(?:an?|the) (?=[a-z])", "", text)


def exact(answer: str, references: Sequence[str]) -> bool:
    return bool(said := clean(answer)) and said in map(clean, references)


def refined(answer: str, references: Sequence[str]) -> bool:
    """Lenient: either contains the other, ignoring spaces."""
    said, golds = clean(answer).replace(" ", ""), (clean(gold).replace(" ", "") for gold in references)
    return bool(said) and any(gold and (said in gold or gold in said) for gold in golds)


def substring(text: str, references: Sequence[str]) -> bool:
    """Lenient: the rule in SpatioRoute's code, on the model's whole text."""
    return any(gold.strip() and gold.lower().strip() in text.lower() for gold in references)


def relative_accuracy(text: str, gold: float) -> float:
    """VSI-Bench's mean relative accuracy, on the first number in the text."""
    found = re.search(rf"(\d*\.\d+)|\b{NUMBER}", text.lower())
    if not found or not gold:
        return 0.0
    error = abs((float(found[1]) if found[1] else value_of(found[0])) - gold) / gold
    return sum(error <= 1 - threshold for threshold in _THRESHOLDS) / len(_THRESHOLDS)


def percent(values: Iterable[float]) -> float | None:
    listed = list(values)
    return round(100 * sum(listed) / len(listed), 4) if listed else None
