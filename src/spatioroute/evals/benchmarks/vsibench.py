"""VSI-Bench: letters by accuracy, and numbers by mean relative accuracy."""

import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from spatioroute.evals.benchmarks.benchmark import Benchmark, Located, Pairs, Prediction, first_file
from spatioroute.evals.item import Item
from spatioroute.evals.records import read_rows
from spatioroute.evals.scoring.matching import percent, relative_accuracy

# Its glosses, and its set phrases, as a person would put them.
_PLAINLY = {
    r"\s*\n.*": "",
    r"^Measuring from the closest point of each object, ": "",
    r"which of these objects \((.*), (.*)\) is the closest to (.*)\?": r"which is closest to \3: the \1 or the \2?",
    r"the length of the longest dimension \(.*\) of (.*), measured": r"the longest side of \1,",
    r" or the right of the [^?]*": " or the right",
}


class VSIBench(Benchmark):
    name, title, headline = "vsibench", "VSI-Bench", "VSI-Bench score"

    def read(self, data: Path, split: str) -> Located:
        for where, row in read_rows(first_file(data / f"{split}.jsonl"), ("id", "scene", "question", "ground_truth")):
            options = [re.sub(r"^[A-Z]\. ", "", option) for option in row.get("options") or ()]
            answers = [str(row["ground_truth"])]
            yield where, Item(row["id"], row["scene"], row["question"], "", answers, row["type"], options)

    def without_boilerplate(self, question: str) -> str:
        for pattern, plain in _PLAINLY.items():
            question = re.sub(pattern, plain, question)
        return question

    def credit(self, item: Item, prediction: Prediction | None) -> float:
        if prediction and not item.options:
            return relative_accuracy(prediction["answer"], float(item.answers[0]))
        return super().credit(item, prediction)

    def task_of(self, kind: str) -> str:
        return re.sub(r"_(?:easy|medium|hard)$", "", kind)

    def own_metrics(self, pairs: Pairs) -> dict[str, Any]:
        tasks = defaultdict(list)
        for kind in self.ordered_types(item for item, _ in pairs):
            tasks[self.task_of(kind)].append(fmean(self.credit(item, p) for item, p in pairs if item.type == kind))
        means = {task: fmean(levels) for task, levels in tasks.items()}
        return {"overall": percent(means.values())} | {task: percent([mean]) for task, mean in means.items()}
