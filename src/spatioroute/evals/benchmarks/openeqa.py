"""OpenEQA: open questions about what a walk through a home showed. Its published score needs a judge."""

from pathlib import Path

from spatioroute.evals.benchmarks.benchmark import Benchmark, Located, first_file
from spatioroute.evals.item import Item
from spatioroute.evals.records import read_rows

_FILE = "open-eqa-v0.json"


class OpenEQA(Benchmark):
    name, title = "openeqa", "OpenEQA"
    types = ()

    def read(self, data: Path, split: str) -> Located:
        path = first_file(data / _FILE, data / "data" / _FILE, data / self.name / _FILE)
        for where, row in read_rows(path, ("question_id", "question", "answer", "category", "episode_history")):
            scene = row["episode_history"].rpartition("-")[2]  # Such as "scannet-v0/002-scannet-scene0709_00".
            answers = [row["answer"], *(row.get("extra_answers") or ())]
            yield where, Item(row["question_id"], scene, row["question"], "", answers, row["category"])
