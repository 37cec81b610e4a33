"""Beacon3D's ScanNet questions: three about each object. Its published scores need a judge."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from spatioroute.evals.benchmarks.benchmark import Benchmark, Located, Pairs, first_file
from spatioroute.evals.item import Item
from spatioroute.evals.records import read_rows
from spatioroute.evals.scoring.matching import percent

_FILE = "scannet_qa.json"
_EACH_OBJECT = 3
_RIGHT = 4  # The mark from which an answer counts as right.


class Beacon3D(Benchmark):
    name, title = "beacon3d", "Beacon3D"
    types = ("class", "appearance", "geometry", "spatial", "existence", "functionality")

    def read(self, data: Path, split: str) -> Located:
        path = first_file(
            data / _FILE, data / "scannet" / _FILE, data / "data/scannet" / _FILE, data / self.name / _FILE
        )
        for where, row in read_rows(path, ("question_id", "scene", "question", "answer")):
            kind = row["question_id"].split("_")[-2]  # An id is SCENE_OBJECT_NUMBER_TYPE_FLAG.
            yield where, Item(row["question_id"], row["scene"], row["question"], "", row["answer"], kind)

    def own_metrics(self, pairs: Pairs) -> dict[str, Any]:
        """Return the share of objects whose three questions are all right. One with an unmarked answer is left out."""
        objects, judged = defaultdict(list), any(said and "mark" in said for _, said in pairs)
        for item, said in pairs:
            if not (judged and said and "mark" not in said):
                right = said["mark"] >= _RIGHT if judged and said else self.exact_match(item, said)
                objects[item.key.rsplit("_", 3)[0]].append(right)
        whole = [all(own) for own in objects.values() if len(own) == _EACH_OBJECT]
        return {f"objects all right, {'judged' if judged else 'by exact match'}": percent(whole)}
