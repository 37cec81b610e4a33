"""A query is a tree of calls. Each call is checked against the signatures in operators.toml as it is made."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spatioroute.errors import SpatioRouteError

MAX_DEPTH, MAX_NODES, MAX_NAME = 12, 120, 200
LARGEST_NUMBER = 1e6
METRES_IN = {"m": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254, "steps": 0.7}
REFERENCE: dict[str, dict[str, str]] = tomllib.loads(Path(__file__).with_name("operators.toml").read_text("utf-8"))

_STAND_INS = {"objects": "text", "quantity": "number"}
# The texts of these are no names of things. Nor are those of the next, after the first.
_TAKE_WORDS = ("colored", "shaped", "described", "in_room", "room_type", "ignore", "item")
_TAKE_CHOICES = ("color", "shape")
_STATEMENTS = ("stance", "answer", "truth", "quantity", "objects", "text")


class QueryError(SpatioRouteError):
    """A query is not valid."""


@dataclass(frozen=True)
class _Signature:
    text: str
    arguments: re.Pattern[str]  # It matches the arguments' types, each followed by a space.
    result: str


def _read_signatures() -> dict[str, list[_Signature]]:
    signatures = defaultdict(list)
    for line in (line for section in REFERENCE.values() for line in section):
        head, result = line.split(" -> ")
        names, bracket, parameters = head.partition("(")
        pattern = ""
        for types, repeat in re.findall(r"([\w|]+)([?*+]?)", parameters):
            accepted = [*types.split("|"), *(_STAND_INS[kind] for kind in types.split("|") if kind in _STAND_INS)]
            pattern += f"(?:(?:{'|'.join(accepted)}) ){repeat}"
        for name in names.split("|"):
            signatures[name].append(_Signature(name + bracket + parameters, re.compile(pattern), result))
    return dict(signatures)


SIGNATURES = _read_signatures()


@dataclass(frozen=True)
class Call:
    """An operator with its arguments. Making one that is not valid raises `QueryError`."""

    op: str
    args: tuple["Node", ...] = ()
    type: str = field(init=False, compare=False)

    def __post_init__(self) -> None:
        if self.op not in SIGNATURES:
            raise QueryError(f"there is no operator {self.op[:40]!r}")
        given = [type_of(argument) for argument in self.args]
        fitting = [own for own in SIGNATURES[self.op] if own.arguments.fullmatch("".join(f"{t} " for t in given))]
        if not fitting:
            forms = " or ".join(own.text for own in SIGNATURES[self.op])
            raise QueryError(f"{self.op}({', '.join(given)}) must be {forms}")
        object.__setattr__(self, "type", fitting[0].result)

    def of_type(self, *types: str) -> list["Node"]:
        """Return the arguments that have one of these types."""
        return [argument for argument in self.args if type_of(argument) in types]

    @property
    def things(self) -> list["Node"]:
        """The arguments that stand for objects."""
        if self.op in _TAKE_WORDS:
            return []
        return self.of_type("objects", "text")[: 1 if self.op in _TAKE_CHOICES else None]

    @property
    def texts(self) -> list[str]:
        return [argument for argument in self.args if isinstance(argument, str)]

    @property
    def numbers(self) -> list[float]:
        return [argument for argument in self.args if isinstance(argument, int | float)]

    @property
    def conditions(self) -> list["Call"]:
        return [argument for argument in self.args if isinstance(argument, Call) and argument.type == "condition"]


Node = Call | str | float


def call(op: str, *args: Node) -> Call:
    return Call(op, args)


def type_of(node: Node) -> str:
    if isinstance(node, Call):
        return node.type
    if isinstance(node, str):
        if not 0 < len(node.strip()) <= MAX_NAME:
            raise QueryError(f"a name must have 1 to {MAX_NAME} characters")
        return "text"
    if not abs(node) <= LARGEST_NUMBER:
        raise QueryError(f"a number must be at most {LARGEST_NUMBER:,.0f}")
    return "number"


def op_of(node: Node) -> str:
    """Return a call's operator, or an empty string for a name or a number."""
    return node.op if isinstance(node, Call) else ""


def name_of(node: Node) -> str:
    """Return the name that a set of objects goes by, or an empty string if it has none."""
    if isinstance(node, Call):
        return node.texts[0] if node.op == "objects" and node.texts else ""
    return node if isinstance(node, str) else ""


def conditions_of(node: Node) -> list[Call]:
    return node.conditions if isinstance(node, Call) and node.op == "objects" else []


def names_in(*nodes: Node) -> list[str]:
    """Return the names of all the things that some parts of a query speak of."""
    things = [thing for node in walk(*nodes) if isinstance(node, Call) for thing in node.things]
    return [text for text in (*nodes, *things) if isinstance(text, str)]


def walk(*nodes: Node) -> Iterator[Node]:
    """Yield each node and all that is nested in it, in the order in which they are written."""
    for node in nodes:
        yield node
        if isinstance(node, Call):
            yield from walk(*node.args)


def rewrite(node: Node, change: Callable[[Node], Node | None]) -> Node:
    """Return the tree with each node replaced by what `change` gives for it. None keeps a node, and looks inside."""
    if (changed := change(node)) is not None:
        return changed
    return Call(node.op, tuple(rewrite(argument, change) for argument in node.args)) if isinstance(node, Call) else node


@dataclass(frozen=True)
class Query:
    """Statements, in order: where the viewer stands, and what is asked."""

    statements: tuple[Node, ...]

    def __post_init__(self) -> None:
        if not self.statements:
            raise QueryError("it is empty")
        if stray := next((kind for kind in map(type_of, self.statements) if kind not in _STATEMENTS), None):
            raise QueryError(f"a {stray} cannot stand alone")
        if sum(1 for _ in walk(*self.statements)) > MAX_NODES:
            raise QueryError(f"it has over {MAX_NODES} parts")

    @property
    def stance(self) -> tuple[Call, ...]:
        return tuple(node for node in self.statements if isinstance(node, Call) and node.type == "stance")

    @property
    def questions(self) -> tuple[Node, ...]:
        return tuple(node for node in self.statements if type_of(node) != "stance")

    @property
    def operators(self) -> set[str]:
        return {node.op for node in walk(*self.statements) if isinstance(node, Call)}
