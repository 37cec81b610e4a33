"""What a data set must say about itself, and the data set that is a user's own question file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.benchmarks.question_file import read_questions
from spatioroute.evals.item import Item
from spatioroute.evals.scoring import matching
from spatioroute.evals.scoring.quantities import normalize_quantities
from spatioroute.prompts.types import TYPES, classify

Located = Iterator[tuple[str, Item]]  # Each question, after where it stands in its file.
Prediction = Mapping[str, Any]  # With at least "answer" and "text".
Rule = Callable[[str, Sequence[str]], bool]  # Whether an answer matches its references.
Pairs = Sequence[tuple[Item, Prediction | None]]


class Benchmark:
    name = ""
    title = ""
    headline = "strict exact match"
    default_split = "test"
    types: Sequence[str] = TYPES  # In the order of its tables.

    def read(self, data: Path, split: str) -> Located:
        raise SpatioRouteError(f"{split} is not a file of labelled questions.")

    def read_file(self, path: Path) -> Located:
        return read_questions(path, classify)

    def asking(self, item: Item, plainly: bool = False) -> dict[str, Any]:
        """The question as the agent is asked it. A policy that reads it asks `plainly`."""
        asked = {key: getattr(item, key) for key in ("scene", "question", "situation", "options", "pose")}
        return asked | {"question": self.without_boilerplate(item.question)} if plainly else asked

    def without_boilerplate(self, question: str) -> str:
        return question

    def matches(self, rule: Rule, answer: str, references: Sequence[str]) -> bool:
        """Return whether the answer matches by one of the rules in `scoring.matching`."""
        return rule(answer, references)

    def exact_match(self, item: Item, prediction: Prediction | None) -> float:
        """Return 1 if the prediction's answer equals a reference, and otherwise 0."""
        return float(bool(prediction and self.matches(matching.exact, prediction["answer"], item.answers)))

    def credit(self, item: Item, prediction: Prediction | None) -> float:
        """The headline score of one question, from 0 to 1."""
        return self.exact_match(item, prediction)

    def task_of(self, kind: str) -> str:
        """With several tasks, the overall score is the mean over them of the mean over each one's types."""
        return ""

    def own_metrics(self, pairs: Pairs) -> dict[str, Any]:
        """Percentages by name. One that cannot be had is None, with the reason under "missing"."""
        return {}

    def ordered_types(self, items: Iterable[Item]) -> list[str]:
        present = {item.type for item in items}
        return sorted(present - set(self.types)) + [kind for kind in self.types if kind in present]


class OwnQuestions(Benchmark):
    """A user's file. No published figure has to be reproduced, so a quantity matches however it is written."""

    def matches(self, rule: Rule, answer: str, references: Sequence[str]) -> bool:
        return rule(answer, references) or rule(normalize_quantities(answer), [*map(normalize_quantities, references)])


def first_file(*places: Path) -> Path:
    if found := next((path for path in places if path.is_file()), None):
        return found
    raise SpatioRouteError(f"{places[0]} does not exist. Check --data and --split; docs/evaluation.md has the sources.")
