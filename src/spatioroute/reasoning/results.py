"""What measuring gives. A result holds numbers and objects, and no English."""

from dataclasses import dataclass
from typing import Literal

from spatioroute.geometry import Floats
from spatioroute.mapping.objects import Object
from spatioroute.reasoning.queries import Call, Node

Dimension = Literal["length", "area", "count", "ratio"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    question: Call
    agreement: float = 1  # The share of the samples that give this result.
    support: Floats | float = 1  # How far each sample gives it.
    objects: tuple[int, ...] = ()  # The indices of the objects that were measured, the subject first.
    settled: bool = False  # It is right though people might put it otherwise, as when a bearing is near a boundary.


@dataclass(frozen=True, kw_only=True, eq=False)
class Quantity(Result):
    value: float  # In metres, square metres, or a plain number.
    samples: Floats
    dimension: Dimension = "length"
    unit: str = "m"
    at_least: bool = False  # Only a part was seen, so the true value may be larger.
    sides: tuple[float, ...] = ()  # For a size: a thing's length, depth and height, or a room's length and width.
    parts: tuple["Quantity", ...] = ()  # What it was worked out from.
    bounds: tuple[int, int | None] | None = None  # The fewest and the most that a count is likely to be.
    walled: bool = False  # A distance runs through a wall.


@dataclass(frozen=True, kw_only=True, eq=False)
class Truth(Result):
    holds: bool
    parts: tuple[Result, ...] = ()  # What it rests on.
    walled: bool = False  # Its subject is behind a wall.


@dataclass(frozen=True)
class Landmark:
    """How to find an object by another."""

    index: int
    relation: Literal["on", "under", "above", "near"]
    gap: float
    room: str = ""  # The name of the room, where the map has several.


@dataclass(frozen=True, kw_only=True, eq=False)
class Bearing(Result):
    direction: Node
    runner_up: Node | None = None  # Another direction that is nearly as right.
    offered: bool = False  # The question offered the directions to choose among.
    landmark: Landmark | None = None
    no_floor: bool = False  # It stands in for a route, which needs a floor.


@dataclass(frozen=True, kw_only=True, eq=False)
class Location(Result):
    landmarks: tuple[Landmark, ...]  # One for each of `objects`.


@dataclass(frozen=True, kw_only=True, eq=False)
class Position(Result):
    """The asker is by the first of `objects`, and faces the second if there is one."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Things(Result):
    """`objects` are all that fit, and the first is the one that people would name."""

    labelled: bool = False  # Its name alone would not tell it from others of its kind.


@dataclass(frozen=True, kw_only=True, eq=False)
class Choice(Result):
    winner: Node
    parts: tuple[Quantity, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Label(Result):
    """One of a fixed set of words: a colour, a shape, a bed's size, a kind of room, or odd or even."""

    word: str
    parts: tuple[Quantity, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class RoomList(Result):
    names: tuple[str, ...]


@dataclass(frozen=True)
class Leg:
    metres: float
    turn: float | None  # Degrees anticlockwise before it, or None if the heading is not known.
    through_doorway: bool
    ends_by: int | None  # The object that marks its end.
    toward: int | None  # What it heads for, if the heading is not known.


@dataclass(frozen=True, kw_only=True, eq=False)
class Route(Result):
    corners: tuple[tuple[float, float], ...]
    legs: tuple[Leg, ...]
    metres: float
    heading: float  # Degrees in which the goal lies from the end.


@dataclass(frozen=True, kw_only=True, eq=False)
class Obstacles(Result):
    """What a straight walk meets."""

    met: tuple[int, ...] = ()
    wall: bool = False
    unnamed: bool = False  # The floor plan shows something that is no object.
    metres: float = 0

    @property
    def clear(self) -> bool:
        return not (self.met or self.wall or self.unnamed)


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit(Truth):
    sides: tuple[float, ...]
    limit: Literal["ceiling", "gap", "opening", "floor"]
    metres: float = 0  # The ceiling's height, or the width of the gap or the opening.


@dataclass(frozen=True, kw_only=True, eq=False)
class Sighting(Result):
    seconds: float  # Before the newest frame.
    landmark: Landmark | None = None
    gone: Object | None = None  # It is no longer where it was seen.


@dataclass(frozen=True, kw_only=True, eq=False)
class Changes(Result):
    """`objects` have moved or are new."""

    gone: tuple[Object, ...] = ()
