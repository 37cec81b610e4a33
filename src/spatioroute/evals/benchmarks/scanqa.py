"""ScanQA: questions with no situation, scored also as captions."""

import re
from pathlib import Path
from typing import Any

from spatioroute.evals.benchmarks.benchmark import Benchmark, Located, Pairs, first_file
from spatioroute.evals.benchmarks.question_file import read_questions
from spatioroute.evals.scoring.captions import caption_metrics
from spatioroute.evals.scoring.matching import percent

_OPENINGS = {
    "Where": "where",
    "How many": "how many",
    "What color": "what color|what is the color",
    "What shape": "what (shape|type|kind)",
    "What is": "what is",
}


class ScanQA(Benchmark):
    name, title, default_split = "scanqa", "ScanQA", "val"
    types = (*_OPENINGS, "Others")

    def read(self, data: Path, split: str) -> Located:
        name = f"ScanQA_v1.0_{split}.json"
        return self.read_file(first_file(data / name, data / "qa" / name))

    def read_file(self, path: Path) -> Located:
        return read_questions(path, type_of, ignored=("object_ids", "object_names"))

    def own_metrics(self, pairs: Pairs) -> dict[str, Any]:
        texts = [(said["text"] if said else "", item.answers) for item, said in pairs]
        return {"EM@1": percent(self.credit(*pair) for pair in pairs)} | caption_metrics(texts)


def type_of(question: str) -> str:
    text = " ".join(question.lower().split())
    return next((name for name, start in _OPENINGS.items() if re.match(start, text)), "Others")
