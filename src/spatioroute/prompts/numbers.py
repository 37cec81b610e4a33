"""Small numbers, in digits and in words."""

_NAMES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
WORDS = {str(number): name for number, name in enumerate(_NAMES.split())}
DIGITS = {name: number for number, name in WORDS.items()}
