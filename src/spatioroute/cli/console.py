"""Results go to stdout; progress and warnings go to stderr."""

import contextlib
import json
import logging
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from spatioroute.files import printable

if TYPE_CHECKING:
    from spatioroute.evals.report.tables import Table

_QUIET_SECONDS = 5  # Between progress lines, when stderr is not a terminal.


def say(text: str) -> None:
    """A result. Users' and models' text stays text, here and in `note`."""
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(("\r\x1b[K" if sys.stderr.isatty() else "") + printable(text), file=sys.stderr, flush=True)


def note_tool_calls(calls: Iterable[Mapping[str, Any]]) -> None:
    for call in calls:
        note(f"  {call['tool']}({call['arguments']})")


def print_json(value: Any, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent), flush=True)


def print_tables(tables: Iterable["Table"]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)
    for table in tables:
        header, *rows = ([printable(cell) for cell in row] for row in (table.header, *table.rows))
        if sum(max(map(len, column)) + 3 for column in zip(header, *rows, strict=True)) > console.width and len(
            rows
        ) < len(header):
            header, *rows = (list(column) for column in zip(header, *rows, strict=True))  # It fits better on its side.
        grid = Table(
            header[0],
            *(Column(name, justify="right", overflow="fold") for name in header[1:]),
            box=box.SIMPLE_HEAD,
            show_edge=False,
        )
        for row in rows:
            grid.add_row(*row)
        console.print(printable(table.title), style="bold")
        console.print(grid, *map(printable, table.notes), "", sep="\n")


@contextlib.contextmanager
def warnings_shown() -> Iterator[None]:
    """Shows the package's log for as long as a command runs."""
    logger, handler = logging.getLogger("spatioroute"), _Progress()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextlib.contextmanager
def progress() -> Iterator[None]:
    """Around slow work, which shows as one changing line on a terminal, and as a few lines elsewhere."""
    try:
        yield
    finally:
        if sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


class _Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._last_shown = time.monotonic()
        self._heading = ""
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.levelno >= logging.WARNING or getattr(record, "keep", False):
            if text not in self._said:
                self._said.add(text)
                note(f"Warning: {text}" if record.levelno >= logging.WARNING else text)
            return
        is_heading = getattr(record, "heading", False)  # A run's progress stays in front of the finer steps.
        self._heading = text if is_heading else self._heading
        line = text if is_heading or not self._heading else f"{self._heading} | {text}"
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{printable(line)[:width]}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() - self._last_shown > _QUIET_SECONDS:
            self._last_shown = time.monotonic()
            note(line)
