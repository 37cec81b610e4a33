"""Egocentric maths: the answer to each kind of query, from each of the poses where the asker may stand."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from spatioroute.language.phrases import VIEW, sector
from spatioroute.language.queries import Query
from spatioroute.mapping.names import canonical, unnumbered
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning.locate import COUNT, wrap
from spatioroute.reasoning.query import Noun, Sector
from spatioroute.reasoning.viewpoint import DOUBTFUL, Flags, Unmeasurable, Viewpoint
from spatioroute.scenes.cameras import Floats

Votes = NDArray[np.str_]  # One answer a pose. "" is a close call.

_FOUR_WAYS = {"forward": 0.0, "left": 90.0, "right": -90.0, "backward": 180.0}
_SIDES = {"left": 90.0, "right": -90.0}
_PER_METRE = {
    "centimet": ("cm", 100, 0),
    "cm": ("cm", 100, 0),
    "feet": ("ft", 3.28084, 1),
    "inches": ("in", 39.3701, 0),
}


def direction(view: Viewpoint, query: Query) -> Votes:
    ways = _SIDES if query.detail == "side" else _ways_in(query.detail) if query.detail else _FOUR_WAYS
    if query.anchor:  # "Left or right of the door" is my left or right only while I face the door.
        ahead = view.bearings([view.only(query.anchor)])
        if set(ways) != set(_SIDES) or np.median(np.abs(ahead)) > 10:
            raise Unmeasurable
    return _nearest_way(view, query.nouns[0], ways)


def _ways_in(options: str) -> dict[str, float]:
    padding = r"^(?:(?:to|on|at|in) )?(?:(?:my|the) )?| of me| me| side| hand"
    ways = [re.sub(padding, "", option) for option in re.split(r",? or |, ", options)]
    return {way.replace(" ", "-"): sector(way).angle for way in ways}


def clock(view: Viewpoint, query: Query) -> Votes:
    return _nearest_way(view, query.nouns[0], {f"{hour} o'clock": -30.0 * hour for hour in range(1, 13)})


def _nearest_way(view: Viewpoint, noun: Noun, ways: dict[str, float]) -> Votes:
    chosen, fits = view.meant(noun)
    off = np.abs(wrap(view.bearings(chosen)[..., None] - np.array(list(ways.values()))))
    way = off.argmin(axis=2)
    first, last = np.where(fits, way, len(ways)).min(axis=1), np.where(fits, way, -1).max(axis=1)
    # Two options that are not opposites leave directions that neither names.
    reach = 50 if len(ways) == 2 and np.ptp(list(ways.values())) != 180 else 90
    return np.where((first == last) & ~(fits & (off.min(axis=2) > reach)).any(axis=1), np.array(list(ways))[last], "")


def lies(view: Viewpoint, query: Query) -> Votes:
    assert query.where is not None
    return _any_within(view, query.nouns[0], query.where, doubt=15)


def visible(view: Viewpoint, query: Query) -> Votes:
    # Someone who turns sees all that they sweep past, so after a turn "no" needs a wider margin.
    return _any_within(view, query.nouns[0], VIEW, doubt=90 if query.turn else 10)


def _any_within(view: Viewpoint, noun: Noun, where: Sector, doubt: float) -> Votes:
    chosen, fits = view.meant(noun)
    surely, maybe = ((view.within(chosen, where, slack) & fits).any(axis=1) for slack in (0, doubt))
    return np.where(surely, "yes", np.where(maybe | ~fits.any(axis=1), "", "no"))


def reach(view: Viewpoint, query: Query) -> Votes:
    nearest = _gap_to(view, query.nouns[0])
    return np.where(nearest < 0.7, "yes", np.where((nearest > 1.1) & np.isfinite(nearest), "no", ""))


def what(view: Viewpoint, query: Query) -> Votes:
    """The first object that a line in that direction meets, or else the nearest beside it."""
    assert query.where is not None
    chosen = list(range(len(view.room.objects)))
    gaps, centres = view.gaps(chosen), np.linalg.norm(view.room.offsets(view.poses.positions, chosen), axis=2)
    girth = np.degrees(np.arctan2((view.room.high - view.room.low)[:, :2].max(axis=1) / 2, centres))
    miss = np.maximum(np.abs(wrap(view.bearings(chosen) - query.where.angle)) - girth, 0)
    cost = np.where((gaps > 0) & (miss < query.where.reach / 2), gaps + miss / 10, np.inf)
    best, any_there = cost.argmin(axis=1), np.isfinite(cost.min(axis=1))
    view.picks.append(np.where(any_there, best, -1)[:, None])
    return np.where(any_there, np.array([unnumbered(found.name) for found in view.room.objects])[best], "")


def compare(view: Viewpoint, query: Query) -> Votes:
    if query.anchor:
        anchor = view.only(query.anchor)
        gaps = np.array(
            [[min(view.room.gap_between(anchor, i) for i in view.meant(n)[0]) for n in query.nouns]] * COUNT
        )
    else:
        gaps = np.column_stack([_gap_to(view, noun) for noun in query.nouns])
    if len({canonical(noun.name) for noun in query.nouns}) < len(query.nouns):
        raise Unmeasurable
    ranked = np.nan_to_num(-gaps if query.detail.startswith("f") else gaps, nan=0, posinf=1e9, neginf=-1e9)
    best, second = np.sort(ranked, axis=1)[:, :2].T
    clear = (second - best > 0.1) & np.isfinite(gaps).all(axis=1)
    return np.where(clear, np.array([noun.name for noun in query.nouns])[ranked.argmin(axis=1)], "")


def _gap_to(view: Viewpoint, noun: Noun) -> Floats:
    chosen, fits = view.meant(noun)
    return np.asarray(np.where(fits, view.gaps(chosen), np.inf).min(axis=1))


def distance(view: Viewpoint, query: Query) -> Votes:
    """Between nearest points."""
    target = view.only(query.nouns[0])
    if query.anchor:
        return _all(_length(view.room.gap_between(view.only(query.anchor), target), query.detail))
    gaps = view.gaps([target])[:, 0]
    middle = float(np.median(gaps))
    return np.where(np.abs(gaps - middle) < max(0.4, 0.25 * middle), _length(middle, query.detail), "")


def size(view: Viewpoint, query: Query) -> Votes:
    target = view.only(query.nouns[0])
    *across, height = (view.room.high - view.room.low)[target].tolist()
    short, long = sorted(across)
    # The width of a door or a sofa is its longer side; a bed's or a table's is its shorter.
    width = short if canonical(view.room.objects[target].name) in ("bed", "table", "desk") else long
    sides = {
        "tall": height,
        "height": height,
        "long": long,
        "length": long,
        "wide": width,
        "width": width,
        "longest": max(long, height),
    }
    if (asked := query.detail.split()[0]) in sides:
        return _all(_length(sides[asked], query.detail, digits=2))
    return _all(" x ".join(_length(side, query.detail, digits=2) for side in (long, short, height)))


def _length(metres: float, detail: str, digits: int = 1) -> str:
    unit, factor, digits = next((u for word, u in _PER_METRE.items() if word in detail), ("m", 1, digits))
    return f"{metres * factor:.{digits}f} {unit}"


def count(view: Viewpoint, query: Query) -> Votes:
    return _counted(view, query, str)


def parity(view: Viewpoint, query: Query) -> Votes:
    return _counted(view, query, lambda number: "odd" if number % 2 else "even")


def divisible(view: Viewpoint, query: Query) -> Votes:
    divisor, remainder = (3 if query.detail in ("three", "3") else 2), int(query.detail == "odd")
    return _counted(view, query, lambda number: ("yes" if number % divisor == remainder else "no") if number else "")


def exists(view: Viewpoint, query: Query) -> Votes:
    return _counted(view, query, lambda _: "yes")  # What the map lacks may still be there, so never "no".


def _counted(view: Viewpoint, query: Query, say: Callable[[int], str]) -> Votes:
    chosen = view.every(query.nouns[0])
    counted = view.within(chosen, query.where) if query.where else np.ones((COUNT, len(chosen)), bool)
    settled = np.ones(COUNT, bool)
    if query.anchor:
        hosts, meant = view.meant(query.anchor)
        counted = counted & (meant @ _belonging(view.room, hosts, chosen, query.relation))
        settled = (meant.sum(axis=1) == 1) & counted.any(axis=1)
    settled &= ~(counted & [view.room.objects[number].confidence < DOUBTFUL for number in chosen]).any(axis=1)
    view.note(chosen, counted)
    return np.where(settled, [say(number) for number in counted.sum(axis=1).tolist()], "")


def _belonging(room: ObjectMap, hosts: list[int], things: list[int], relation: str) -> Flags:
    """(hosts, things): each thing goes with the nearest host, if it is on it, or beside it, as asked."""
    gaps = room.gaps(room.centres[things, :2], hosts).T
    atop = (gaps < 0.1) & (room.low[things, 2] > room.low[hosts, 2][:, None] + 0.2)
    near = atop if relation.startswith("on") else (gaps < 0.6) & ~atop
    return np.asarray(near & (np.arange(len(hosts))[:, None] == gaps.argmin(axis=0)))


def _all(answer: str) -> Votes:
    return np.array([answer] * COUNT)


RULES: dict[str, Callable[[Viewpoint, Query], Votes]] = {
    rule.__name__: rule
    for rule in (
        direction,
        clock,
        lies,
        visible,
        reach,
        what,
        compare,
        distance,
        size,
        count,
        parity,
        divisible,
        exists,
    )
}
