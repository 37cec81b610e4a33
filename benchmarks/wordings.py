"""How many everyday wordings are answered rightly, and how many are measured wrongly.

python benchmarks/wordings.py [FOLDER], where FOLDER holds rooms.json and questions.jsonl. It defaults to the gate.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from spatioroute import SpatialAgent
from spatioroute.language.words import WORDS
from spatioroute.mapping.names import canonical
from spatioroute.reasoning.queries import METRES_IN

GATE = Path(__file__).parents[1] / "tests/language/gate"
LEEWAY, SHARE = 0.06, 0.03  # A length is right within these metres, which allow for rounding, or this share.
SAME_DIRECTION = {
    "front": "forward",
    "ahead": "forward",
    "in front": "forward",
    "behind": "backward",
    "back": "backward",
}


def normalise(text):
    text = WORDS.get(text, text).lower()
    return SAME_DIRECTION.get(text, text if "o'clock" in text else canonical(text))


def is_right(answer, expected):
    if isinstance(expected, list):
        return normalise(answer) in map(normalise, expected)
    if not (length := re.fullmatch(r"([\d.]+) (\w+)(?: less)?", answer)) or length[2] != expected["unit"]:
        return False
    metres, true = (value * METRES_IN[length[2]] for value in (float(length[1]), expected["value"]))
    return abs(metres - true) <= max(LEEWAY, SHARE * true)


def judge(folder):
    """Yield each row with its answer and its verdict: "right", "wrong" or "declined"."""
    agent = SpatialAgent(objects=Path(folder, "rooms.json"))
    for row in map(json.loads, Path(folder, "questions.jsonl").read_text("utf-8").splitlines()):
        answer = agent.invoke({key: row[key] for key in ("scene", "question", "pose", "situation", "history")})
        measured = answer.source == "geometry" and not answer.reason
        verdict = "right" if row["answer"] and is_right(answer.answer, row["answer"]) else "wrong"
        yield row, answer, verdict if measured else "declined"


def summarise(judged):
    """Return the percentages of one-step and two-step questions that are right, and of all that are wrong."""
    verdicts = Counter((row["steps"], verdict) for row, _, verdict in judged)
    totals = Counter(steps for steps, _ in verdicts.elements())
    wrong = sum(verdicts[steps, "wrong"] for steps in totals)
    shares = {"one step": verdicts[1, "right"] / totals[1], "two steps": verdicts[2, "right"] / totals[2]}
    return {name: round(100 * share, 1) for name, share in (shares | {"wrong": wrong / totals.total()}).items()}


if __name__ == "__main__":
    print(summarise(judge(sys.argv[1] if sys.argv[1:] else GATE)))
