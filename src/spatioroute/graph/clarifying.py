"""The work of the `clarify` node: asks the user where they are, or which object they mean, and takes in the reply."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

from langgraph.types import interrupt

from spatioroute.graph.state import Asked, Doubt, Parsed, Question, State
from spatioroute.language.reading import Parser
from spatioroute.language.words import read_number, split_words
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.queries import Query, format_node, format_query, name_of, parse_query, rewrite

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


def clarify(asked: Asked, parsed: Parsed, doubt: Doubt, parser: Parser, prepare: Callable[[], Evaluator]) -> State:
    """Interrupt the run with a question, and return the changes that the reply makes. `prepare` opens the map."""
    reply = interrupt({"question": doubt["question"], "choices": doubt["choices"]})
    if not doubt["choices"]:
        place = {"situation": _as_situation(reply), "pose": None} if isinstance(reply, str) else {"pose": reply}
        checked = Question.of(dict(asked) | place)
        return State(asked=asked | {"situation": checked.situation, "pose": checked.pose})
    (thing,) = parse_query(doubt["thing"]).questions
    if (label := _choose(reply, name_of(thing), doubt["choices"], parser, prepare)) is None:
        return State()
    statements = (
        rewrite(own, lambda node: label if format_node(node) == doubt["thing"] else None)
        for own in parse_query(parsed["query"]).statements
    )
    # The words are changed too, so that a follow-up is about the same object.
    words = re.sub(rf"(?i)\b(?:the |my )?{re.escape(name_of(thing))}\b", lambda _: label, asked["question"], count=1)
    return State(asked=asked | {"question": words}, parsed=parsed | {"query": format_query(Query(tuple(statements)))})


def _as_situation(reply: str) -> str:
    """People answer "by the door" to "where are you?"."""
    return reply if re.match(r"(?i)\s*(?:i|we|my)\b", reply) else f"I am {reply.strip()}"


def _choose(reply: Any, name: str, choices: list[str], parser: Parser, prepare: Callable[[], Evaluator]) -> str | None:
    """Return the label that a reply means: by that label, its number, its place in the list, or a description."""
    words = [word for word in split_words(str(reply)) if word.isalnum() and word not in ("the", "number", "please")]
    for place, label in enumerate(choices):
        by_number = len(words) == 1 and label.endswith(f" {read_number(words[0]) or 0:g}")
        if by_number or words in (
            split_words(label),
            [*_ORDINALS[place : place + 1], "one"],
            [*_ORDINALS[place : place + 1]],
        ):
            return label
    text = re.sub(r"(?i)\bone\b", lambda _: name, str(reply), count=1)
    reading = parser("description", text if name.lower() in text.lower() else f"the {name} {text}")
    with contextlib.suppress(Unmeasurable):
        if reading.understood and reading.query:
            evaluator = prepare()
            found = evaluator.find(reading.query.questions[0])
            labels = [evaluator.object_map.labels[index] for index in found.indices]
            return labels[0] if labels[0] in choices and not found.skipped and set(labels) != set(choices) else None
    return None
