"""Whether a thing will fit: on free floor, between two things, or through a door."""

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.mapping.floor.plan import Cell
from spatioroute.mapping.names import canonical
from spatioroute.mapping.priors import Priors
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.measuring.rooms import measure_ceiling, require_floor
from spatioroute.reasoning.queries import Call, Node, name_of, op_of
from spatioroute.reasoning.results import Fit

_ERROR, _SCAN_ERROR = 0.04, 0.15  # Metres by which a side may be wrong, on a supplied map and on a scanned one.
_HANDS = 0.08  # Metres of a door's box that are its frame, or that carrying a thing takes.
_LOWEST_CEILING = 2.2  # Metres.
_FRONT = 0.2  # Metres. Nothing so shallow stands on the floor by itself.
_BY = 0.3  # Metres within which a thing stands by another.


def measure_fit(grounder: Grounder, question: Call) -> Fit:
    object_map, (node, *places) = grounder.map, question.args
    place = places[0] if places and isinstance(places[0], Call) else None
    how, anchored = (place.op, place.things) if place else ("", [])
    by_wall = how == "near" and canonical(name_of(anchored[0])) == "wall"
    if how not in ("", "near", "between", "through"):
        raise Unmeasurable("not_understood", "not_understood")
    sides, own = _find_sides(grounder, node)
    anchors = [] if by_wall else [grounder.pick_likeliest(anchor) for anchor in anchored]
    if how == "between" and len(set(anchors)) < 2:  # "Between the lamps" needs exactly two of them.
        grounder.pick(anchored[0])
        if len(anchors := grounder.rivals.pop(anchored[0], [])) != 2:
            raise Unmeasurable("ambiguous", "unsettled")
    if how == "between" and "wall" in (object_map.names[index] for index in anchors):
        raise Unmeasurable("ambiguous", "unsettled")  # Which wall is meant is not known.
    error = _SCAN_ERROR if object_map.scanned else _ERROR
    limit, metres = "floor", 0.0
    if not own and how != "through" and sides[2] > _LOWEST_CEILING and sides[2] > measure_ceiling(object_map):
        limit, metres = "ceiling", measure_ceiling(object_map)
        yes = float(sigmoid((metres - sides[2]) / error))
    elif how == "between":
        limit, metres = "gap", object_map.gap_between(*anchors)
        yes = float(sigmoid((metres - sides[1]) / error))
        if sides[1] < metres < sides[0]:  # It could only stand end on.
            yes *= _has_floor_for(grounder, sides, own, anchors, by_wall=False)
    elif how == "through":  # Every door that may be meant has its say. The thing may be turned any way.
        doors = grounder.pick(anchored[0])
        openings = np.sort(
            [[own.sides[:2].max(), own.sides[2]] for own in (object_map.objects[i] for i in doors.indices)]
        )
        spares = (openings - np.sort(sides)[:2]).min(axis=1) - _HANDS
        limit, metres = "opening", float(openings[doors.indices.index(anchors[0]), 0])
        yes = float(grounder.viewpoint.mean(doors.scores) @ sigmoid(spares / error))
    else:
        yes = float(_has_floor_for(grounder, sides, own, anchors, by_wall))
    if yes > 0.5 and own and object_map.objects[own[0]].partial:
        raise Unmeasurable("ambiguous", "seen_in_part", thing=node)
    return Fit(
        question=question,
        holds=yes > 0.5,
        agreement=max(yes, 1 - yes),
        objects=(*own, *anchors),
        sides=tuple(sides.tolist()),
        limit=limit,  # type: ignore[arg-type]
        metres=metres,
    )


def _find_sides(grounder: Grounder, node: Node) -> tuple[Floats, list[int]]:
    """Return a thing's length, depth and height, and its index if it is on the map."""
    if not (isinstance(node, Call) and node.op == "item"):
        index = grounder.pick_likeliest(node)
        *across, height = grounder.map.objects[index].sides
        return np.array([max(across), min(across), height]), [index]
    stated = {
        op_of(side): grounder.measure_length(side.args[0]).mean() for side in node.args[1:] if isinstance(side, Call)
    }
    if "wide" in stated and "long" not in stated:  # The width of a sofa or a wardrobe is its longer side.
        stated["long"] = stated.pop("wide")
    *usual, rise = Priors([canonical(node.texts[0])]).usual(50)[0]
    sides = np.array([stated.get(side, own) for side, own in zip(("long", "wide", "tall"), usual, strict=True)])
    front_only = usual[1] < _FRONT and rise < _FRONT and "wide" not in stated  # Scans show only a dishwasher's front.
    if np.isnan(sides[:2]).any() or front_only:
        raise Unmeasurable("not_found", "no_size", words=node.texts[0])
    return np.array([max(sides[:2]), min(sides[:2]), np.nan_to_num(sides[2], nan=1)]), []


def _has_floor_for(grounder: Grounder, sides: Floats, own: list[int], anchors: list[int], by_wall: bool) -> bool:
    from scipy import ndimage  # Other questions do not wait for SciPy to load.

    from spatioroute.mapping.floor.paths import room_for

    objects, plan = grounder.map.objects, require_floor(grounder.map)
    free, wanted = plan.cells == Cell.FREE, np.ones(plan.cells.shape, bool)
    for index in own:
        free |= plan.covered(objects[index].outline) & (plan.cells == Cell.OBSTACLE)
    if anchors:
        wanted = plan.covered(objects[anchors[0]].outline, _BY)
    elif by_wall:
        wanted = ndimage.binary_dilation(plan.cells == Cell.WALL, iterations=round(_BY / plan.step))
    if (room_for(plan, free, *sides[:2]) & wanted).any():
        return True
    unseen = ndimage.binary_dilation(free, iterations=round(sides[1] / plan.step) + 1, mask=plan.cells <= Cell.FREE)
    if (room_for(plan, free | unseen, *sides[:2]) & wanted).any():
        raise Unmeasurable("ambiguous", "floor_partly_seen")
    return False
