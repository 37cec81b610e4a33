"""Which objects a description means, from each of the poses where the asker may stand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.mapping.names import ROOMS, Match, canonical
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning import colors, relations
from spatioroute.reasoning.placing import COUNT, Poses, wrap
from spatioroute.reasoning.query import Relation, Thing, Way
from spatioroute.reasoning.settings import SETTINGS

Reason = Literal["not_spatial", "not_understood", "not_found", "no_position", "ambiguous", "no_map"]

_MOST_ANCHORS = 12  # The likeliest so many are tried, where each needs its own sums.
_UNCHECKED = 0.2  # How well a count fits a map that cannot check what is counted.
_ROOM_RADIUS = 2.0  # Metres from what marks a kind of room, within which a thing is in that room.


class Unmeasurable(Exception):
    def __init__(self, reason: Reason, sentence: str) -> None:
        self.reason, self.sentence = reason, sentence


@dataclass
class Viewpoint:
    """A map, seen from the asker's possible poses. Arrays are (poses, objects) unless they say otherwise."""

    room: ObjectMap
    locate: Callable[[], Poses | None]
    mentioned: frozenset[str] = frozenset()  # The names in the situation.
    # How likely each pose is. A question is a clue too: whoever says "the desk on my left" has one there.
    weights: Floats = field(default_factory=lambda: np.ones(COUNT))
    used: Poses | None = None  # Set once a rule has needed the asker.
    fitting: float = 1  # How well the worst of the descriptions fits the map.

    @cached_property
    def placed(self) -> Poses | None:
        return self.locate()

    @property
    def oriented(self) -> bool:
        return self.placed is not None and self.placed.oriented

    @property
    def poses(self) -> Poses:
        if self.placed is None:
            raise Unmeasurable("no_position", "I do not know where you are. Tell me what you stand by and face.")
        self.used = self.placed
        return self.used

    def mean(self, values: Floats) -> Floats:
        return np.asarray(self.weights @ values / self.weights.sum())

    def gaps(self, chosen: Sequence[int]) -> Floats:
        return self.room.gaps(self.poses.positions, chosen)

    def bearings(self, chosen: Sequence[int]) -> Floats:
        """Degrees anticlockwise from straight ahead, to each object's centre."""
        if not self.poses.oriented:
            raise Unmeasurable("no_position", "I do not know which way you are facing.")
        return wrap(_directions(self.room.offsets(self.poses.positions, chosen)) - self.poses.headings[:, None])

    def girths(self, chosen: Sequence[int]) -> Floats:
        """Half the angle that each object fills."""
        offsets, halves = self.room.offsets(self.poses.positions, chosen), (self.room.high - self.room.low)[chosen] / 2
        across = np.abs(offsets[..., 1]) * halves[:, 0] + np.abs(offsets[..., 0]) * halves[:, 1]
        return np.asarray(np.degrees(np.arctan2(across, (offsets**2).sum(axis=2) + 1e-6)))

    def within(self, chosen: Sequence[int], way: Way, girth: float | None = None) -> Floats:
        off = np.abs(wrap(self.bearings(chosen) - way.angle))
        off -= self.girths(chosen) * (SETTINGS.girth if girth is None else girth)
        # What one sits on lies in no direction.
        apart = sigmoid((np.linalg.norm(self.room.offsets(self.poses.positions, chosen), axis=2) - 0.25) / 0.05)
        return np.asarray(sigmoid((reach_of(way) - off) / SETTINGS.blur) * apart)

    def candidates(self, thing: Thing, counting: bool = False) -> tuple[list[int], Floats]:
        """The objects that its name may mean, and (objects,) how likely each goes by that name."""
        room = self.room
        if thing.id:
            return [room.ids.index(thing.id)], np.ones(1)
        if not thing.names:
            return room.things, np.ones(len(room.things))
        levels = np.max([room.levels(name) for name in thing.names], axis=0)
        if thing.number is not None:
            wanted = {f"{name} {thing.number}" for name in (*thing.names, thing.words)}
            levels *= [own.lower() in wanted for own in room.ids]
        # A desk stands in for a table only where the map has no table, or where a direction may single it out.
        least = min(levels.max(initial=0), Match.NARROWER if counting or not thing.way else Match.ALIKE)
        if not len(chosen := np.flatnonzero(levels >= max(least, Match.ALIKE))):
            raise Unmeasurable("not_found", self._unseen(thing))
        odds = np.array(SETTINGS.matches)[levels[chosen]]
        # Any chair may be "the office chair", but a count of office chairs needs a map that tells them apart.
        self.fitting = min(self.fitting, _UNCHECKED if counting and least < Match.NARROWER else float(odds.max()))
        if room.scanned and least < Match.NARROWER:  # The desk was not found. Of three tables, which would it be?
            self.fitting /= len(chosen)
        return chosen.tolist(), np.ones(len(chosen)) if counting else odds / odds.max()

    def _unseen(self, thing: Thing) -> str:
        gone = self.room.history.gone if self.room.history else ()
        for found in gone:
            if canonical(found.name) in thing.names and (
                not thing.number or found.id == f"{found.name} {thing.number}"
            ):
                return f"The {found.name} has gone from where I last saw it."
        return f"I have not seen {indefinite(thing)}."

    def fit(self, thing: Thing, counting: bool = False) -> tuple[list[int], Floats]:
        """The objects that it may mean, and how well each fits its words."""
        chosen, odds = self.candidates(thing, counting)
        fits = np.tile(odds, (COUNT, 1))
        if thing.way and (len(chosen) > 1 or not thing.definite or counting or self.oriented):
            fits *= self.within(chosen, thing.way)  # With no way to check, "the sofa behind me" is the only sofa.
        if thing.occupied:
            fits *= sigmoid((0.12 - self.gaps(chosen)) / 0.05) * relations.against(self.room, "floor", chosen)
        if thing.relation:
            fits *= self._related(chosen, thing.relation)
        if thing.room:
            fits *= self.in_room(thing.room, self.room.centres[chosen, :2])
        if thing.color and (shades := colors.of_objects(self.room, chosen)) is not None:
            fits *= np.minimum(2 * colors.share(shades, thing.color), 1) + (0 if counting else 0.05)
        if thing.unchecked or (thing.color and colors.of_objects(self.room, chosen) is None):
            self.fitting = min(self.fitting, _UNCHECKED if counting else 1 / len(chosen))
        return chosen, fits

    def meant(self, thing: Thing) -> tuple[list[int], Floats]:
        """The objects that a description may mean, and the chance of each from each pose."""
        chosen, fits = self.fit(thing)
        best = fits.max(axis=1, initial=0)
        self.weights = self.weights * (best + SETTINGS.presupposed)
        self.fitting = min(self.fitting, float(self.mean(best)))
        odds = (fits + 1e-4) * self.room.chances[chosen] ** 2
        if thing.bulk:
            sides = (self.room.high - self.room.low)[chosen] + 0.1
            odds *= sides.prod(axis=1) ** (3.0 * thing.bulk)
        if thing.order is not None and len(chosen) > 1:
            ranks = np.where(fits > best[:, None] / 2, self.gaps(chosen) * (-1 if thing.order < 0 else 1), np.inf)
            odds *= (ranks.argsort(axis=1).argsort(axis=1) == max(thing.order, 0)) + 1e-4
        elif len(chosen) > 1 and self.placed:
            odds *= np.exp(-self.room.gaps(self.placed.positions, chosen) / SETTINGS.nearness) + 1e-9
        if (thing.order or 0) >= len(chosen):
            raise Unmeasurable("not_found", f"I have seen only {len(chosen)} of those.")
        return chosen, odds / odds.sum(axis=1, keepdims=True)

    def likeliest(self, thing: Thing) -> int:
        """The one object that a description most likely means."""
        chosen, meant = self.meant(thing)
        return chosen[int(self.mean(meant).argmax())]

    def in_room(self, kind: str, places: Floats) -> Floats:
        """(places,): whether each lies among what marks that kind of room."""
        if not (signs := sorted({number for name in ROOMS[kind] for number in self.room.named(name)})):
            raise Unmeasurable("not_found", f"I have not seen a {kind}.")
        return sigmoid((_ROOM_RADIUS - self.room.gaps(places, signs).min(axis=1)) / 0.4)

    def seen_from(self, anchors: Sequence[int], things: Sequence[int], by_clock: bool) -> Floats:
        """(poses, anchors, things): the direction from each anchor to each thing, with 0 away from the asker."""
        centres = self.room.centres[:, :2]
        directions = _directions(centres[things] - centres[anchors, None])
        if by_clock and self.oriented:
            return wrap(directions - self.poses.headings[:, None, None])
        middle = (self.room.low[:, :2].min(axis=0) + self.room.high[:, :2].max(axis=0)) / 2
        viewer = self.poses.positions if self.placed else np.tile(middle, (COUNT, 1))
        self.fitting = self.fitting if self.placed else min(self.fitting, 0.6)
        return wrap(directions - _directions(centres[anchors] - viewer[:, None])[..., None])

    def _related(self, things: list[int], relation: Relation) -> Floats:
        if not relation.anchors:
            return sigmoid((SETTINGS.near_asker - self.gaps(things)) / 0.15)
        anchor = relation.anchors[0]
        if anchor.names and anchor.names[0] in relations.SURFACES and relation.link in ("on", "in", "beside"):
            fits = relations.against(self.room, anchor.names[0], things, hanging=relation.link != "beside")
            fits = fits * self._related(things, anchor.relation) if anchor.relation else fits
            return fits * self.within(things, anchor.way) if anchor.way else fits
        anchors, chances = self._anchors(anchor)
        if relation.link == "between":
            others, also = self._anchors(relation.anchors[-1])
            inside = relations.between(self.room, anchors, others, things)
            return np.asarray((chances[:, :, None, None] * also[:, None, :, None] * inside).max(axis=(1, 2)))
        if relation.way is None:
            return np.minimum(chances @ relations.related(self.room, relation.link, anchors, things), 1)
        by_clock = relation.way.breadth == "clock"
        # What is in front of a table is on the asker's side of it.
        angle = relation.way.angle if by_clock else 180 - relation.way.angle
        off = np.abs(wrap(self.seen_from(anchors, things, by_clock) - angle))
        sided = sigmoid((max(reach_of(relation.way), 45) - off) / 10) * np.not_equal.outer(anchors, things)
        return np.asarray((chances[..., None] * sided).max(axis=1))

    def _anchors(self, thing: Thing) -> tuple[list[int], Floats]:
        """Where nothing singles one out, any object of its name will do: "the mug on the table"."""
        chosen, chances = self.meant(thing)
        chances = chances / chances.max(axis=1, keepdims=True)
        kept = np.argsort(-self.mean(chances), kind="stable")[:_MOST_ANCHORS]
        return [chosen[n] for n in kept], chances[:, kept] ** (2 if thing.described else 0.1)


def reach_of(way: Way) -> float:
    if way.breadth == "wide":
        return SETTINGS.sideways if abs(way.angle) == 90 else SETTINGS.lengthways
    return float(getattr(SETTINGS, way.breadth))


def indefinite(thing: Thing) -> str:
    name = thing.words or " or ".join(thing.names) or "anything"
    if thing.number is not None:
        return f"{name} {thing.number}"
    return f"any {name}" if name.endswith("s") else f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def _directions(offsets: Floats) -> Floats:
    return np.asarray(np.degrees(np.arctan2(offsets[..., 1], offsets[..., 0])))
