"""One question of an evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spatioroute.evals.records import identifier


@dataclass(frozen=True, slots=True)
class Item:
    question_id: int | str
    scene: str
    question: str
    situation: str
    answers: Sequence[str]
    type: str
    options: Sequence[str] = ()
    pose: Sequence[float] | dict[str, Any] | None = None  # Only from a user's own file.

    @property
    def key(self) -> str:
        return identifier(self.question_id)

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__ if getattr(self, name) is not None}
