"""The kinds of correction. Places and sizes are in the map's metres."""

from typing import Annotated

from pydantic import StringConstraints
from pydantic.dataclasses import dataclass

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


@dataclass(frozen=True)
class Target:
    """An object's id, label or nickname, or its name and a place (x, y), which outlast a new mapping."""

    name: Annotated[str, StringConstraints(min_length=1)]
    place: tuple[float, float] | None = None


@dataclass(frozen=True)
class Rename:
    target: Target
    name: Name


@dataclass(frozen=True)
class Nickname:
    target: Target
    name: Name


@dataclass(frozen=True)
class Remove:
    target: Target


@dataclass(frozen=True)
class SetSize:
    """Rescales the whole map so that one side of the target has its true size."""

    target: Target
    side: str  # "height" or "length".
    value: float
    unit: str  # A key of METRES_IN.


@dataclass(frozen=True)
class Add:
    name: Name
    place: tuple[float, float]
    size: tuple[float, float, float]  # Along x, along y and upward.
    above: float = 0  # The height of its underside over the lowest floor.


Correction = Rename | Nickname | Remove | SetSize | Add
