"""A report as LaTeX and as CSV. Names that users chose stay text in both."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

from spatioroute.evals.report.tables import Table, headline, title

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{
        sign: f"\\text{name}{{}}"
        for sign, name in zip(
            "\\~^<>|", ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar"), strict=True
        )
    },
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # After the end of a row, these would be read as its options.
}
_COLUMNS = ("dataset", "metric", "run", "type", "questions", "score", "low", "high")
_CHANGES = ("reference", "change", "change_low", "change_high", "p")


def write_latex(table: Table) -> str:
    """Return a table for LaTeX's booktabs package."""
    header, *rows = (" & ".join(map(_escape_latex, row)) + r" \\" for row in (table.header, *table.rows))
    caption = _escape_latex(" ".join([f"{table.title}.", *table.notes]))
    opening = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    grid = [rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*opening, *grid, r"\bottomrule", r"\end{tabular}", r"\end{table}"])


def _escape_latex(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in " ".join(text.split()))


def write_csv(summaries: Iterable[Mapping[str, Any]]) -> str:
    """Return one row for each run and type of question, with plain numbers. `p` is of the overall change."""
    writer = csv.writer(file := io.StringIO(), lineterminator="\n")
    writer.writerow([*_COLUMNS, *_CHANGES])
    for summary in summaries:
        for name, run in summary["runs"].items():
            for column, cell in run.get("scores", {}).items():
                row = [title(summary), headline(summary), name, column, summary["counts"][column], *_list_bounds(cell)]
                if change := run.get("change", {}).get(column):
                    row += [
                        summary["reference"],
                        *_list_bounds(change),
                        run["p_value"] if column == summary["columns"][-1] else None,
                    ]
                writer.writerow([*map(_keep_as_text, row), *[None] * (len(_COLUMNS) + len(_CHANGES) - len(row))])
    return file.getvalue()


def _list_bounds(cell: Mapping[str, float | None]) -> list[float | None]:
    return [cell[key] for key in ("value", "low", "high")]


def _keep_as_text(cell: Any) -> Any:
    """A spreadsheet runs a text that begins as a formula does, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell
