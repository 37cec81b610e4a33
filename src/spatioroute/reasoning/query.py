"""The parts of a question and a situation that geometry works with."""

from dataclasses import dataclass
from typing import Literal

Nearness = Literal["on", "by", "any"]


@dataclass(frozen=True)
class Clue:
    name: str
    nearness: Nearness = "any"
    angle: float | None = None  # Degrees anticlockwise from straight ahead.
    spread: float = 0  # How loosely the words fix the angle, in degrees.
    doubt: float = 1e-4  # The likelihood that remains when the object is not that way at all.


@dataclass(frozen=True)
class Sector:
    """Degrees anticlockwise from straight ahead, and how far to either side the words reach."""

    angle: float
    reach: float


@dataclass(frozen=True)
class Noun:
    name: str
    where: Sector | None = None  # "The table on my left".
    nearest: bool = False
