"""Questions, answers, and the graph's state. What is checkpointed holds only ids, text and numbers."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue, LastValue, UntrackedValue
from langgraph.graph import add_messages
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError, field_validator
from typing_extensions import TypedDict  # pydantic can make no schema of typing's before Python 3.12.

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.geometry.poses import PlainPose, Pose, read_known_pose
from spatioroute.reasoning.errors import Reason
from spatioroute.store.opened import OpenScene
from spatioroute.store.store import SceneLike

MAX_CHARACTERS = 10_000
Source = Literal["vlm", "geometry", "agent", "none"]


class Question(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, str_strip_whitespace=True)

    scene: SceneLike | InstanceOf[OpenScene]
    question: str = Field(max_length=MAX_CHARACTERS)
    situation: str = Field("", max_length=MAX_CHARACTERS)
    pose: PlainPose | None = None  # It may be given in any form that `read_pose` takes.
    options: tuple[str, ...] = Field((), max_length=26)  # Multiple choice: the answer is a letter.
    history: tuple[tuple[str, str], ...] = ()  # Earlier questions and answers of a conversation.

    @field_validator("question")
    @classmethod
    def _not_empty(cls, text: str) -> str:
        if not text:
            raise ValueError("it is empty")
        return text

    @field_validator("pose", mode="before")
    @classmethod
    def _in_any_form(cls, pose: Any) -> PlainPose | None:
        try:
            return None if pose is None else read_known_pose(pose).plain()
        except SpatioRouteError as error:
            raise ValueError(str(error).rstrip(".")) from error

    @classmethod
    def of(cls, given: Any) -> "Question":
        """From a Question, or a dict of its fields in which None means not given."""
        if isinstance(given, dict):
            given = {key: value for key, value in given.items() if value is not None}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise SpatioRouteError(f"Bad {explain(error)}.") from error


class Step(TypedDict):
    """One call that the planner made of a tool."""

    step: int  # The planner's reply that made it, counted from 1.
    tool: str
    arguments: Any
    result: str
    failed: bool


class Answer(BaseModel):
    answer: str  # Short.
    text: str  # The model's own words.
    sentence: str = ""  # For a person.
    source: Source
    query: str = ""  # How the question was understood, in the query language.
    confidence: float | None = None  # That geometry's answer is right. It is None where it has not been calibrated.
    reason: Reason | None = None  # Why it was not measured. With it, an answer from geometry is a guess.
    evidence: str = ""  # What geometry measured.
    question: str
    question_type: str
    scene: str
    policy: str
    prompt: str = ""
    model: str = ""  # The VLM; for geometry, the detector or the map's file.
    frames: list[int] = []
    reasoning: str = ""  # The first pass of Think it Twice, or a Thinking model's thoughts.
    notes: list[str] = []  # Anything that did not go as the policy intends.
    pose: Pose | None = None  # Where geometry placed the asker.
    objects: list[dict[str, Any]] = []  # The objects that geometry measured.
    route: list[tuple[float, float]] | None = None  # The corners of a path, as x and y.
    steps: int = 0  # How often the planner was called,
    tool_calls: list[Step] = []  # what it asked of the tools,
    tokens: dict[str, int] = {}  # and its "input" and "output" tokens, as its server counts them.
    seconds: float


class Failure(BaseModel):
    """Stands in a batch's results for a question that could not be answered."""

    error: str


class Conversation(LastValue[Any]):
    """A channel of messages, to which updates are added. It is absent until it has some, and None empties it."""

    def update(self, values: Sequence[Any]) -> bool:
        for value in values:
            if value is None:
                self.value = LastValue(Any).value
                continue
            try:
                self.value = add_messages(self.get() if self.is_available() else [], value)
            except (ValueError, TypeError, NotImplementedError):  # A host's `messages` may hold anything.
                self.value = value
        return bool(values)


Messages = Annotated[list[AnyMessage], Conversation]


class Input(TypedDict):
    """`Question`'s fields. They last one step, so a reused thread cannot pass them to its next question.

    With no `question`, the last of `messages` is asked.
    """

    messages: NotRequired[Messages]
    scene: NotRequired[Annotated[str, EphemeralValue]]
    question: NotRequired[Annotated[str, EphemeralValue]]
    situation: NotRequired[Annotated[str, EphemeralValue]]
    pose: NotRequired[Annotated[Any, EphemeralValue]]  # In any form that `read_pose` takes.
    options: NotRequired[Annotated[list[str], EphemeralValue]]
    history: NotRequired[Annotated[list[tuple[str, str]], EphemeralValue]]


class Output(TypedDict):
    answer: str
    record: dict[str, Any]  # `Answer`'s fields.
    messages: NotRequired[Messages]


class Asked(TypedDict):
    """The checked question."""

    scene: str
    question: str
    situation: str
    pose: PlainPose | None
    options: Sequence[str]
    history: Sequence[Sequence[str]]


class Parsed(TypedDict):
    """How the question and the situation were read. Queries are in their text form, and empty if there is none."""

    query: str
    probability: float | None  # That the query is what was meant. A chat model gives none.
    unused: list[str]  # The words that matter, and that the query leaves out.
    stance: str  # What the situation states outright.


class Finding(TypedDict, total=False):
    """What geometry or the VLM said: the fields of `Answer` that depend on who answered."""

    source: Source
    text: str
    sentence: str
    confidence: float | None
    reason: Reason | None
    model: str
    evidence: str
    pose: Pose | None
    objects: list[dict[str, Any]]
    route: list[tuple[float, float]] | None
    prompt: str
    frames: list[int]
    reasoning: str
    steps: int
    tool_calls: list[Step]
    tokens: dict[str, int]


class Doubt(TypedDict):
    """What the user could settle."""

    question: str
    choices: list[str]  # The labels of the objects that fit. With none, it asks where the user is.
    thing: str  # The part of the query that they fit, in its text form.


class Shown(TypedDict):
    """A view that the `look` node chose for the VLM."""

    frame: int
    box: list[float] | None  # Left, top, right and bottom, as fractions of the upright picture. None is all of it.
    mapped: bool  # The frame is numbered as the map numbers them. A live scene maps only some of its frames.


class State(TypedDict, total=False):
    """A node returns the keys that it changes. Plain types only, so that any checkpointer can store them."""

    asked: Asked
    question_type: str
    parsed: Parsed
    task: str  # The routed prompt, without its closing instruction.
    finding: Finding
    views: list[Shown]  # If there are any, they are shown in place of the policy's frames.
    doubt: Doubt | None
    clarified: int  # How often the user has been asked.
    conversing: bool  # The question came in `messages`, and so the reply goes there.
    messages: Messages
    transcript: Annotated[list[AnyMessage], UntrackedValue]  # The planner's, whose pictures stay out of checkpoints.
    notes: list[str]
    started: float
    answer: str
    record: dict[str, Any]
