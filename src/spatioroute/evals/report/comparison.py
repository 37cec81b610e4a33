"""Compares runs: the papers' tables, with intervals and paired tests."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.item import Item
from spatioroute.evals.runs.folder import Run
from spatioroute.evals.scoring.metrics import credit, score
from spatioroute.evals.scoring.statistics import Resampler
from spatioroute.files import read_json
from spatioroute.graph.policy import NAMES
from spatioroute.scenes.cameras import Floats


@dataclass(frozen=True)
class Entry:
    """One run, read into memory."""

    label: str
    record: dict[str, Any]
    predictions: dict[str, dict[str, Any]]
    failures: dict[str, str]
    metrics: dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    """Runs on the same questions. Only these can be paired."""

    dataset: dict[str, Any]
    items: list[Item]
    entries: list[Entry]
    reference: Entry

    def credits(self, entry: Entry, items: Sequence[Item]) -> Floats:
        return np.array([credit(self.dataset["name"], item, entry.predictions.get(item.key)) for item in items])


def compare(runs: Sequence[Run], reference: str | None = None) -> list[Comparison]:
    records = {run: run.record for run in runs}
    uses = Counter(record["policy"]["name"] for record in records.values())
    groups = defaultdict(list)
    for run in sorted(
        runs, key=lambda run: (*NAMES, records[run]["policy"]["name"]).index(records[run]["policy"]["name"])
    ):
        groups[records[run]["dataset"]["checksum"], records[run]["dataset"]["selection"]].append(run)
    comparisons = []
    for group in groups.values():
        items = group[0].items()
        entries = [
            _entry(run, records[run], items, by_folder=uses[records[run]["policy"]["name"]] > 1) for run in group
        ]
        chosen = next(
            (entry for entry in entries if reference in (entry.label, entry.record["policy"]["name"])), entries[0]
        )
        comparisons.append(Comparison(entries[0].record["dataset"], items, entries, chosen))
    if reference and not any(
        reference in (c.reference.label, c.reference.record["policy"]["name"]) for c in comparisons
    ):
        labels = ", ".join(entry.label for comparison in comparisons for entry in comparison.entries)
        raise SpatioRouteError(f"No run is called {reference!r}. The runs are: {labels}.")
    return comparisons


def summarise(comparison: Comparison) -> dict[str, Any]:
    """The report, as JSON."""
    summary: dict[str, Any] = {"dataset": comparison.dataset, "reference": comparison.reference.label}
    rows = {
        e.label: {"model": e.record["model"]["name"], "hints": e.record["hints"], "metrics": e.metrics}
        for e in comparison.entries
    }
    if not (labelled := [item for item in comparison.items if item.answers]):
        return summary | {"columns": [], "scenes": 0, "runs": rows}
    resampler = Resampler(comparison.dataset["name"], labelled)
    baseline = comparison.credits(comparison.reference, labelled)
    for entry in comparison.entries:
        credits = comparison.credits(entry, labelled)
        rows[entry.label]["scores"] = resampler.estimate(credits)
        if entry is not comparison.reference:
            rows[entry.label] |= {
                "change": resampler.estimate(credits - baseline),
                "p_value": resampler.p_value(credits - baseline),
            }
    return summary | {"columns": resampler.columns, "scenes": resampler.scenes, "runs": rows}


def _entry(run: Run, record: dict[str, Any], items: list[Item], by_folder: bool) -> Entry:
    predictions, failures = run.predictions(), run.failures()
    finished = run.folder / "metrics.json"
    metrics = (
        read_json(finished)
        if finished.exists()
        else score(record["dataset"]["name"], items, predictions, len(failures))
    )
    return Entry(
        run.folder.as_posix() if by_folder else record["policy"]["name"], record, predictions, failures, metrics
    )
