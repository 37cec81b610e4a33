"""The question types that SpatioRoute routes by."""

import re

TYPES = ("What", "Is", "How", "Can", "Which", "Others")


def classify(question: str) -> str:
    """SQA3D's type: the first word. "What's" is What; "Candles" is not Can."""
    word = re.search(r"[^\W\d_]+", question)
    first = word[0].capitalize() if word else ""
    return first if first in TYPES else "Others"
