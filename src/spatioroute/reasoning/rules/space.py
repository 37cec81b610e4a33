"""How large the room is, and whether a thing will fit in it."""

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping.floor.plan import Cell
from spatioroute.mapping.objects import ObjectMap
from spatioroute.mapping.priors import Priors
from spatioroute.reasoning.query import METRES_IN, Query, Thing
from spatioroute.reasoning.rules.verdict import Verdict, length, name_of, pose_for, seen_in_part, sentence
from spatioroute.reasoning.rules.ways import floor_of
from spatioroute.reasoning.viewpoint import Unmeasurable, Viewpoint

_ENCLOSED = 0.6  # The share of a plan's edge that must be walls or furniture, for all of the room to count as seen.
_SPUR = 0.4  # Metres. What is narrower was glimpsed through a door or a window, and is not the room.
_ERROR, _SCAN_ERROR = 0.04, 0.15  # Metres by which a side may be wrong, on a supplied map and on a scanned one.
_HANDS = 0.08  # Metres of a door's box that are its frame, or that carrying a thing takes.
_LOWEST_CEILING = 2.2  # Metres.
_FRONT = 0.2  # Metres. Nothing so shallow stands on the floor by itself.
_BY = 0.3  # Metres within which a thing stands by another.
_SURE = 0.9


def area(view: Viewpoint, query: Query) -> Verdict:
    from scipy import ndimage  # Other questions do not wait for SciPy to load.

    room, plan = view.room, floor_of(view.room)
    if query.extent == "height":
        height = _ceiling(room)
        return Verdict(length(height, query.unit), _SURE, f"The ceiling is {length(height, query.unit)} high.")
    window = np.ones((round(_SPUR / plan.step),) * 2)
    known = ndimage.binary_fill_holes(ndimage.binary_closing(plan.cells != Cell.UNSEEN, np.ones((3, 3))))
    pieces, count = ndimage.label(ndimage.binary_opening(known, window))
    if not count:
        raise Unmeasurable("no_map", "I have seen too little of the floor.")
    inside = pieces == np.bincount(pieces.ravel())[1:].argmax() + 1
    edge = inside & ~ndimage.binary_erosion(inside)
    enclosed = ndimage.binary_dilation(plan.cells >= Cell.OBSTACLE, iterations=3)[edge].mean() > _ENCLOSED
    # A wall's cells reach about one cell into the room.
    points = plan.centres[ndimage.binary_dilation(inside & (plan.cells != Cell.WALL))]
    sides = np.sort(FittedBox.around(np.insert(points, 2, 0, axis=1), strays=0.001).sides[:2] + plan.step)[::-1]
    long, short = (length(float(side), query.unit) for side in sides)
    unit, unit_name = ("ft", "feet") if query.unit in ("ft", "in") else ("m", "metres")
    surface = f"{len(points) * (plan.step / METRES_IN[unit]) ** 2:.0f} square {unit_name}"
    answer = {"length": long, "longest": long, "width": short, "depth": short}.get(query.extent, surface)
    if enclosed:
        return Verdict(answer, _SURE, f"The room is about {surface}, and {long} by {short} at most.", settled=True)
    said = f"I have seen only part of the room: about {surface}, within {long} by {short}."
    return Verdict(f"at least {answer}", _SURE, said, settled=True)


def fit(view: Viewpoint, query: Query) -> Verdict:
    room, (thing, *places) = view.room, query.things
    sides, own, what = _sides_of(view, thing, query.sides)
    what += f" ({' by '.join(length(float(side), query.unit) for side in sides)})"
    anchors = [view.likeliest(place) for place in places if place.names != ("wall",)]
    error = _SCAN_ERROR if room.scanned else _ERROR
    if not (own or query.through) and sides[2] > _LOWEST_CEILING and sides[2] > (ceiling := _ceiling(room)):
        spare, where = ceiling - sides[2], f"under the ceiling, at {length(ceiling, query.unit)}"
    elif len(anchors) == 2:
        gap = room.gap_between(*anchors)
        spare, where = gap - sides[1], f"the gap of {length(gap, query.unit)}"
        if spare > 0 and gap < sides[0]:
            spare = min(spare, _spare_floor(view, sides, own, anchors, by_wall=False)[0])
            where += ", but only end on" * bool(spare > 0)
    elif anchors and query.through:
        # Every door that may be meant has its say. The thing may be turned any way.
        doors, meant = view.meant(places[0])
        openings = np.sort([[room.objects[n].sides[:2].max(), room.objects[n].sides[2]] for n in doors], axis=1)
        spares = (openings - np.sort(sides)[:2]).min(axis=1) - _HANDS
        yes = float(np.clip(view.mean(meant) @ sigmoid(spares / error), 0.01, 0.99))
        spare, width = error * np.log(yes / (1 - yes)), float(openings[doors.index(anchors[0]), 0])
        where = f"the {name_of(room, anchors[0])}, which is {length(width, query.unit)} wide"
    else:
        spare, where = _spare_floor(view, sides, own, anchors, by_wall=len(places) > len(anchors))
    chance, verb = float(sigmoid(spare / error)), "go through" if query.through else "fit in" if anchors[1:] else "fit"
    if chance > 0.5 and own and room.objects[own[0]].partial:
        raise seen_in_part(room, own[0])
    said = f"Yes, {what} would {verb} {where}" if chance > 0.5 else f"No, {what} would not {verb} {where}"
    return Verdict(
        "yes" if chance > 0.5 else "no", max(chance, 1 - chance), sentence(said), [*own, *anchors], pose_for(view)
    )


def _ceiling(room: ObjectMap) -> float:
    ceilings = room.named("ceiling")
    if (height := float(room.centres[ceilings, 2].max() - room.floor) if ceilings else room.plan.height) is None:
        raise Unmeasurable("not_found", "I have not seen the ceiling.")
    return height


def _sides_of(view: Viewpoint, thing: Thing, stated: tuple[float | None, ...]) -> tuple[Floats, list[int], str]:
    """Length, depth and height; the object, if it is on the map; and what to call it."""
    if thing.definite and not stated:
        number = view.likeliest(thing)
        *across, height = view.room.objects[number].sides
        return np.array([max(across), min(across), height]), [number], f"the {name_of(view.room, number, thing)}"
    *usual, rise = Priors(thing.names[:1]).usual(50)[0]
    sides = np.array([given or side for given, side in zip(stated or [None] * 3, usual, strict=True)])
    # Scans show only the front of what is built in, such as a dishwasher.
    front_only = usual[1] < _FRONT and rise < _FRONT and not (stated and stated[1])
    if np.isnan(sides[:2]).any() or front_only:
        raise Unmeasurable("not_found", f"I do not know how large that {thing.words} is. Give its length and depth.")
    return (
        np.array([max(sides[:2]), min(sides[:2]), np.nan_to_num(sides[2], nan=1)]),
        [],
        f"{'that' if stated else 'a usual'} {thing.words}",
    )


def _spare_floor(
    view: Viewpoint, sides: Floats, own: list[int], anchors: list[int], by_wall: bool
) -> tuple[float, str]:
    """Positive if there is free floor for it."""
    from scipy import ndimage

    from spatioroute.mapping.floor.paths import room_for

    room, plan = view.room, floor_of(view.room)
    free, wanted, where = plan.cells == Cell.FREE, np.ones(plan.cells.shape, bool), "on the free floor"
    for number in own:
        free |= plan.covered(room.objects[number].outline) & (plan.cells == Cell.OBSTACLE)
    if anchors:
        wanted, where = (
            plan.covered(room.objects[anchors[0]].outline, _BY),
            f"{where} by the {name_of(room, anchors[0])}",
        )
    elif by_wall:
        wanted, where = (
            ndimage.binary_dilation(plan.cells == Cell.WALL, iterations=round(_BY / plan.step)),
            f"{where} by a wall",
        )
    if (room_for(plan, free, *sides[:2]) & wanted).any():
        return 1, where
    unseen = ndimage.binary_dilation(free, iterations=round(sides[1] / plan.step) + 1, mask=plan.cells <= Cell.FREE)
    if (room_for(plan, free | unseen, *sides[:2]) & wanted).any():
        raise Unmeasurable("ambiguous", "It does not fit on the floor that I have seen, but I have not seen it all.")
    return -1, where
