"""Who is who in a live scene. It outlasts the tracks, which are made anew from the keyframes in each process."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from spatioroute.geometry.bounds import overlap
from spatioroute.mapping.names import Match, match
from spatioroute.mapping.objects import Object, numbered, padded_boxes

_PADDING = 0.05  # Metres.
_SAME_PLACE, _WITHIN = 0.2, 0.7  # The IoU, or the share of the smaller box, from which two are one object.
_SAME_COLOR, _SAME_SIZE = 60, 0.45  # How far a moved object's RGB, and the logs of its sides, may be from before.


@dataclass(frozen=True)
class Sighted:
    found: Object
    first_seen: float


class _Entry(BaseModel):
    found: Object
    first_seen: float
    shown: bool = False  # Its id has been given out.
    gone: bool = False  # Its place was seen to be empty.
    replaced: bool = False  # It was found again elsewhere.


class Ledger(BaseModel):
    entries: dict[str, _Entry] = {}
    mapped: int = -1  # The number of the newest keyframe that it knows of.

    def identify(self, sighted: Sequence[Sighted], shown: bool) -> list[Object]:
        """Each with its id: that of what stood in its place, or else a new one. No id is ever used again."""
        owners = self._owners([own.found for own in sighted])
        ids = []
        for number, own in enumerate(sighted):
            if (entry := owners.get(number)) is None:
                (found,) = numbered([own.found], self.entries)
                entry = self.entries[str(found.id)] = _Entry(found=found, first_seen=own.first_seen)
            kept = {key: getattr(entry.found, key) for key in ("id", "came_from")}
            entry.found = own.found.model_copy(update=kept)
            ids.append(str(entry.found.id))
        ids = self._with_moves(ids)
        for own_id in ids:
            self.entries[own_id].shown |= shown
        return [self.entries[own_id].found for own_id in ids]

    def lose(self, ids: Collection[str | None]) -> None:
        for own_id in filter(None, ids):
            self.entries[own_id].gone = True

    @property
    def gone(self) -> list[Object]:
        return [entry.found for entry in self.entries.values() if entry.gone and not entry.replaced]

    def _owners(self, objects: list[Object]) -> dict[int, _Entry]:
        """The closest pairs first. One that was doubtful for a while, and so not listed, still has its entry."""
        entries = [entry for entry in self.entries.values() if not entry.gone]
        new, old = padded_boxes(objects, _PADDING)[:, None], padded_boxes([entry.found for entry in entries], _PADDING)
        shared = overlap(new, old)
        same = (shared > _SAME_PLACE) | (np.maximum(overlap(new, old, True), overlap(old, new, True)) > _WITHIN)
        levels = {(n, e): match(objects[n].name, entries[e].found.name) for n, e in np.argwhere(same).tolist()}
        owners, taken = {}, set()
        for n, e in sorted(levels, key=lambda pair: -shared[pair] - 0.1 * levels[pair]):
            if levels[n, e] >= Match.ALIKE and n not in owners and e not in taken:
                owners[n] = entries[e]
                taken.add(e)
        return owners

    def _with_moves(self, ids: list[str]) -> list[str]:
        """A thing that has gone, and one like it that was first seen after that, are one thing that was moved."""
        for old_id, old in list(self.entries.items()):
            if not old.gone or old.replaced:
                continue
            later = [
                n
                for n in ids
                if self.entries[n].first_seen > (old.found.last_seen or 0) and not self.entries[n].found.came_from
            ]
            if (new_id := next((n for n in later if _alike(old.found, self.entries[n].found)), None)) is None:
                continue
            new, place = self.entries[new_id], old.found.centre
            changes: dict[str, Any] = {"came_from": tuple(place.round(2).tolist())}
            if new.shown:  # It is known by its new id already.
                old.replaced = True
            else:
                self.entries[old_id], changes["id"], ids[ids.index(new_id)] = self.entries.pop(new_id), old_id, old_id
            new.found = new.found.model_copy(update=changes)
        return ids


def _alike(first: Object, second: Object) -> bool:
    sides = [np.log(np.array([found.sides[:2].max(), found.sides[2]]) + 0.1) for found in (first, second)]
    colors = np.abs(np.subtract(first.rgb or 0, second.rgb or 0)).max() < _SAME_COLOR
    return match(first.name, second.name) >= Match.WIDER and bool(
        colors and np.abs(sides[0] - sides[1]).max() < _SAME_SIZE
    )
