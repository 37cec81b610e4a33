"""How well boxes stand in a relation to others. Each function returns (anchors, things) scores from 0 to 1."""

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Boxes
from spatioroute.mapping.supports import SLACK, score_on, score_over
from spatioroute.reasoning.samples import unit_vectors


def score_inside(anchors: Boxes, things: Boxes) -> Floats:
    within = sigmoid((anchors.tops[:, None] + 0.1 - things.tops) / SLACK)
    above_foot = sigmoid((things.bottoms - anchors.bottoms[:, None] + 0.15) / SLACK)
    return np.asarray(np.maximum(score_over(anchors, things) * within * above_foot, 0.6 * score_on(anchors, things)))


def score_holding(anchors: Boxes, things: Boxes) -> Floats:
    return np.asarray(np.maximum(score_on(things, anchors), 0.7 * score_inside(things, anchors)).T)


def score_above(anchors: Boxes, things: Boxes) -> Floats:
    beyond = np.minimum(things.gaps_from(anchors.centres[:, :2]), anchors.gaps_from(things.centres[:, :2]).T)
    higher = sigmoid((things.bottoms - anchors.tops[:, None] + 0.25) / 0.08)
    return np.asarray(sigmoid((0.25 - beyond) / 0.07) * higher * (things.bottoms > anchors.bottoms[:, None] + 0.1))


def score_under(anchors: Boxes, things: Boxes) -> Floats:
    """It is below its anchor, or stands within the anchor's box, as a bin does under a desk."""
    lower = sigmoid((anchors.tops[:, None] - things.tops) / SLACK)
    grounded = sigmoid((anchors.bottoms[:, None] + 0.15 - things.bottoms) / SLACK)
    within = score_over(anchors, things) * lower * grounded * (1 - score_on(anchors, things))
    return np.asarray(np.maximum(score_above(things, anchors).T, within))


def score_between(first: Boxes, second: Boxes, things: Boxes) -> Floats:
    """Return (first, second, things) scores."""
    start, places = first.centres[:, None, None, :2], things.centres[:, :2]
    span = second.centres[:, None, :2] - start
    length = np.linalg.norm(span, axis=-1) + 1e-6
    along = ((places - start) * span).sum(axis=-1) / length**2
    aside = np.linalg.norm(places - start - along[..., None] * span, axis=-1)
    inside = sigmoid((0.42 - np.abs(along - 0.5)) / 0.04) * sigmoid((0.3 + 0.15 * length - aside) / 0.15)
    return np.asarray(inside * (length > 0.1))


def score_opposite(anchors: Boxes, things: Boxes, angles: Floats, fronts: Floats) -> Floats:
    """It stands apart from its anchor, straight out from a side. `angles` and `fronts` are from `find_fronts`."""
    outward, offsets = unit_vectors(angles), things.centres[:, :2] - anchors.centres[:, None, :2]
    ahead = outward @ offsets.transpose(0, 2, 1)
    aside = np.abs(unit_vectors(angles + 90) @ offsets.transpose(0, 2, 1))
    leeway = np.tile(anchors.sizes[:, 1::-1] / 2, 2)[..., None] + 0.2 + 0.15 * ahead
    in_line = (
        sigmoid((leeway - aside) / 0.25) * (ahead > 0) * (fronts / fronts.max(axis=1, keepdims=True))[..., None] ** 0.5
    )
    return np.asarray(in_line.max(axis=1) * sigmoid((anchors.floor_gaps(things) - 0.4) / 0.15))


def score_same_wall(anchors: Boxes, things: Boxes, walls: Boxes) -> Floats:
    """Both reach the same wall, and their middles are near it."""
    first, second = (
        sigmoid((0.35 - walls.floor_gaps(boxes)) / 0.12) * np.exp(-walls.gaps_from(boxes.centres[:, :2]).T)
        for boxes in (anchors, things)
    )
    first, second = (own / (own.max(axis=0) + 0.02) for own in (first, second))
    return np.asarray((first[:, :, None] * second[:, None]).max(axis=0))
