"""Rows from the files that users save: JSON, JSON Lines and CSV."""

import ast
import contextlib
import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_text

Row = tuple[str, dict[str, Any]]  # Where it stands, for messages; and its values, by lower-case key.

_OTHER_NAMES = {
    "scene_id": "scene",
    "scene_name": "scene",
    "scenes": "scene",
    "questions": "question",
    "situations": "situation",
    "answers": "answer",
    "poses": "pose",
    "choices": "options",
    "question_type": "type",
}


def read_rows(path: Path, required: Collection[str]) -> list[Row]:
    text = read_text(path)
    tabular = path.suffix.lower() not in (".json", ".jsonl") and not re.match(r"\s*(?:\{|\[\s*[{\]])", text)
    rows = list(_csv_rows(path, text, required) if tabular else _json_rows(path, text))
    for where, row in rows:
        if missing := [key for key in required if key not in row]:
            raise SpatioRouteError(f'{where} has no "{missing[0]}".')
    if not rows:
        raise SpatioRouteError(f"{path} holds no rows.")
    return rows


def identifier(value: Any) -> str:
    """One spelling for 7, 7.0, "7" and "7.0"."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return re.sub(r"^(\d+)\.0+$", r"\1", text.strip())


def listed(value: Any) -> list[Any]:
    """The values in a cell: a list, one written out as a spreadsheet or pandas leaves it, or a single value."""
    if isinstance(value, str) and value.strip().startswith(("[", "(")):
        with contextlib.suppress(ValueError, SyntaxError, RecursionError, TypeError):
            value = ast.literal_eval(value.strip())
    return list(value) if isinstance(value, list | tuple) else [value]


def _key(name: str) -> str:
    key = re.sub(r"[\s-]+", "_", name.strip().lower())
    return _OTHER_NAMES.get(key, key)


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    whole = text.lstrip().startswith("[")
    parts = [text] if whole else text.split("\n")
    for line, part in enumerate(parts):
        try:
            parsed = json.loads(part) if part.strip() else []
        except json.JSONDecodeError as error:
            raise SpatioRouteError(f"{path}, line {line + error.lineno}, is not valid JSON: {error.msg}.") from error
        for number, row in enumerate(parsed if isinstance(parsed, list) else [parsed], 1):
            where = f"{path}, item {number}," if whole else f"{path}, line {line + 1},"
            if not isinstance(row, dict):
                raise SpatioRouteError(f"{where} is not a JSON object.")
            yield where, {_key(key): value for key, value in row.items()}


def _csv_rows(path: Path, text: str, required: Collection[str]) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()
    start, separator, header = _header(path, lines, required)
    if repeated := next((key for key in header if key and header.count(key) > 1), None):
        raise SpatioRouteError(f'{path} has two "{repeated}" columns.')
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            where = f"{path}, line {start + 1 + reader.line_num},"
            if any(cell.strip() for cell in cells[len(header) :]):
                raise SpatioRouteError(f"{where} has more cells than the header. Quote text that holds {separator!r}.")
            if any(cell.strip() for cell in cells) and [_key(cell) for cell in cells] != header:
                yield where, dict(zip(header, map(str.strip, cells), strict=False))
    except csv.Error as error:
        raise SpatioRouteError(f"{path}, line {start + 1 + reader.line_num}, is not valid CSV: {error}.") from error


def _header(path: Path, lines: list[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    """The first line that names the required columns. It also shows the separator."""
    for number, line in enumerate(lines[:20]):
        for separator in ",;\t|":
            header = [
                _key(cell) for cell in next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            ]
            if set(required) <= set(header):
                return number, separator, header
    raise SpatioRouteError(f"{path} needs a header with the columns {' and '.join(required)}.")
