"""Whole numbers, in digits and in words."""

import re

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORDS = {str(number): name for number, name in enumerate(_SMALL.split())}
_VALUES = {name: int(number) for number, name in WORDS.items()}
_VALUES |= {name: 10 * number for number, name in enumerate(_TENS.split(), 2)}

_DIGIT = "|".join(_SMALL.split()[1:10])
_BELOW_HUNDRED = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -](?:{_DIGIT})\b)?|(?:{_SMALL.replace(' ', '|')})\b)"
NUMBER = rf"(?:\d{{1,9}}(?:,\d{{3}})*|(?:a|{_DIGIT}) (?:hundred(?: (?:and )?{_BELOW_HUNDRED})?|dozen)|{_BELOW_HUNDRED})"


def value_of(number: str) -> int:
    """Of text that `NUMBER` matches."""
    if number[0].isdigit():
        return int(number.replace(",", ""))
    total = 0
    for word in re.split("[ -]", number):
        factor = {"hundred": 100, "dozen": 12}.get(word)
        total = max(total, 1) * factor if factor else total + _VALUES.get(word, 0)
    return total
