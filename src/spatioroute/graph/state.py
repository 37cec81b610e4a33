"""Questions, answers, and the graph's state. The state holds only ids, text and numbers."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from langgraph.channels import EphemeralValue
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from typing_extensions import TypedDict  # pydantic can make no schema of typing's before Python 3.12.

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.scenes.live import LiveScene
from spatioroute.scenes.scene import Scene

MAX_CHARACTERS = 10_000


class Question(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, str_strip_whitespace=True)

    scene: str | Path | Scene | LiveScene
    question: str = Field(max_length=MAX_CHARACTERS)
    situation: str = Field("", max_length=MAX_CHARACTERS)
    pose: tuple[float, float, float] | None = None  # x and y in metres; heading in degrees, anticlockwise from +x.
    options: tuple[str, ...] = Field((), max_length=26)  # Multiple choice: the answer is a letter.
    history: tuple[tuple[str, str], ...] = ()  # Earlier questions and answers of a conversation.

    @field_validator("question")
    @classmethod
    def _not_empty(cls, text: str) -> str:
        if not text:
            raise ValueError("it is empty")
        return text

    @field_validator("pose")
    @classmethod
    def _finite(cls, pose: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if pose and not all(map(math.isfinite, pose)):
            raise ValueError("it must be three finite numbers")
        return pose

    @classmethod
    def of(cls, given: Any) -> "Question":
        """From a Question, or a dict of its fields in which None means not given."""
        if isinstance(given, dict):
            given = {key: value for key, value in given.items() if value is not None}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise SpatioRouteError(f"Bad {explain(error)}.") from error


def parse_pose(given: Any) -> tuple[float, float, float]:
    """From text such as "1.5,-0.2,90", three numbers, or a mapping of x, y and heading."""
    try:
        if isinstance(given, dict):
            given = [given[key] for key in ("x", "y", "heading")]
        x, y, heading = map(float, re.findall(r"[^\s,;()\[\]]+", given) if isinstance(given, str) else given)
    except (ValueError, KeyError, TypeError) as error:
        raise SpatioRouteError(f"A pose is three numbers, such as 1.5,-0.2,90, not {given!r}.") from error
    return x, y, heading


class Answer(BaseModel):
    answer: str  # Short.
    text: str  # The model's own words.
    source: Literal["vlm", "geometry"]
    evidence: str = ""  # What geometry measured.
    question: str
    question_type: str
    scene: str
    policy: str
    prompt: str = ""
    model: str  # The VLM; for geometry, the detector or the map's file.
    frames: list[int] = []
    reasoning: str = ""  # The first pass of Think it Twice, or a Thinking model's thoughts.
    notes: list[str] = []  # Anything that did not go as the policy intends.
    pose: tuple[float, float, float] | None = None  # Where geometry placed the asker.
    objects: list[dict[str, Any]] = []  # The objects that geometry measured.
    seconds: float


class Failure(BaseModel):
    """Stands in a batch's results for a question that could not be answered."""

    error: str


class Input(TypedDict):
    """`Question`'s fields. They last one step, so a reused thread cannot pass them to its next question."""

    scene: Annotated[str, EphemeralValue]
    question: Annotated[str, EphemeralValue]
    situation: NotRequired[Annotated[str, EphemeralValue]]
    pose: NotRequired[Annotated[tuple[float, float, float] | None, EphemeralValue]]
    options: NotRequired[Annotated[list[str], EphemeralValue]]
    history: NotRequired[Annotated[list[tuple[str, str]], EphemeralValue]]


class Output(TypedDict):
    answer: str
    record: dict[str, Any]  # `Answer`'s fields.


class State(Output):
    asked: dict[str, Any]  # The checked question.
    task: str  # The routed prompt, without its closing instruction.
    started: float
