"""Lays out metrics and reports as tables of text, for the terminal, Markdown and HTML alike."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from spatioroute.evals.scoring.captions import NAMES
from spatioroute.evals.scoring.statistics import OVERALL


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    def markdown(self) -> str:
        lines = [[_escaped(cell) for cell in row] for row in (self.header, *self.rows)]
        lines.insert(1, ["---", *["---:"] * (len(self.header) - 1)])
        grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join([f"### {_escaped(self.title)}", grid, *map(_escaped, self.notes)])


def metric_tables(runs: Mapping[str, Mapping[str, Any]]) -> Iterator[Table]:
    """Each run's metrics, with no intervals."""
    types = list(next(iter(runs.values()))["by_type"])
    if all("vsibench" in metrics for metrics in runs.values()):
        tasks = list(next(iter(runs.values()))["vsibench"])
        yield Table(
            "VSI-Bench score (%)",
            ["Task", *runs],
            [[t, *(_number(m["vsibench"][t]) for m in runs.values())] for t in tasks],
        )
    else:
        rows = [
            [name, *(_number(m["by_type"][t]["exact_match"]) for t in types), _number(m["exact_match"])]
            for name, m in runs.items()
        ]
        yield Table("Strict exact match (%)", ["Run", *types, OVERALL], rows)
    yield from _other_tables(runs)


def report_tables(summary: Mapping[str, Any]) -> Iterator[Table]:
    runs, columns = summary["runs"], summary["columns"]
    if columns:
        method = f"Brackets hold 95% intervals from resampling the {summary['scenes']} scenes."
        rows = [[name, *(_interval(run["scores"][column]) for column in columns)] for name, run in runs.items()]
        yield Table(f"{title(summary)}: {headline(summary)} (%)", ["Run", *columns], rows, [method])
    changes = [
        [name, *(_interval(run["change"][c], "+z") for c in columns), f"{run['p_value']:.4f}"]
        for name, run in runs.items()
        if "change" in run
    ]
    if changes:
        method = "p is from a paired permutation test of the overall score over scenes, uncorrected for several tests."
        yield Table(f"Change from {summary['reference']} (points)", ["Run", *columns, "p"], changes, [method])
    yield from _other_tables({name: {"model": run["model"]} | run["metrics"] for name, run in runs.items()})


def title(summary: Mapping[str, Any]) -> str:
    dataset = summary["dataset"]
    name = f"{dataset['name']} {dataset['split']}".strip()
    return f"{name}, {dataset['questions']:,} questions{' (partial)' if dataset['partial'] else ''}"


def headline(summary: Mapping[str, Any]) -> str:
    return "VSI-Bench score" if summary["dataset"]["name"] == "vsibench" else "strict exact match"


def _other_tables(runs: Mapping[str, Mapping[str, Any]]) -> Iterator[Table]:
    header = ["Run", "Questions", "Failed", "Missing", "Refined (lenient)", "Substring (lenient)"]
    rows = [
        [name, *(f"{m[key]:,}" for key in ("total", "failed", "missing")), *map(_number, m["lenient"].values())]
        for name, m in runs.items()
    ]
    yield Table("Counts, and lenient scores (%)", header, rows, list(_notes(runs)))
    if captions := {name: m["scanqa"] for name, m in runs.items() if "scanqa" in m}:
        missing = {f"{metric} is missing: {why}" for m in captions.values() for metric, why in m["missing"].items()}
        rows = [[name, *(_number(m[metric]) for metric in ("EM@1", *NAMES))] for name, m in captions.items()]
        yield Table("ScanQA (%)", ["Run", "EM@1", *NAMES], rows, sorted(missing))


def _notes(runs: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for model in dict.fromkeys(m["model"] for m in runs.values() if "model" in m):
        yield f"Model of {', '.join(name for name, m in runs.items() if m['model'] == model)}: {model}"
    for name, m in runs.items():
        if m.get("partial"):
            yield f"{name} is partial: it covers only some of the dataset."
        if m.get("hints"):
            yield f"{name} used labels: it was given common answers from {m['hints']}."
        if m["scored"] < m["total"]:
            yield f"{name}: {m['total'] - m['scored']:,} questions have no reference answer, and are not scored."
        if taken := m.get("geometry"):
            earned = _number(taken.get("score", taken["exact_match"]))
            yield f"{name}: geometry took {taken['total']:,} questions, and scored {earned} on them."


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def _interval(cell: Mapping[str, float | None], sign: str = "") -> str:
    bounds = "" if cell["low"] is None else f" [{cell['low']:{sign}.1f}, {cell['high']:{sign}.1f}]"
    return f"{cell['value']:{sign}.1f}{bounds}"


def _escaped(text: str) -> str:
    return re.sub(r"([\\|<>*`]|\](?=\())", r"\\\1", " ".join(text.split()))
