"""The size of the room, from its floor plan."""

import numpy as np
import shapely

from spatioroute.geometry import Floats
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping.floor.plan import Cell, FloorPlan
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.queries import Call
from spatioroute.reasoning.results import Quantity
from spatioroute.reasoning.samples import COUNT

_ENCLOSED = 0.6  # The share of a plan's edge that must be walls or furniture, for all of the room to count as seen.
_SPUR = 0.4  # Metres. What is narrower was glimpsed through a door or a window, and is not the room.


def require_floor(object_map: ObjectMap) -> FloorPlan:
    if not object_map.plan.has_floor:
        raise Unmeasurable("no_map", "floor_unseen" if object_map.scanned else "no_floor")
    return object_map.plan


def measure_ceiling(object_map: ObjectMap) -> float:
    """Return the metres from the floor to the underside of the ceiling."""
    ceilings = object_map.named("ceiling")
    height = object_map.boxes[ceilings].bottoms.max() - object_map.floor if ceilings else object_map.plan.height
    if height is None:
        raise Unmeasurable("not_found", "unseen", name="ceiling")
    return float(height)


def measure_room(object_map: ObjectMap, question: Call) -> Quantity:
    """Return the floor's area, length or width."""
    if question.op in ("height", "elevation"):
        raise Unmeasurable("not_understood", "no_object")
    floors = [object_map.objects[index] for index in object_map.named("floor")]
    if len(floors) == 1 and not object_map.scanned:  # Its own outline is more exact than the plan's cells.
        outline, enclosed = shapely.Polygon(floors[0].polygon or floors[0].outline), True
        area, sides = outline.area, floors[0].sides[:2]
    else:
        area, sides, enclosed = _measure_plan(require_floor(object_map))
    long, short = float(sides.max()), float(sides.min())
    value = {"length": long, "longest_side": long, "width": short, "depth": short}.get(question.op, area)
    return Quantity(
        question=question,
        value=value,
        samples=np.full(COUNT, value),
        dimension="area" if question.op in ("size", "area") else "length",
        sides=(long, short),
        at_least=not enclosed,
        settled=True,
    )


def _measure_plan(plan: FloorPlan) -> tuple[float, Floats, bool]:
    """Return the area and the two sides of the largest piece of a plan, and whether walls enclose it."""
    from scipy import ndimage  # Other questions do not wait for SciPy to load.

    known = ndimage.binary_fill_holes(ndimage.binary_closing(plan.cells != Cell.UNSEEN, np.ones((3, 3))))
    pieces, count = ndimage.label(ndimage.binary_opening(known, np.ones((round(_SPUR / plan.step),) * 2)))
    if not count:
        raise Unmeasurable("no_map", "floor_unseen")
    inside = pieces == np.bincount(pieces.ravel())[1:].argmax() + 1
    edge = inside & ~ndimage.binary_erosion(inside)
    enclosed = ndimage.binary_dilation(plan.cells >= Cell.OBSTACLE, iterations=3)[edge].mean() > _ENCLOSED
    points = plan.centres[ndimage.binary_dilation(inside & (plan.cells != Cell.WALL))]  # Walls reach a cell inward.
    sides = FittedBox.around(np.insert(points, 2, 0, axis=1), strays=0.001).sides[:2] + plan.step
    return len(points) * plan.step**2, sides, bool(enclosed)
