"""What goes into the engine, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from spatioroute.scenes.frames import Frame


@dataclass(frozen=True)
class Turn:
    role: str
    parts: tuple[str | Frame, ...]
    calls: str = ""  # An assistant's tool calls, as the JSON that chat templates take.


@dataclass(frozen=True)
class Request:
    turns: tuple[Turn, ...]
    max_tokens: int = 64
    temperature: float = 0
    seed: int = 0
    stop: tuple[str, ...] = ()
    cancelled: Callable[[], bool] = field(default=lambda: False, compare=False)  # Its row then leaves the batch.
    tools: str = ""  # Their JSON schemas, as a list.
    must_call: str = ""  # A tool's name, or "any".

    @property
    def frames(self) -> list[Frame]:
        return [part for turn in self.turns for part in turn.parts if isinstance(part, Frame)]


@dataclass(frozen=True)
class Completion:
    text: str
    reasoning: str  # What a Thinking model wrote before its answer.
    tokens: tuple[int, ...]
    prompt_tokens: int
    finish: Literal["stop", "length"]
