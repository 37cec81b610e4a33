"""SQA3D: situated questions on ScanNet's rooms. Its annotated positions are labels, so they are never read."""

import re
from pathlib import Path
from typing import Any

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.benchmarks.benchmark import Benchmark, Located, first_file
from spatioroute.evals.item import Item
from spatioroute.files import read_json
from spatioroute.prompts.types import classify


class SQA3D(Benchmark):
    name, title = "sqa3d", "SQA3D"

    def read(self, data: Path, split: str) -> Located:
        names = (f"v1_balanced_{kind}_{split}_scannetv2.json" for kind in ("questions", "sqa_annotations"))
        asked, labelled = (first_file(data / "sqa_task/balanced" / n, data / "balanced" / n, data / n) for n in names)
        labels: dict[int, tuple[int, Any]] = {}
        for number, label in enumerate(read_json(labelled)["annotations"], 1):
            if labels.setdefault(label["question_id"], (number, label))[0] != number:
                raise SpatioRouteError(f"{labelled}, item {number}, repeats the id {label['question_id']}.")
        unmatched = set(labels)
        for number, row in enumerate(read_json(asked)["questions"], 1):
            where, name, question = f"{asked}, item {number},", row["question_id"], row["question"]
            _, label = labels.get(name, (0, {}))
            if label.get("scene_id") != row["scene_id"]:
                raise SpatioRouteError(f"{where} id {name}, has no annotation for its scene in {labelled.name}.")
            unmatched.discard(name)
            answers = [answer["answer"] for answer in label["answers"]]
            yield where, Item(name, row["scene_id"], question, row["situation"], answers, classify(question))
        if unmatched:
            name = min(unmatched)
            raise SpatioRouteError(f"{labelled}, item {labels[name][0]}, id {name}, matches no question.")

    def read_file(self, path: Path) -> Located:
        published = re.fullmatch(r"v1_balanced_(?:questions|sqa_annotations)_(\w+)_scannetv2\.json", path.name)
        return self.read(path.parent, published[1]) if published else super().read_file(path)
