"""The lasting ids of a live scene's objects, and what became of each."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Box, Boxes, triple
from spatioroute.mapping.names import Match, match
from spatioroute.mapping.objects import Object, numbered

_PADDING = 0.05  # Metres around a box, so that a flat one has a volume.
_SAME_PLACE, _WITHIN = 0.2, 0.7  # The IoU, or the share of the smaller box, from which two are in one place.
_SAME_COLOR, _SAME_SIZE = 60, 0.45  # How far a moved object's RGB, and the logs of its sides, may be from before.


class Observed(NamedTuple):
    found: Object
    first_seen: float  # Seconds.


class Identity(BaseModel):
    found: Object  # As it was last mapped.
    first_seen: float
    shown: bool = False  # Its id has been on a map that someone was given.
    gone: bool = False  # Its place was seen to be empty.
    replaced: bool = False  # It has gone, but is not missing: it is on the map under another id.


class Identities(BaseModel):
    """Every id that was ever given. None is given twice."""

    entries: dict[str, Identity] = {}

    @property
    def gone(self) -> list[Object]:
        return [entry.found for entry in self.entries.values() if entry.gone and not entry.replaced]

    def assign(self, observed: Mapping[Hashable, Observed], held: Mapping[Hashable, str]) -> dict[Hashable, str]:
        """Record what each track shows now, and return its id. `held` has the ids that tracks had before.

        A track keeps its id. One that has none takes over that of a lapsed track in its place, as all do after a
        restart; or that of an object that was moved; or else a new one.
        """
        ids: dict[Hashable, str] = {}
        for track, own in observed.items():
            entry = self.entries.get(kept := held.get(track, ""))
            if entry and not entry.gone and match(own.found.name, entry.found.name) >= Match.ALIKE:
                ids[track] = kept
        ids |= self._inherit({track: own.found for track, own in observed.items() if track not in ids}, {*ids.values()})
        for track, (found, first_seen) in observed.items():
            if track in ids:
                entry = self.entries[ids[track]]
                entry.found = found.model_copy(update={"id": ids[track], "came_from": entry.found.came_from})
            else:
                (named,) = numbered([found], self.entries)
                ids[track] = str(named.id)
                self.entries[ids[track]] = Identity(found=named, first_seen=first_seen)
        self._link_moves(ids)
        return ids

    def retire_all(self) -> None:
        """Keep the ids as used, but forget their objects, whose places turned out to mean nothing."""
        for entry in self.entries.values():
            entry.gone = entry.replaced = True

    def move_world(self, motion: Floats) -> None:
        """Apply a 4x4 rigid motion to every place that is remembered."""
        turn = float(np.degrees(np.arctan2(motion[1, 0], motion[0, 0])))
        for entry in self.entries.values():
            box, came_from = entry.found.box, entry.found.came_from
            changes = {
                "box": Box(triple(motion[:3] @ (*box.centre, 1)), box.size, box.yaw + turn),
                "came_from": came_from and triple(motion[:3] @ (*came_from, box.centre[2], 1), 2)[:2],
            }
            entry.found = entry.found.model_copy(update=changes)

    def _inherit(self, newcomers: Mapping[Hashable, Object], taken: set[str]) -> dict[Hashable, str]:
        """Return the unclaimed id of a similar object in each newcomer's place. The closest pairs go first."""
        tracks, objects = list(newcomers), list(newcomers.values())
        free = [entry.found for key, entry in self.entries.items() if not entry.gone and key not in taken]
        new, old = (Boxes.of([found.box for found in some]).padded(_PADDING) for some in (objects, free))
        shared, inside = new.overlaps(old)
        near = (shared > _SAME_PLACE) | (np.maximum(inside, old.overlaps(new)[1].T) > _WITHIN)
        levels = {(n, o): match(objects[n].name, free[o].name) for n, o in np.argwhere(shared > 0).tolist()}
        ids: dict[Hashable, str] = {}
        for n, o in sorted(levels, key=lambda pair: -shared[pair] - 0.1 * levels[pair]):
            # The box of a small, far thing shifts when it is mapped again, so under one name any overlap will do.
            least = Match.ALIKE if near[n, o] else Match.SAME
            if levels[n, o] >= least and tracks[n] not in ids and free[o].id not in ids.values():
                ids[tracks[n]] = str(free[o].id)
        return ids

    def _link_moves(self, ids: dict[Hashable, str]) -> None:
        """Take an object that has gone, and one like it that was first seen after that, for one that was moved."""
        for old_id, old in list(self.entries.items()):
            if not old.gone or old.replaced:
                continue
            track = next((track for track, own in ids.items() if _may_have_become(old, self.entries[own])), None)
            if track is None:
                continue
            new = self.entries[ids[track]]
            if new.shown:  # It is known by its new id already.
                old.replaced = True
            else:
                self.entries[old_id], ids[track] = self.entries.pop(ids[track]), old_id
            came_from = tuple(old.found.centre.round(2).tolist())
            new.found = new.found.model_copy(update={"id": ids[track], "came_from": came_from})


def _may_have_become(old: Identity, new: Identity) -> bool:
    first, second = old.found, new.found
    if new.first_seen <= (first.last_seen or 0) or second.came_from or match(first.name, second.name) < Match.WIDER:
        return False
    sides = [np.log(np.array([found.sides[:2].max(), found.sides[2]]) + 0.1) for found in (first, second)]
    colors = np.abs(np.subtract(first.rgb or 0, second.rgb or 0))
    return bool(colors.max() < _SAME_COLOR and np.abs(sides[0] - sides[1]).max() < _SAME_SIZE)
