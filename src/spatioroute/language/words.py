"""Splits a text into the words that the parser points at, and reads the numbers among them."""

import re
import unicodedata
from collections.abc import Sequence

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
WORDS = {str(number): name for number, name in enumerate(_SMALL.split())}
_VALUES = {name: int(number) for number, name in WORDS.items()}
_VALUES |= {name: 10 * number for number, name in enumerate(_TENS.split(), 2)}
_SINGLE_WORDS = {name: number for number, name in enumerate(_ORDINALS.split(), 1)} | {"a": 1, "an": 1, "twice": 2}

_DIGIT = "|".join(_SMALL.split()[1:10])
_BELOW_HUNDRED = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -](?:{_DIGIT})\b)?|(?:{_SMALL.replace(' ', '|')})\b)"
NUMBER = rf"(?:\d{{1,9}}(?:,\d{{3}})*|(?:a|{_DIGIT}) (?:hundred(?: (?:and )?{_BELOW_HUNDRED})?|dozen)|{_BELOW_HUNDRED})"
_DECIMAL = r"-?(?:[0-9]{1,9}(?:,[0-9]{3})*(?:\.[0-9]+)?|\.[0-9]+)"
_WORD = re.compile(
    rf"\b{NUMBER} and a half\b|(?<![\w.]){_DECIMAL}(?:st|nd|rd|th)?(?![0-9])|\b{NUMBER}\b|\bhalf(?: an?)?\b"
    r"|o'clock|n't|'s\b|[^\W\d_]+?(?=n't)|[^\W\d_]+|[0-9]+|\S"
)


def split_words(text: str) -> list[str]:
    """Return a text's words and marks, in lower case. A number counts as one word, however it is written."""
    return _WORD.findall(
        re.sub("[\u2018\u2019`]", "'", unicodedata.normalize("NFKC", text).lower()).replace("\u2212", "-")
    )


def read_number(word: str) -> float | None:
    """Return the value of a word from `split_words`, or None if it is no number. "A" is 1, as in "within a metre"."""
    if word in _SINGLE_WORDS:
        return _SINGLE_WORDS[word]
    if re.fullmatch("half(?: an?)?", word):
        return 0.5
    if digits := re.fullmatch(rf"({_DECIMAL})(?:st|nd|rd|th)?", word):
        return float(digits[1].replace(",", ""))
    whole = word.removesuffix(" and a half")
    return value_of(whole) + 0.5 * (whole != word) if re.fullmatch(NUMBER, whole) else None


def value_of(number: str) -> int:
    """Return the value of a text that `NUMBER` matches."""
    if number[0].isdigit():
        return int(number.replace(",", ""))
    total = 0
    for word in re.split("[ -]", number):
        factor = {"hundred": 100, "dozen": 12}.get(word)
        total = max(total, 1) * factor if factor else total + _VALUES.get(word, 0)
    return total


def join_words(words: Sequence[str]) -> str:
    """Return some neighbouring words as the text that they were split from."""
    return re.sub(r" ?- ?| (?='s\b)", lambda match: match[0].strip(), " ".join(words))
