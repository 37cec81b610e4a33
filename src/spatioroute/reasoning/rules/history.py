"""Questions about time, of a live scene. "Now" is its newest frame."""

import numpy as np

from spatioroute.mapping.names import Match, match
from spatioroute.mapping.objects import History, Object, ObjectMap
from spatioroute.reasoning.query import Query
from spatioroute.reasoning.rules.naming import landmark_of
from spatioroute.reasoning.rules.verdict import Verdict, joined, length, listing, name_of, pose_for, sentence, some
from spatioroute.reasoning.viewpoint import Unmeasurable, Viewpoint

NO_PAST = "Only a live scene has a past."

_SPANS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_TOO_SHORT = 0.5  # Seconds under which only the order is told. Frames with equal stamps are nearer than this.
_SURE = 0.85
_NEAR = 1.0  # Metres within which a place is by a landmark.


def last_seen(view: Viewpoint, query: Query) -> Verdict:
    (thing,), room, history = query.things, view.room, _history(view.room)
    gone = [found for found in history.gone if any(match(name, found.name) >= Match.WIDER for name in thing.names)]
    if gone and not any(room.matching(name, Match.WIDER) for name in thing.names):
        found, numbers = max(gone, key=lambda found: found.last_seen or 0), []
        place = f"{_place(room, found.centre)}, and it is no longer there"
    else:
        chosen, meant = view.meant(thing)
        likely = [
            number for number, odds in zip(chosen, view.mean(meant), strict=True) if not thing.singled_out or odds > 0.3
        ]
        numbers = [max(likely or chosen, key=lambda number: room.objects[number].last_seen or 0)]
        found, place = room.objects[numbers[0]], (landmark_of(room, numbers[0]) or (0, "in the room"))[1]
    if (seconds := history.now - (found.last_seen or 0)) <= 0:
        return Verdict("now", _SURE, f"I see the {thing.words} now, {place}.", numbers, pose_for(view), settled=True)
    if seconds < _TOO_SHORT:
        said = f"I last saw the {thing.words} before my newest frame, {place}."
        return Verdict("earlier", _SURE, said, numbers, pose_for(view), settled=True)
    unit, span = next((pair for pair in _SPANS if seconds >= 2 * pair[1]), _SPANS[-1])
    ago = f"{(count := max(round(seconds / span), 1))} {unit}{'s' * (count > 1)}"
    said = f"I last saw the {thing.words} {ago} before my newest frame, {place}."
    return Verdict(f"{ago} ago", _SURE, said, numbers, pose_for(view), settled=True)


def moved(view: Viewpoint, query: Query) -> Verdict:
    room, names = view.room, query.things[0].names if query.things else ()

    def asked(found: Object) -> bool:
        return not names or any(match(name, found.name) >= Match.WIDER for name in names)

    gone = list(filter(asked, _history(room).gone))
    if names and not gone:
        view.candidates(query.things[0])  # What was never seen cannot be said to have stayed.
    changed = [n for n in room.things if asked(found := room.objects[n]) and (found.came_from or found.new)]
    changed.sort(key=lambda number: room.objects[number].came_from is None)
    clauses = [_change(room, number, query) for number in changed]
    clauses += [f"{some(found.name, 1)} has gone from {_place(room, found.centre)}" for found in gone]
    if not clauses:
        return Verdict("no" if query.polar else "nothing", _SURE, "I have seen no change.", settled=True)
    what = joined(
        list(dict.fromkeys([*(name_of(room, number) for number in changed), *(found.name for found in gone)]))
    )
    return Verdict("yes" if query.polar else what, _SURE, " ".join(map(sentence, clauses)), changed, settled=True)


def in_view(view: Viewpoint, query: Query) -> Verdict:
    room, now = view.room, _history(view.room).now
    if not (seen := [number for number in room.things if (room.objects[number].last_seen or 0) >= now]):
        raise Unmeasurable("not_found", "I see nothing that I have mapped.")
    names = joined(list(dict.fromkeys(name_of(room, number) for number in seen)))
    return Verdict(names, _SURE, f"I see {listing(room, seen)}.", seen, settled=True)


def _history(room: ObjectMap) -> History:
    if room.history is None:
        raise Unmeasurable("no_map", NO_PAST)
    return room.history


def _change(room: ObjectMap, number: int, query: Query) -> str:
    name, before, now = name_of(room, number), room.objects[number].came_from, landmark_of(room, number)
    if before is None:
        return f"{some(name, 1)} is new{f', {now[1]}' if now else ''}"
    metres = length(float(np.hypot(*(room.centres[number, :2] - before))), query.unit)
    return (
        f"the {name} has moved {metres}, from {_place(room, np.array(before))}{f', and is now {now[1]}' if now else ''}"
    )


def _place(room: ObjectMap, point: np.ndarray) -> str:
    gaps = room.gaps(point[None], room.things)[0]
    if gaps.min(initial=np.inf) < _NEAR:
        return f"by the {name_of(room, room.things[int(gaps.argmin())])}"
    return f"near ({point[0]:z.1f}, {point[1]:z.1f})"
