"""A floor plan from a supplied map's floors, walls and doors."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from spatioroute.geometry import Floats
from spatioroute.mapping.floor.plan import BOXED_HEAD, STEP_OVER, Cell, FloorPlan, Mask
from spatioroute.mapping.names import STRUCTURE, kinds

_THIN_WALL = 0.5  # Metres.
_DOOR_DEPTH = 0.2  # Metres to either side of a door's box, through which its wall is cut.


def boxed_plan(
    names: Sequence[str], outlines: Floats, rises: Floats, polygons: Sequence[Sequence[tuple[float, float]]]
) -> FloorPlan:
    """`outlines` are (objects, 4, 2), and `rises` (objects, 2): each one's foot and top above the floor."""
    plan = FloorPlan.around(outlines.reshape(-1, 2) if len(names) else np.zeros((1, 2)))
    sides = np.linalg.norm(outlines[:, [1, 3]] - outlines[:, :1], axis=2)
    walls = [number for number, name in enumerate(names) if name == "wall"]
    doors = [number for number, name in enumerate(names) if is_doorway(name)]
    for number in (number for number, name in enumerate(names) if name == "floor"):
        plan.cells[_inside(plan, polygons[number]) if polygons[number] else plan.covered(outlines[number])] = Cell.FREE
    for number, (name, (foot, top)) in enumerate(zip(names, rises, strict=True)):
        # The box of a wall that runs at an angle, or round a corner, does not say where in it the wall is.
        if (name == "wall" or name not in STRUCTURE) and number not in doors and foot < BOXED_HEAD and top > STEP_OVER:
            plan.cells[plan.covered(outlines[number])] = Cell.OBSTACLE
    for number in walls:
        if sides[number].min() < _THIN_WALL < sides[number].max():
            plan.cells[plan.covered(outlines[number])] = Cell.WALL
    for number in doors:
        opening = _deepened(outlines[number], sides[number])
        plan.cells[plan.covered(opening, -plan.step) & (plan.cells == Cell.WALL)] = Cell.FREE
    return plan


def is_doorway(name: str) -> bool:
    return name in ("door", "doorframe") or "door" in kinds(name)


def _inside(plan: FloorPlan, polygon: Sequence[tuple[float, float]]) -> Mask:
    canvas = Image.new("1", plan.cells.shape)
    ImageDraw.Draw(canvas).polygon(np.transpose(plan.index(np.array(polygon))).ravel().tolist(), fill=1)
    return np.asarray(canvas).T


def _deepened(outline: Floats, sides: Floats) -> Floats:
    long = outline[1 if sides[0] > sides[1] else 3] - outline[0]
    across = np.array([-long[1], long[0]]) / (sides.max() + 1e-9) * (sides.min() / 2 + _DOOR_DEPTH)
    return np.asarray(outline.mean(axis=0) + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ [long / 2, across])
