"""A user's own questions, from CSV, JSON or JSON Lines."""

import difflib
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.item import Item
from spatioroute.evals.records import identifier, listed, read_rows
from spatioroute.evals.scoring.prose import read_answer
from spatioroute.geometry.poses import read_known_pose
from spatioroute.graph.state import Question

log = logging.getLogger(__name__)

_COLUMNS = ("scene", "question", "situation", "answer", "pose", "options", "type", "id", "question_id")
_TRUTH_VALUES = {"true": "yes", "false": "no"}


def read_questions(
    path: Path, type_of: Callable[[str], str], ignored: tuple[str, ...] = ()
) -> Iterator[tuple[str, Item]]:
    """Each question, with where it stands in the file."""
    rows = read_rows(path, ("scene", "question"))
    _name_unknown(path, {key for _, row in rows for key in row if key} - {*_COLUMNS, *ignored})
    for number, (where, row) in enumerate(rows, 1):
        try:
            yield where, _item(row, number, type_of)
        except SpatioRouteError as error:
            raise SpatioRouteError(f"{where} {error}") from error


def as_answer(value: Any, question: str) -> str:
    """A reference or a prediction, as a spreadsheet or a JSON writer may have left it: true is yes, and 3.0 is 3."""
    text = _text(value)
    if text.lower() in _TRUTH_VALUES and not re.search(r"(?i)\b(?:true|false)\b", question):
        return _TRUTH_VALUES[text.lower()]
    return identifier(text)


def _name_unknown(path: Path, unknown: set[str]) -> None:
    for column in sorted(unknown):
        if meant := difflib.get_close_matches(column, _COLUMNS, 1, cutoff=0.85):
            raise SpatioRouteError(
                f'{path} has a column "{column}". Rename it to "{meant[0]}", or to something unlike it.'
            )
    if unknown:
        log.warning("%s: not reading %s. The columns are: %s.", path, ", ".join(sorted(unknown)), ", ".join(_COLUMNS))


def _item(row: dict[str, Any], number: int, type_of: Callable[[str], str]) -> Item:
    scene, question, situation = (_text(row.get(key)) for key in ("scene", "question", "situation"))
    if not scene or not question:
        raise SpatioRouteError(f"has an empty {'question' if scene else 'scene'}.")
    pose = read_known_pose(row["pose"]).plain() if _text(row.get("pose")) else None
    options = _options(row.get("options"))
    Question.of({"scene": scene, "question": "?", "pose": pose, "options": options})
    given = listed(row.get("answer"))
    if len(given) == 1 and isinstance(given[0], str) and "|" in given[0]:  # As for options.
        given = [part.strip() for part in given[0].split("|")]
    answers = [text for answer in given if (text := as_answer(_unnested(answer), question))]
    name = next((row[key] for key in ("question_id", "id") if _text(row.get(key))), number)
    kind = _text(row.get("type")) or type_of(question)
    return Item(name, scene, question, situation, [_lettered(a, options) for a in answers], kind, options, pose)


def _unnested(answer: Any) -> Any:
    """SQA3D's and VQA's files give each reference as {"answer": ...}."""
    if isinstance(answer, dict):
        answer = next((value for key, value in answer.items() if key.strip().lower() in ("answer", "text")), answer)
    if isinstance(answer, dict | list):
        raise SpatioRouteError("has an answer that is neither text, a number nor a list of those.")
    return answer


def _options(given: Any) -> list[str]:
    options = listed(given)
    if len(options) == 1 and (separator := next((mark for mark in "|\n;," if mark in _text(options[0])), None)):
        options = _text(options[0]).split(separator)
    return [re.sub(r"^\(?[A-Z][.)] ", "", text) for option in options if (text := _text(option))]


def _lettered(answer: str, options: list[str]) -> str:
    if not options:
        return answer
    if not re.fullmatch("[A-Z]", letter := read_answer("", answer, options)):
        raise SpatioRouteError(f"has the answer {answer!r}, which is not one of its options.")
    return letter


def _text(value: Any) -> str:
    return "" if value is None else str(value).replace("\xa0", " ").strip()
