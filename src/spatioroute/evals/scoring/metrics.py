"""Metrics for a set of predictions. A question with no prediction is wrong, and stays in the denominator."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.benchmarks.question_file import as_answer
from spatioroute.evals.item import Item
from spatioroute.evals.records import identifier, read_rows
from spatioroute.evals.scoring import matching
from spatioroute.evals.scoring.captions import caption_metrics
from spatioroute.prompts.extract import UNKNOWN, short_answer
from spatioroute.prompts.types import SCANQA_TYPES, TYPES

Prediction = Mapping[str, Any]  # With at least "answer" and "text".
Predictions = Mapping[str, Prediction]


def read_predictions(path: Path, items: Sequence[Item]) -> dict[str, Prediction]:
    """Another system's output. Only `text` is read, and it goes through our extraction."""
    texts: dict[str, Any] = {}
    for where, row in read_rows(path, ("question_id", "text")):
        if (key := identifier(row["question_id"])) in texts:
            raise SpatioRouteError(f"{where} repeats the id {key}.")
        if isinstance(row["text"], list | dict):
            raise SpatioRouteError(f'{where} must have one string as its "text".')
        texts[key] = row["text"]
    known = {item.key: item for item in items}
    if stranger := next((key for key in texts if key not in known), None):
        raise SpatioRouteError(f"{path} has the id {stranger}, which is not in this dataset. Check --split.")
    predictions: dict[str, Prediction] = {}
    for key, given in texts.items():
        item = known[key]
        # The word "true" is a model's own. Only a bare JSON value, or Excel's TRUE, stands for yes.
        text = given if given in ("true", "false", "True", "False") else as_answer(given, item.question)
        predictions[key] = {"text": text, "answer": short_answer(item.question, text, item.options)}
    return predictions


def credit(dataset: str, item: Item, prediction: Prediction | None) -> float:
    """The headline score of one question, from 0 to 1."""
    if prediction is None or not item.answers:
        return 0.0
    if dataset == "vsibench" and not item.options:
        return matching.relative_accuracy(prediction["answer"], float(item.answers[0]))
    return float(matching.exact(prediction["answer"], item.answers))


def task_of(dataset: str, kind: str) -> str:
    """The overall score is the mean over tasks of the mean over each task's types. Only VSI-Bench has several."""
    return kind.removesuffix("_easy").removesuffix("_medium").removesuffix("_hard") if dataset == "vsibench" else ""


def ordered_types(items: Iterable[Item]) -> list[str]:
    order = (*TYPES[:-1], *SCANQA_TYPES)
    return sorted({item.type for item in items}, key=lambda kind: (order.index(kind) if kind in order else -1, kind))


def score(dataset: str, items: Sequence[Item], predictions: Predictions, failed: int = 0) -> dict[str, Any]:
    """Percentages are over the questions that have a reference answer."""
    pairs = [(item, predictions.get(item.key)) for item in items if item.answers]
    metrics: dict[str, Any] = {
        "total": len(items),
        "scored": len(pairs),
        "failed": failed,
        "missing": len(items) - len(predictions) - failed,
        "exact_match": _exact(pairs),
        "by_type": {kind: _summary(dataset, [p for p in pairs if p[0].type == kind]) for kind in ordered_types(items)},
        "lenient": {
            "refined_exact_match": _leniently(matching.refined, "answer", pairs),
            "substring": _leniently(matching.substring, "text", pairs),
        },
    }
    if measured := [(item, p) for item, p in pairs if p and p.get("source") == "geometry"]:
        by_type = {
            kind: _summary(dataset, [p for p in measured if p[0].type == kind])
            for kind in ordered_types(i for i, _ in measured)
        }
        metrics["geometry"] = _summary(dataset, measured) | {"by_type": by_type}
    if dataset == "scanqa":
        metrics["scanqa"] = {"EM@1": metrics["exact_match"]} | caption_metrics(
            [(p["text"] if p else "", i.answers) for i, p in pairs]
        )
    if dataset == "vsibench":
        metrics["vsibench"] = _official(pairs)
    return metrics


Pairs = Sequence[tuple[Item, Prediction | None]]


def _exact(pairs: Pairs) -> float | None:
    return _percent(bool(p and matching.exact(p["answer"], item.answers)) for item, p in pairs)


def _leniently(rule: Callable[[str, Sequence[str]], bool], key: str, pairs: Pairs) -> float | None:
    """Declining earns nothing, though "no" is inside both "unknown" and "I do not know"."""
    return _percent(
        bool(p and (matching.exact(UNKNOWN, item.answers) if p["answer"] == UNKNOWN else rule(p[key], item.answers)))
        for item, p in pairs
    )


def _summary(dataset: str, pairs: Pairs) -> dict[str, Any]:
    summary = {"total": len(pairs), "exact_match": _exact(pairs)}
    return summary | ({"score": _percent(credit(dataset, *pair) for pair in pairs)} if dataset == "vsibench" else {})


def _official(pairs: Pairs) -> dict[str, float | None]:
    tasks = defaultdict(list)
    for kind in ordered_types(item for item, _ in pairs):
        credits = [credit("vsibench", item, p) for item, p in pairs if item.type == kind]
        tasks[task_of("vsibench", kind)].append(sum(credits) / len(credits))
    means = {task: sum(levels) / len(levels) for task, levels in tasks.items()}
    return {"overall": _percent(means.values())} | {task: _percent([mean]) for task, mean in means.items()}


def _percent(values: Iterable[float]) -> float | None:
    listed = list(values)
    return round(100 * sum(listed) / len(listed), 4) if listed else None
