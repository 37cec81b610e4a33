"""Which objects a noun means, from each of the poses where the asker may stand."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from spatioroute.mapping.names import is_variety
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning.locate import COUNT, Poses, wrap
from spatioroute.reasoning.query import Noun, Sector
from spatioroute.scenes.cameras import Floats

Flags = NDArray[np.bool_]

DOUBTFUL = 0.35  # A less confident object makes a count a close call, and yields to a surer one of its name.


class Unmeasurable(Exception):
    """An object is missing or ambiguous, or nothing says where the asker stands."""


@dataclass
class Viewpoint:
    """A map, seen from the asker's possible poses. It notes what a rule looks at, for the evidence."""

    room: ObjectMap
    locate: Callable[[], Poses]
    used: Poses | None = None
    picks: list[NDArray[np.intp]] = field(default_factory=list)  # (poses, n) object numbers, with -1 for none.

    @property
    def poses(self) -> Poses:
        self.used = self.used or self.locate()
        return self.used

    def every(self, noun: Noun) -> list[int]:
        if found := self.room.named(noun.name):
            return found
        raise Unmeasurable

    def meant(self, noun: Noun) -> tuple[list[int], Flags]:
        """The objects that a noun may mean, and for each pose which of them fit its words."""
        chosen = self.room.named(noun.name) or self._only_one_of_its_kind(noun.name)
        chosen = [number for number in chosen if self.room.objects[number].confidence >= DOUBTFUL] or chosen
        fits = np.ones((COUNT, len(chosen)), bool)
        if noun.where:
            # With no way to check, "the sofa behind me" is taken on trust if there is only one.
            with contextlib.suppress(Unmeasurable) if len(chosen) == 1 else contextlib.nullcontext():
                fits = self.within(chosen, noun.where, slack=15)
        if (noun.where or noun.nearest) and len(chosen) > 1:
            fits &= np.arange(len(chosen)) == np.where(fits, self.gaps(chosen), np.inf).argmin(axis=1)[:, None]
        self.note(chosen, fits)
        return chosen, fits

    def only(self, noun: Noun) -> int:
        chosen, fits = self.meant(noun)
        if len(certain := np.flatnonzero(fits.mean(axis=0) > 0.8)) != 1:
            raise Unmeasurable
        return chosen[int(certain[0])]

    def _only_one_of_its_kind(self, name: str) -> list[int]:
        """The "office chair" can be the room's only chair, but a "red chair" or a "pool table" needs eyes."""
        if len(chosen := self.room.maybe_named(name)) != 1 or not is_variety(name):
            raise Unmeasurable
        return chosen

    def note(self, chosen: list[int], fits: Flags) -> None:
        self.picks.append(np.where(fits, chosen, -1))

    def gaps(self, chosen: list[int]) -> Floats:
        return self.room.gaps(self.poses.positions, chosen)

    def bearings(self, chosen: list[int]) -> Floats:
        if not self.poses.oriented:
            raise Unmeasurable
        return self.poses.bearings(self.room, chosen)

    def within(self, chosen: list[int], where: Sector, slack: float = 0) -> Flags:
        off = np.abs(wrap(self.bearings(chosen) - where.angle))
        return np.asarray((off < where.reach + slack) & (self.gaps(chosen) > 0))
