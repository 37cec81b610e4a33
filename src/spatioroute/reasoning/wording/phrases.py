"""Restates the parts of a query as English phrases, so that a misreading shows in the answer."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from spatioroute.mapping.names import singular, unnumbered
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.queries import METRES_IN, Call, Node, conditions_of, format_node, name_of, op_of

_CAUSES = tomllib.loads(Path(__file__).with_name("causes.toml").read_text("utf-8"))
# Each direction from the viewer, and from another thing.
_DIRECTIONS = {
    "ahead": ("ahead of you", "in front of"),
    "ahead_left": ("ahead and to your left", "in front and to the left of"),
    "left": ("on your left", "to the left of"),
    "behind_left": ("behind you to the left", "behind and to the left of"),
    "behind": ("behind you", "behind"),
    "behind_right": ("behind you to the right", "behind and to the right of"),
    "right": ("on your right", "to the right of"),
    "ahead_right": ("ahead and to your right", "in front and to the right of"),
}
SECTORS = [from_viewer for from_viewer, _ in _DIRECTIONS.values()]
# For each scale: the most, the least, more, and less.
_DEGREES = {
    "height": ("tallest", "lowest", "taller", "less tall"),
    "width": ("widest", "narrowest", "wider", "narrower"),
    "length": ("longest", "shortest", "longer", "shorter"),
    "depth": ("deepest", "shallowest", "deeper", "shallower"),
    "size": ("biggest", "smallest", "bigger", "smaller"),
    "elevation": ("highest up", "lowest down", "higher up", "lower down"),
    "brightness": ("lightest", "darkest", "lighter", "darker"),
}
_PHRASES = {
    **{"me": "you", "it": "it", "room": "the room", "corner": "a corner", "centre": "the middle of the room"},
    **{op: f"{op} {{0}}" for op in ("on", "holding", "inside", "under", "above", "near", "opposite", "through", "not")},
    **dict.fromkeys(("colored", "shaped", "described", "convert"), "{0}"),
    **{op: f"the {op.replace('_', ' ')} of {{0}}" for op in (*_DEGREES, "longest_side", "area")},
    "elevation": "the height of {0} above the floor",
    "far": "far from {0}",
    "within": "within {0} of {1}",
    "same_wall": "along the same wall as {0}",
    "in_room": "in the {0}",
    "same_room": "in the same room as {0}",
    "middle": "in the middle",
    "alone": "apart from the rest",
    "distance": "the distance from {0} to {1}",
    "walk": "the walk from {0} to {1}",
    "minus": "{0} less {1}",
    "ratio": "{0} over {1}",
}
_JOINERS = {"either": " or ", "or": " or ", "and": " and ", "plus": " plus "}
_TAKE_WORDS = ("colored", "shaped", "described", "in_room")


def describe(node: Node, article: str = "the") -> str:
    """Return a noun phrase for objects or a quantity, or for a condition a phrase that can follow "is".

    With no `article`, objects are given in the plural.
    """
    if not isinstance(node, Call) and not isinstance(node, str):
        return format_node(node)
    if isinstance(node, str) or node.op == "objects":
        return _describe_objects(node, article)
    op, rank = node.op, _write_rank(node)
    if op in METRES_IN:
        return format_node(node)
    if op in _JOINERS:
        return _JOINERS[op].join(describe(argument, article) for argument in node.args)
    if op in ("bearing", "side"):
        return " ".join([describe_direction(node.args[0], from_thing=op == "side"), *map(describe, node.things)])
    if op == "same_room" and op_of(node.args[0]) == "me":
        return "in this room"
    if op == "between":
        return f"between {' and '.join(map(describe, node.args))}"
    if op in ("nearest", "farthest"):
        return f"{rank}{op} {'to' if op == 'nearest' else 'from'} {describe(node.args[0])}"
    if op in ("most", "least"):
        scale = op_of(node.args[0])
        return (
            f"the {rank}{_DEGREES[scale][op == 'least']}"
            if scale in _DEGREES
            else f"{rank}farthest {describe_direction(node.args[0])}"
        )
    if op in ("more", "less"):
        return f"{_DEGREES[op_of(node.args[0])][2 + (op == 'less')]} than {describe(node.args[1])}"
    if op in ("visible", "reachable"):
        return " from ".join(["in view" if op == "visible" else "within reach", *map(describe, node.args)])
    if op == "count":
        return f"the number of {describe(node.args[0], article='')}"
    arguments = (
        node.texts
        if op in _TAKE_WORDS
        else [describe(own) for own in node.args if op_of(own) not in METRES_IN or op != "convert"]
    )
    return _PHRASES.get(op, op).format(*(arguments or [format_node(node.args[0])] if node.args else []))


def describe_none(node: Node) -> str:
    """Return a phrase such as "no cups on the table" or "nothing on the table"."""
    if op_of(node) not in ("", "objects"):
        return f"no {describe(node, article='')}"
    what = f"no {describe(name_of(node), article='')}" if name_of(node) else "nothing"
    return f"{what} {describe_conditions(conditions_of(node))}".strip()


def describe_conditions(conditions: Sequence[Call]) -> str:
    return " and ".join(describe(condition) for condition in conditions if condition.op != "several")


def describe_direction(direction: Node, from_thing: bool = False) -> str:
    assert isinstance(direction, Call)
    if direction.op == "directly":
        return f"directly {describe_direction(direction.args[0], from_thing)}"
    if direction.op == "clock":
        return f"at {direction.numbers[0]:g} o'clock{' of' * from_thing}"
    return _DIRECTIONS[direction.op][from_thing]


def _describe_objects(node: Node, article: str) -> str:
    name, conditions = write_name(name_of(node)) or "thing", conditions_of(node)
    if unnumbered(name) == name:  # A label such as "chair 2" stands by itself.
        name = f"{article} {name}" if article else write_plural(name)
    said = describe_conditions(conditions)
    return f"{name} that {'are' if is_plural(name) else 'is'} {said}" if said else name


def _write_rank(node: Call) -> str:
    rank = round(node.numbers[0]) if node.numbers else 1
    return {1: "", 2: "second ", 3: "third "}.get(rank, f"{rank}th ")


def explain_cause(error: Unmeasurable) -> str:
    """Return the sentence that says why a query was not measured."""
    details = dict(error.details)
    if "thing" in details:
        details["thing"] = describe(details["thing"])
    if "things" in details:
        details["things"] = describe_none(details["things"])
    if "name" in details:
        name = write_name(details["name"])
        details["name"] = f"any {name}" if is_plural(name) else add_article(name)
    return str(_CAUSES[error.cause].format(**details))


def write_name(name: str) -> str:
    return re.sub(r"\btv(?=s?\b)", "TV", name.replace("_", " ").lower())


def is_plural(name: str) -> bool:
    last = name.lower().rpartition(" ")[2]
    return singular(last) != last


def add_article(name: str) -> str:
    """Return "a chair" or "an oven". A plural, or a label such as "chair 2", takes none."""
    return name if is_plural(name) or unnumbered(name) != name else f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def write_plural(name: str) -> str:
    ending = "" if is_plural(name) else "es" if name.endswith(("ch", "sh", "x", "s")) else "s"
    return name[:-1] + "ves" if name.endswith("lf") else name + ending


def count_noun(name: str, count: int) -> str:
    """Return "a chair", "2 chairs" or "no chairs"."""
    return add_article(name) if count == 1 else f"{count or 'no'} {write_plural(name)}"


def join_phrases(parts: Sequence[str]) -> str:
    return " and ".join([", ".join(parts[:-1]), parts[-1]]) if len(parts) > 1 else "".join(parts)


def write_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
