"""What can be asked of a map, and what can be said of where the asker stands."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Literal

from spatioroute.geometry import Floats
from spatioroute.mapping.supplied import METRES_IN as UNITS

Breadth = Literal["wide", "narrow", "diagonal", "clock", "view"]
Link = Literal["on", "in", "under", "above", "holding", "beside", "between", "side", "nearest", "farthest"]
Unit = Literal["m", "cm", "mm", "ft", "in", "steps"]
Extent = Literal["height", "length", "width", "depth", "longest", "all", "class"]
Scale = Literal["distance", "volume", "height", "length", "width"]

METRES_IN = UNITS | {"steps": 0.7}


class Kind(StrEnum):
    DIRECTION = auto()
    CLOCK = auto()
    DISTANCE = auto()
    SIZE = auto()
    COUNT = auto()
    PARITY = auto()
    COMPARE = auto()
    VISIBLE = auto()
    REACH = auto()
    EXISTS = auto()
    IDENTIFY = auto()  # What lies in a direction, or on, under or beside a thing.
    WHERE = auto()  # A direction if the asker is placed, and otherwise a landmark.
    LANDMARK = auto()
    POSITION = auto()  # Where the asker is.
    COLOR = auto()
    SHAPE = auto()
    CLEAR = auto()  # Whether the way is free.
    ROUTE = auto()
    OBSTACLE = auto()  # What is in the way.
    AREA = auto()  # The size of the room.
    FIT = auto()  # Whether the first thing fits by, between or through the others.
    LAST_SEEN = auto()
    MOVED = auto()  # What has changed, or whether a thing has.
    IN_VIEW = auto()  # What the newest frame shows.

    @classmethod
    def spatial(cls) -> set["Kind"]:
        """Those that are always about bearings, metres or the past, which a VLM can only guess at."""
        bearings = {cls.DIRECTION, cls.CLOCK, cls.VISIBLE, cls.REACH, cls.CLEAR, cls.ROUTE, cls.OBSTACLE}
        return bearings | {cls.DISTANCE, cls.SIZE, cls.AREA, cls.FIT, cls.LAST_SEEN, cls.MOVED}


@dataclass(frozen=True)
class Way:
    angle: float  # Degrees anticlockwise from straight ahead.
    breadth: Breadth = "wide"


@dataclass(frozen=True)
class Relation:
    link: Link
    anchors: tuple["Thing", ...]
    way: Way | None = None  # For "side": which way from the anchor, as the asker sees it.


@dataclass(frozen=True)
class Thing:
    """A noun phrase. Each field that is set narrows down which objects it means."""

    names: tuple[str, ...] = ()  # Canonical, and any of them will do. With none, it is any object.
    way: Way | None = None  # From the asker.
    relation: Relation | None = None
    order: int | None = None  # By distance: 0 is the nearest, 1 the second, and -1 the farthest.
    bulk: int = 0  # 1 for the larger of its kind, and -1 for the smaller.
    color: str | None = None
    number: int | None = None  # As in the label "chair 2".
    id: str | None = None  # From a caller that knows which object it means.
    room: str | None = None  # "The sink in the kitchen".
    occupied: bool = False  # The asker is on it.
    unchecked: bool = False  # It is also described in a way that a map cannot check.
    definite: bool = True  # "The chair" takes for granted that there is one; "a chair" does not.
    words: str = ""  # Its name, as the asker wrote it.

    @property
    def singled_out(self) -> bool:
        """Whether its place, its size or its number tells it from others of its name."""
        return bool(self.way or self.relation or self.occupied or self.bulk or self.number or self.order is not None)

    @property
    def described(self) -> bool:
        """Whether anything but its name, that a map can check, narrows down which objects it means."""
        return replace(self, words="", definite=True, unchecked=False) != Thing(self.names)

    def parts(self) -> list["Thing"]:
        """Itself, and every thing nested in it."""
        return [self, *(part for anchor in (self.relation.anchors if self.relation else ()) for part in anchor.parts())]


@dataclass(frozen=True)
class Query:
    kind: Kind
    things: tuple[Thing, ...] = ()  # One, or those compared.
    origin: Thing | None = None  # What they are measured from, if not the asker.
    ways: tuple[tuple[str, Way], ...] = ()  # The directions to choose among, by their words.
    choices: tuple[str, ...] = ()  # The colours, shapes or kinds of room to choose among.
    unit: Unit = "m"
    extent: Extent = "all"
    scale: Scale = "distance"
    most: bool = False  # Comparing asks for the farthest or largest, not the nearest or smallest.
    polar: bool = False  # It asks whether the first thing or choice is the one, and not which is.
    divisor: int = 2  # Parity asks whether the count leaves this `remainder`; with None, for odd or even.
    remainder: int | None = None
    between: tuple[float, float] | None = None  # It asks whether the count, or the metres, lie in this range.
    of_room: bool = False  # It asks which room the asker is in, and not where in it.
    of_clear: bool = False  # It asks whether the way is clear, and not whether something is in it.
    sides: tuple[float | None, ...] = ()  # The length, depth and height that are stated: "would a 2 m sofa fit?"
    stride: float | None = None  # The metres that are to be clear.
    through: bool = False  # It is to pass, and not to stand there.
    on_foot: bool = False  # A distance is to be walked.
    turn: float = 0  # "If I turn around".

    @property
    def spatial(self) -> bool:
        """Whether it is about bearings or metres. What a thing looks like is not, wherever that thing lies."""
        from_asker = any(part.way or part.occupied or part.order is not None for part in self.parts())
        by_distance = self.kind == Kind.COMPARE and self.scale == "distance"
        where_am_i = self.kind == Kind.POSITION and not self.of_room
        looks = self.kind in (Kind.COLOR, Kind.SHAPE)
        return self.kind in Kind.spatial() or by_distance or where_am_i or (from_asker and not looks)

    def parts(self) -> list[Thing]:
        return [part for thing in (*self.things, *filter(None, [self.origin])) for part in thing.parts()]


@dataclass(frozen=True, eq=False)
class Clue:
    """One thing that a situation names."""

    name: str
    weights: Floats  # What the words around it say of where it lies: see `placing`.
    angle: float | None = None  # Its direction, where the words state one outright.
    definite: bool = True
    near: bool = False  # The asker is at, on or by it.


@dataclass(frozen=True)
class Line:
    """A situation that says only "by A, facing B", which is taken to the letter."""

    by: str
    facing: str
    backed: bool = False  # "With my back to A".


@dataclass(frozen=True, eq=False)
class Stance:
    """What a situation says of where the asker stands."""

    clues: tuple[Clue, ...] = ()
    context: Floats | float = 0  # What the whole of it says of the objects that it does not name.
    located: bool = False  # It says more than what is faced.
    oriented: bool = False  # Something in it fixes the heading.
    line: Line | None = None
    turn: float = 0  # Made since.
    doubtful: bool = False  # It also speaks of a move that cannot be followed.
