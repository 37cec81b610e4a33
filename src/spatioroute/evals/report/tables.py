"""Lays out metrics and reports as tables of text, for the terminal, Markdown and HTML alike."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from spatioroute.evals.benchmarks.datasets import BENCHMARKS, benchmark_named
from spatioroute.evals.report.statistics import OVERALL, column_of

_SIGNIFICANT = 0.05
_ENOUGH_SCENES = 6  # The least p of n scenes is 2 / 2**n.
_SIGNIFICANCE = f"Under {_SIGNIFICANT}, a change is called significant."
_JUDGED = "A mark of 1 to 5 scores 0 to 100. Answers that the judge failed to mark are left out."
_LENIENT = (
    "Lenient scores ask only that the reply contain the reference, or for refined, that either contain the other. "
    "Substring reads the raw text, so it misses a 2 for a two. They flatter long answers, and are "
    "here to compare with papers that use them."
)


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
    rows = [
        [name, *(_number(m["by_type"][kind]["exact_match"]) for kind in types), _number(m["exact_match"])]
        for name, m in runs.items()
    ]
    # Exact match means nothing for a benchmark that gives each type a score of its own.
    if not any("score" in summary for m in runs.values() for summary in m["by_type"].values()):
        yield Table("Strict exact match (%)", ["Run", *map(column_of, types), OVERALL], rows)
    yield from _other_tables(runs)


def report_tables(summary: Mapping[str, Any]) -> Iterator[Table]:
    runs, columns = summary["runs"], summary["columns"]
    units = f"the {summary['scenes']} scenes" if summary["scenes"] > 1 else "the questions of the one scene"
    if any("unfinished" in run for run in runs.values()):
        units = "the scenes that were reached"
    if columns:
        method = f"Brackets hold 95% intervals from resampling {units}."
        rows = [[_named(name, run), *(_interval(run["scores"].get(c)) for c in columns)] for name, run in runs.items()]
        rows.append(["Questions", *(f"{summary['counts'][column]:,}" for column in columns)])
        yield Table(
            f"{title(summary)}: {headline(summary)} (%)", ["Run", *columns], rows, [method, *_cautions(summary)]
        )
    changes = [
        [_named(name, run), *(_interval(run["change"].get(c), "+z") for c in columns), f"{run['p_value']:.4f}"]
        for name, run in runs.items()
        if "change" in run
    ]
    if changes:
        method = f"p is from a paired permutation test of the overall score over {units}, uncorrected. {_SIGNIFICANCE}"
        yield Table(f"Change from {summary['reference']} (points)", ["Run", *columns, "p"], changes, [method])
    yield from _other_tables({name: {"model": run["model"]} | run["metrics"] for name, run in runs.items()})


def _cautions(summary: Mapping[str, Any]) -> Iterator[str]:
    runs = summary["runs"]
    if 1 < (fewest := min(run.get("paired_scenes", summary["scenes"]) for run in runs.values())) < _ENOUGH_SCENES:
        yield f"With only {fewest} scenes, the intervals are too narrow, and no p can fall under {_SIGNIFICANT}."
    for name, run in runs.items():
        if "differs" in run:
            yield f"{name} also differs from {summary['reference']} in: {', '.join(run['differs'])}."
        if run.get("fitted"):
            if summary["dataset"]["name"] == "sqa3d":
                yield f"{name} is partly fitted on SQA3D's train and val, so it is not zero-shot. Compare it on test."
            else:
                yield f"{name}'s parser was trained on some of these questions, without their answers."
    if not summary["judge"] and any("judge" in run["metrics"] for run in runs.values()):
        yield "No one judge marked all the runs, so they are not compared by marks."


def findings(summary: Mapping[str, Any]) -> Iterator[str]:
    """Each comparison, in words."""
    for name, run in summary["runs"].items():
        if "unfinished" in run:
            yield f"{name} is unfinished. It is scored, and compared, only on the questions that it has reached."
        if "change" in run:
            points = run["change"][OVERALL]["value"]
            verdict = "significant" if run["p_value"] < _SIGNIFICANT else "not significant: it may be chance"
            change = f"{abs(points):.1f} points {'below' if points < 0 else 'above'}"
            yield f"{name} is {change} {summary['reference']}, which is {verdict}."


def title(summary: Mapping[str, Any]) -> str:
    dataset = summary["dataset"]
    name = f"{dataset['name']} {dataset['split']}".strip()
    return f"{name}, {dataset['questions']:,} questions{' (partial)' if dataset['partial'] else ''}"


def headline(summary: Mapping[str, Any]) -> str:
    return (
        f"score by the judge {summary['judge']}"
        if summary["judge"]
        else benchmark_named(summary["dataset"]["name"]).headline
    )


def _other_tables(runs: Mapping[str, Mapping[str, Any]]) -> Iterator[Table]:
    header = ["Run", "Questions", "Failed", "Missing", "Refined (lenient)", "Substring (lenient)"]
    rows = [
        [name, *(f"{m[key]:,}" for key in ("total", "failed", "missing")), *map(_number, m["lenient"].values())]
        for name, m in runs.items()
    ]
    yield Table("Counts, and lenient scores (%)", header, rows, [_LENIENT, *_notes(runs)])
    if judged := {name: m["judge"] for name, m in runs.items() if "judge" in m}:
        types = list(next(iter(judged.values()))["by_type"])
        rows = [
            [
                name,
                m["model"],
                *(_number(m["by_type"].get(kind)) for kind in types),
                _number(m["score"]),
                f"{m['unmarked']:,}",
            ]
            for name, m in judged.items()
        ]
        yield Table("Judged scores (%)", ["Run", "Judge", *map(column_of, types), OVERALL, "Unmarked"], rows, [_JUDGED])
    if planned := {name: m["agent"] for name, m in runs.items() if "agent" in m}:
        header = ["Run", *(name.replace("_", " ").capitalize() for name in next(iter(planned.values())))]
        yield Table(
            "The planner's work on each answer",
            header,
            [[name, *map(_number, m.values())] for name, m in planned.items()],
        )
    for benchmark in BENCHMARKS.values():
        if own := {name: m[benchmark.name] for name, m in runs.items() if benchmark.name in m}:
            columns = [
                column for column in dict.fromkeys(key for m in own.values() for key in m) if column != "missing"
            ]
            missing = {f"{key} is missing: {why}" for m in own.values() for key, why in m.get("missing", {}).items()}
            rows = [[name, *(_number(m.get(column)) for column in columns)] for name, m in own.items()]
            yield Table(f"{benchmark.title} (%)", ["Run", *columns], rows, sorted(missing))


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


def _named(name: str, run: Mapping[str, Any]) -> str:
    return f"{name} (unfinished: {run['unfinished']})" if "unfinished" in run else name


def _interval(cell: Mapping[str, float | None] | None, sign: str = "") -> str:
    if cell is None:
        return "-"
    bounds = "" if cell["low"] is None else f" [{cell['low']:{sign}.1f}, {cell['high']:{sign}.1f}]"
    return f"{cell['value']:{sign}.1f}{bounds}"


def _escaped(text: str) -> str:
    return re.sub(r"([\\|<>*`]|\](?=\())", r"\\\1", " ".join(text.split()))
