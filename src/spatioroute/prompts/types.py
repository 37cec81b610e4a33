"""Question types, as each benchmark's tables count them."""

import re

TYPES = ("What", "Is", "How", "Can", "Which", "Others")
_SCANQA = {
    "Where": "where",
    "How many": "how many",
    "What color": "what color|what is the color",
    "What shape": "what (shape|type|kind)",
    "What is": "what is",
}
SCANQA_TYPES = (*_SCANQA, "Others")


def classify(question: str) -> str:
    """SQA3D's type: the first word. "What's" is What; "Candles" is not Can."""
    word = re.search(r"[^\W\d_]+", question)
    first = word[0].capitalize() if word else ""
    return first if first in TYPES else "Others"


def classify_scanqa(question: str) -> str:
    text = " ".join(question.lower().split())
    return next((name for name, start in _SCANQA.items() if re.match(start, text)), "Others")
