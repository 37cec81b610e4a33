"""Compares runs: the papers' tables, with intervals and paired tests."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.benchmarks.benchmark import Prediction
from spatioroute.evals.benchmarks.datasets import benchmark_named
from spatioroute.evals.item import Item
from spatioroute.evals.judging import credit_of
from spatioroute.evals.metrics import read_predictions, score
from spatioroute.evals.report.statistics import OVERALL, Resampler, column_of
from spatioroute.evals.runs.folder import Run
from spatioroute.files import read_json
from spatioroute.geometry import Floats
from spatioroute.graph.policy import NAMES

_CONDITIONS = ("model", "temperature", "seed", "objects", "corrections", "detector", "matcher", "scenes")


@dataclass(frozen=True)
class Entry:
    """One run, or another system's predictions, read into memory."""

    name: str  # Its policy's, or its file's.
    label: str
    record: dict[str, Any]
    predictions: Mapping[str, Prediction]
    failures: dict[str, str]
    metrics: dict[str, Any]
    finished: bool = True

    judge: dict[str, Any] | None = None

    def reached(self, item: Item) -> bool:
        """What an interrupted run has not come to does not count against it."""
        return self.finished or item.key in self.predictions or item.key in self.failures


@dataclass(frozen=True)
class Comparison:
    """Entries on the same questions. Only these can be paired."""

    dataset: dict[str, Any]
    items: list[Item]
    entries: list[Entry]
    reference: Entry

    @property
    def judge(self) -> dict[str, Any] | None:
        """The judge whose marks are compared. There is one only if it marked every entry."""
        return self.reference.judge if all(entry.judge == self.reference.judge for entry in self.entries) else None

    def counts(self, entry: Entry, item: Item) -> bool:
        """Return whether a question has a score. One that the judge failed to mark has none."""
        return entry.reached(item) and not (self.judge and "mark" not in entry.predictions.get(item.key, {"mark": 1}))

    def credits(self, entry: Entry, items: Sequence[Item]) -> Floats:
        if self.judge:
            return np.array([credit_of(entry.predictions.get(item.key, {}).get("mark", 1)) for item in items])
        credit = benchmark_named(self.dataset["name"]).credit
        return np.array([credit(item, entry.predictions.get(item.key)) for item in items])


def compare(runs: Sequence[Run], reference: str | None = None, others: Sequence[Path] = ()) -> list[Comparison]:
    """`others` are files of other systems' predictions, which join the runs."""
    records = {run: run.record for run in runs}
    names = {run: record["policy"]["name"] for run, record in records.items()}
    uses = Counter([*names.values(), *(path.stem for path in others)])
    groups = defaultdict(list)
    for run in sorted(runs, key=lambda run: (*NAMES, names[run]).index(names[run])):
        groups[records[run]["dataset"]["checksum"], records[run]["dataset"]["selection"]].append(run)
    if others and len(groups) != 1:
        raise SpatioRouteError("Another system's predictions need runs to join, all on the same questions.")
    comparisons = []
    for group in groups.values():
        items, dataset = group[0].items(), records[group[0]]["dataset"]
        entries = [_entry(run, records[run], items, uses[names[run]] > 1) for run in group]
        entries += [_other_entry(path, dataset, items, uses[path.stem] > 1) for path in others]
        chosen = next((entry for entry in entries if reference in (entry.label, entry.name)), entries[0])
        comparisons.append(Comparison(dataset, items, entries, chosen))
    if reference and not any(reference in (c.reference.label, c.reference.name) for c in comparisons):
        labels = ", ".join(entry.label for comparison in comparisons for entry in comparison.entries)
        raise SpatioRouteError(f"No run is called {reference!r}. The runs are: {labels}.")
    return comparisons


def summarise(comparison: Comparison) -> dict[str, Any]:
    """The report, as JSON."""
    summary: dict[str, Any] = {"dataset": comparison.dataset, "reference": comparison.reference.label}
    summary["judge"] = comparison.judge and comparison.judge["name"]
    rows = {
        e.label: {
            "model": (e.record.get("planner") or e.record["model"])["name"],
            "hints": e.record["hints"],
            "metrics": e.metrics,
        }
        for e in comparison.entries
    }
    if not (labelled := [item for item in comparison.items if item.answers]):
        return summary | {"columns": [], "scenes": 0, "runs": rows}
    benchmark, reference = benchmark_named(comparison.dataset["name"]), comparison.reference
    whole = Resampler(benchmark, labelled)

    def over(items: list[Item]) -> Resampler:
        return whole if len(items) == len(labelled) else Resampler(benchmark, items)

    for entry in comparison.entries:
        row, own = rows[entry.label], [item for item in labelled if comparison.counts(entry, item)]
        row["scores"] = over(own).estimate(comparison.credits(entry, own)) if own else {}
        if (reached := sum(map(entry.reached, labelled))) < len(labelled):
            row["unfinished"] = f"{reached:,} of {len(labelled):,}"
        if unlike := _unlike(reference.record, entry.record):
            row["differs"] = unlike
        row["fitted"] = any(map(entry.record.get("policy", {}).get, ("geometry", "planning"))) and _is_fitted_on(
            comparison.dataset
        )
        if entry is not reference and (both := [item for item in own if comparison.counts(reference, item)]):
            change = comparison.credits(entry, both) - comparison.credits(reference, both)
            row |= {"change": over(both).estimate(change), "p_value": over(both).p_value(change)}
            row["paired_scenes"] = over(both).scenes
    counts = Counter(column_of(item.type) for item in labelled) | Counter({OVERALL: len(labelled)})
    return summary | {"columns": whole.columns, "counts": counts, "scenes": whole.scenes, "runs": rows}


def _unlike(reference: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """The conditions, as against the methods, in which two runs differ."""
    if "policy" not in reference or "policy" not in other:
        return []
    before, now = (
        {key: run.get(key) for key in _CONDITIONS} | {"frames": run["policy"].get("frames")}
        for run in (reference, other)
    )
    return [key for key in before if None not in (before[key], now[key]) and before[key] != now[key]]


def _is_fitted_on(dataset: dict[str, Any]) -> bool:
    return dataset["name"] in ("beacon3d", "openeqa") or (
        dataset["name"] == "sqa3d" and dataset["split"] in ("train", "val")
    )


def _entry(run: Run, record: dict[str, Any], items: list[Item], by_path: bool) -> Entry:
    name, predictions, failures = record["policy"]["name"], run.predictions(), run.failures()
    if (finished := run.folder / "metrics.json").exists():
        metrics = read_json(finished)
    else:
        reached = [item for item in items if item.key in predictions or item.key in failures]
        metrics = score(
            benchmark_named(record["dataset"]["name"]), reached or items, predictions, len(failures), run.judge()
        )
        # The scores are of the questions that it reached, and the counts of them all.
        scored, missing = sum(bool(item.answers) for item in items), len(items) - len(predictions) - len(failures)
        metrics |= {"total": len(items), "scored": scored, "missing": missing}
    return Entry(
        name,
        run.folder.as_posix() if by_path else name,
        record,
        predictions,
        failures,
        metrics,
        finished.exists(),
        run.judge(),
    )


def _other_entry(path: Path, dataset: dict[str, Any], items: list[Item], by_path: bool) -> Entry:
    predictions = read_predictions(path, items, dataset["partial"])
    record = {"model": {"name": f"another system ({path.name})"}, "hints": None, "scenes_folder": None}
    metrics = score(benchmark_named(dataset["name"]), items, predictions)
    return Entry(path.stem, path.as_posix() if by_path else path.stem, record, predictions, {}, metrics)
