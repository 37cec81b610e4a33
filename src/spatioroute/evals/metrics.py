"""Metrics for a set of predictions. A question with no prediction is wrong, and stays in the denominator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.benchmarks.benchmark import Benchmark, Pairs, Prediction, Rule
from spatioroute.evals.benchmarks.question_file import as_answer
from spatioroute.evals.item import Item
from spatioroute.evals.judging import summarise_marks
from spatioroute.evals.records import identifier, read_rows
from spatioroute.evals.scoring import matching
from spatioroute.evals.scoring.matching import percent
from spatioroute.evals.scoring.prose import read_answer
from spatioroute.prompts.extract import UNKNOWN


def read_predictions(path: Path, items: Sequence[Item], partial: bool = False) -> dict[str, Prediction]:
    """Another system's output. Only `text` is read, and its short answer is found by `read_answer`.

    With `partial`, the items are only some of their dataset, so predictions for others are passed over.
    """
    known = {item.key: item for item in items}
    predictions: dict[str, Prediction] = {}
    for where, row in read_rows(path, ("question_id", "text")):
        key, given = identifier(row["question_id"]), row["text"]
        if key in predictions:
            raise SpatioRouteError(f"{where} repeats the id {key}.")
        if isinstance(given, list | dict):
            raise SpatioRouteError(f'{where} must have one string as its "text".')
        if item := known.get(key):
            # The word "true" is a model's own. Only a bare JSON value, or Excel's TRUE, stands for yes.
            text = given if given in ("true", "false", "True", "False") else as_answer(given, item.question)
            predictions[key] = {"text": text, "answer": read_answer(item.question, text, item.options)}
        elif not partial:
            raise SpatioRouteError(f"{where} has the id {key}, which is not in this dataset. Check --split.")
    if not predictions:
        raise SpatioRouteError(f"{path} has none of these questions' ids.")
    return predictions


def score(
    benchmark: Benchmark,
    items: Sequence[Item],
    predictions: Mapping[str, Prediction],
    failed: int = 0,
    judge: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Percentages are over the questions that have a reference answer. `judge` describes whoever marked them."""
    pairs = [(item, predictions.get(item.key)) for item in items if item.answers]
    metrics: dict[str, Any] = {
        "total": len(items),
        "scored": len(pairs),
        "failed": failed,
        "missing": len(items) - len(predictions) - failed,
        "exact_match": _summary(benchmark, pairs)["exact_match"],
        "by_type": _by_type(benchmark, pairs, items),
        "lenient": {
            "refined_exact_match": _leniently(benchmark, matching.refined, "answer", pairs),
            "substring": _leniently(benchmark, matching.substring, "text", pairs),
        },
    }
    if measured := [(item, said) for item, said in pairs if said and said.get("source") == "geometry"]:
        by_type = _by_type(benchmark, measured, [item for item, _ in measured])
        metrics["geometry"] = _summary(benchmark, measured) | {"by_type": by_type}
    if planned := [said for said in predictions.values() if said.get("source") == "agent"]:
        metrics["agent"] = _summarise_work(planned)
    if judge:
        metrics["judge"] = summarise_marks(benchmark, items, predictions, judge)
    return metrics | ({benchmark.name: own} if (own := benchmark.own_metrics(pairs)) else {})


def _summarise_work(answers: Sequence[Prediction]) -> dict[str, float]:
    """Return what the planner spent on an answer, on average."""
    totals = {
        "steps": sum(said["steps"] for said in answers),
        "tool_calls": sum(len(said["tool_calls"]) for said in answers),
        "tool_errors": sum(call["failed"] for said in answers for call in said["tool_calls"]),
        **{f"{kind}_tokens": sum(said["tokens"][kind] for said in answers) for kind in ("input", "output")},
    }
    return {name: round(total / len(answers), 2) for name, total in totals.items()}


def _by_type(benchmark: Benchmark, pairs: Pairs, items: Sequence[Item]) -> dict[str, Any]:
    kinds = benchmark.ordered_types(items)
    return {kind: _summary(benchmark, [pair for pair in pairs if pair[0].type == kind]) for kind in kinds}


def _summary(benchmark: Benchmark, pairs: Pairs) -> dict[str, Any]:
    summary = {"total": len(pairs), "exact_match": percent(benchmark.exact_match(*pair) for pair in pairs)}
    if benchmark.headline != Benchmark.headline:
        summary["score"] = percent(benchmark.credit(*pair) for pair in pairs)
    return summary


def _leniently(benchmark: Benchmark, rule: Rule, key: str, pairs: Pairs) -> float | None:
    """Declining earns nothing, though "no" is inside both "unknown" and "I do not know"."""
    return percent(
        benchmark.matches(rule, said[key], item.answers)
        if said and said["answer"] != UNKNOWN
        else benchmark.exact_match(item, said)
        for item, said in pairs
    )
