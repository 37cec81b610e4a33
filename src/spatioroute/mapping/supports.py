"""What each object rests on, or hangs from."""

from typing import Literal

import numpy as np
import shapely

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Boxes

Support = int | Literal["floor", "wall", "ceiling"] | None  # An object's index, a surface, or not known.

SLACK = 0.05  # Metres by which boxes are wrong.
_ON_FLOOR, _HIDDEN_BASE, _OVERHEAD = 0.2, 0.7, 1.8  # Metres.


def score_over(anchors: Boxes, things: Boxes) -> Floats:
    """Return (anchors, things) scores from 0 to 1 for whether a thing's footprint lies within its anchor's."""
    things = things.padded(0.01)
    return sigmoid((anchors.padded(SLACK).shared_areas(things) / shapely.area(things.footprints) - 0.45) / 0.08)


def score_on(anchors: Boxes, things: Boxes) -> Floats:
    """Return (anchors, things) scores. A thing may lie well below its anchor's top, as a pillow does on a sofa."""
    foot, top = anchors.bottoms[:, None], anchors.tops[:, None]
    raised = sigmoid((things.bottoms - foot - np.minimum(0.2, 0.5 * (top - foot)) + 0.02) / 0.04)
    return np.asarray(score_over(anchors, things) * raised * sigmoid((top + 0.18 - things.bottoms) / SLACK))


def find_support(boxes: Boxes, index: int, others: list[int], floor: float, at_wall: bool) -> Support:
    """Return what holds up one of the boxes. `at_wall` says whether it touches a wall."""
    thing, anchors = boxes[[index]], boxes[others]
    larger = anchors.sizes[:, :2].prod(axis=1) > 0.5 * thing.sizes[0, :2].prod()
    # Of a table and the tray on it, it is the one whose top is nearest to the thing's bottom.
    scores = score_on(anchors, thing)[:, 0] * larger
    if (rise := thing.bottoms[0] - floor) > SLACK and (scores > 0.5).any():
        return others[int(np.where(scores > 0.5, np.abs(anchors.tops - thing.bottoms[0]), np.inf).argmin())]
    if rise < _ON_FLOOR:
        return "floor"
    if rise < min(_HIDDEN_BASE, thing.sizes[0, 2]):  # A tall thing this low may stand on a base that was not seen.
        return None
    return "wall" if at_wall else "ceiling" if rise > _OVERHEAD else None
