"""The words for a map's objects and lengths, as seen from one pose."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.names import canonical, unnumbered
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.measuring.bearings import measure_offset
from spatioroute.reasoning.queries import METRES_IN, Node, conditions_of, name_of, op_of, walk
from spatioroute.reasoning.results import Landmark, Quantity
from spatioroute.reasoning.wording.phrases import (
    SECTORS,
    count_noun,
    describe,
    describe_conditions,
    is_plural,
    join_phrases,
    write_name,
)

_NEXT_TO, _BY = 0.6, 1.0  # Metres.


def _round_small(value: float) -> str:
    """Return one decimal, or two significant digits if that would show nothing."""
    return f"{value:.2g}" if 0 < abs(value) < 0.1 else f"{value:.1f}"


@dataclass(frozen=True)
class Speaker:
    map: ObjectMap
    pose: Pose | None = None  # Where the asker is, if the answer used that.
    oriented: bool = True
    question: str = ""  # The asker's own words, from which a direction's name is taken where they offer it.

    def name(self, index: int) -> str:
        return write_name(unnumbered(self.map.objects[index].name))

    def answer_name(self, index: int) -> str:
        """Return the name as a short answer, which is in lower case so that programs can compare it."""
        return self.name(index).lower()

    def subject(self, index: int, node: Node = "") -> str:
        """Return "the sofa is", with the conditions by which the query picked it. A stand-in goes by its own name."""
        name = write_name(name_of(node))
        if not name or is_plural(name) or unnumbered(name) != name or not self.goes_by(index, name):
            name = self.name(index)
        conditions = describe_conditions(conditions_of(node))
        verb = "are" if is_plural(name) else "is"
        return f"the {name} that {verb} {conditions} {verb}" if conditions else f"the {name} {verb}"

    def goes_by(self, index: int, name: str) -> bool:
        return index in self.map.named(name) or self.map.objects[index].rate_name(canonical(name)) > 0

    def name_as(self, index: int, asked: str) -> str:
        """Return its own name, or the one that was asked for if that is among its other names."""
        other = asked and self.goes_by(index, asked) and index not in self.map.named(asked)
        return write_name(canonical(asked)) if other else self.name(index)

    def list_objects(self, indices: Sequence[int], asked: str = "") -> str:
        """Return a phrase such as "a mug and 2 books"."""
        names = Counter(self.name_as(index, asked) for index in indices)
        return join_phrases([count_noun(*pair) for pair in names.items()])

    def length(self, metres: float, unit: str = "m", digits: int = 1) -> str:
        digits = {"m": digits, "ft": 1}.get(unit, 0)
        number = f"{metres / METRES_IN[unit]:z.{digits}f}"
        return f"{'about ' * self.map.estimated}{number} {'step' if (number, unit) == ('1', 'steps') else unit}"

    def amount(self, quantity: Quantity, signed: bool = False) -> str:
        """Return a quantity with its unit. Unless `signed`, a difference leaves its sign to "more" or "less"."""
        unit, difference = quantity.unit, quantity.question.op == "minus" and not signed
        value = abs(quantity.value) if difference else quantity.value
        if quantity.question.op in METRES_IN and op_of(quantity.question) == unit:
            return describe(quantity.question)
        if quantity.dimension in ("count", "ratio"):
            return f"{value:g}" if quantity.dimension == "count" else f"{_round_small(value)} times"
        if quantity.dimension == "area":
            unit, name = ("ft", "feet") if unit in ("ft", "in") else ("m", "metres")
            area = value / METRES_IN[unit] ** 2
            text = f"{'about ' * self.map.estimated}{round(area) if area >= 10 else _round_small(area)} square {name}"
        elif len(quantity.sides) == 3:
            first, *others = (self.length(side, unit, 2) for side in quantity.sides)
            text = " x ".join([first, *(other.removeprefix("about ") for other in others)])
        else:
            rough = any(op_of(node) in ("distance", "walk", "room") for node in walk(quantity.question))
            text = self.length(value, unit, 1 if rough else 2)
        return f"at least {text}" if quantity.at_least else text

    def whereabouts(self, index: int) -> str:
        """Return a phrase such as "on your left, 2.6 m away, at 10 o'clock"."""
        assert self.pose is not None
        gap, bearing = measure_offset(self.map, index, self.pose)
        if not self.oriented:
            return f"{self.length(gap)} away"
        return (
            f"{SECTORS[round(bearing / 45) % 8]}, {self.length(gap)} away, at {round(-bearing / 30) % 12 or 12} o'clock"
        )

    def landmark(self, landmark: Landmark) -> str:
        near = "next to" if landmark.gap < _NEXT_TO else f"{self.length(landmark.gap)} from"
        room = f", in the {landmark.room}" if landmark.room else ""
        return f"{near if landmark.relation == 'near' else landmark.relation} the {self.name(landmark.index)}{room}"

    def place(self, point: Floats) -> str:
        gaps = self.map.gaps(point[None], self.map.things)[0]
        if gaps.min(initial=np.inf) < _BY:
            return f"by the {self.name(self.map.things[int(gaps.argmin())])}"
        return f"near ({point[0]:z.1f}, {point[1]:z.1f})"

    def evidence(self, index: int) -> str:
        """Return a line such as "sofa: 2.1 m away, 80 degrees to your left"."""
        label, (x, y, _) = self.map.labels[index], self.map.centres[index]
        if self.pose is None:
            return f"{label} at ({x:z.1f}, {y:z.1f})"
        gap, bearing = measure_offset(self.map, index, self.pose)
        side = f"{abs(round(bearing))} degrees to your {'left' if bearing > 0 else 'right'}"
        return f"{label}: {self.length(gap)} away, {side if round(bearing) else 'straight ahead'}"
