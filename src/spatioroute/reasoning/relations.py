"""How far one box stands in a relation to another. Arrays are (anchors, things), from 0 to 1."""

from collections.abc import Callable, Sequence

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning.query import Link
from spatioroute.reasoning.settings import SETTINGS

SURFACES = {"wall", "floor", "ceiling", "corner"}
_SLACK = 0.05  # Metres by which boxes are wrong.


def related(room: ObjectMap, link: Link, anchors: Sequence[int], things: Sequence[int]) -> Floats:
    gaps = room.gaps_between(anchors, things)
    other = np.not_equal.outer(anchors, things)
    if link in ("nearest", "farthest"):
        ranks = np.where(other, gaps if link == "nearest" else -gaps, np.inf)
        return np.asarray(np.exp((np.minimum(ranks.min(axis=1, keepdims=True), 1e6) - ranks) / _SLACK))
    if link == "beside":
        stacked = np.maximum(_on(room, anchors, things), _on(room, things, anchors).T)
        # A chair between two tables belongs to the nearer.
        own = np.exp((np.where(other, gaps, 1e3).min(axis=0) - gaps).clip(max=0) / 0.3)
        return np.asarray(sigmoid((SETTINGS.beside - gaps) / 0.12) * (1 - 0.9 * stacked) * own * other)
    ways: dict[str, Callable[[], Floats]] = {
        "on": lambda: _on(room, anchors, things),
        "holding": lambda: _on(room, things, anchors).T,
        "in": lambda: _over(room, anchors, things) * _below_top(room, anchors, things, 0.1),
        "above": lambda: _above(room, anchors, things),
        "under": lambda: np.maximum(_above(room, things, anchors).T, _tucked(room, anchors, things)),
    }
    return np.asarray(ways[link]() * other)


def between(room: ObjectMap, first: Sequence[int], second: Sequence[int], things: Sequence[int]) -> Floats:
    """(first, second, things)."""
    start, place = room.centres[first, None, None, :2], room.centres[things, :2]
    span = room.centres[second, None, :2] - start
    length = np.linalg.norm(span, axis=-1) + 1e-6
    along = ((place - start) * span).sum(axis=-1) / length**2
    aside = np.linalg.norm(place - start - along[..., None] * span, axis=-1)
    inside = sigmoid((0.42 - np.abs(along - 0.5)) / 0.04) * sigmoid((0.3 + 0.15 * length - aside) / 0.15)
    return np.asarray(inside * (length > 0.1))


def against(room: ObjectMap, surface: str, things: Sequence[int], hanging: bool = True) -> Floats:
    """(things,): on the wall, floor or ceiling, or in a corner. These hold whether or not the map has such boxes."""
    low, high = room.low[things], room.high[things]
    rise = low[:, 2] - room.floor
    inset = np.minimum(low[:, :2] - room.low[:, :2].min(axis=0), room.high[:, :2].max(axis=0) - high[:, :2])
    if surface == "floor":
        return sigmoid((0.2 - rise) / _SLACK)
    if surface == "ceiling":
        return sigmoid((rise - 1.9) / 0.1)
    if surface == "corner":
        return sigmoid((0.7 - inset.max(axis=1)) / 0.2)
    walls = room.named("wall")
    to_wall = np.minimum(inset.min(axis=1), room.gaps_between(walls, things).min(axis=0, initial=np.inf))
    by_wall = sigmoid(((0.2 if walls else 0.6) - to_wall) / 0.08)
    if not hanging:
        return by_wall
    supported = related(room, "on", room.things, things).max(axis=0, initial=0)
    return np.asarray(by_wall * sigmoid((rise - 0.45) / 0.12) * (1 - 0.8 * supported))


def _over(room: ObjectMap, anchors: Sequence[int], things: Sequence[int]) -> Floats:
    """Whether a thing's footprint lies within an anchor's."""
    low, high = room.low[things, :2] - 0.01, room.high[things, :2] + 0.01
    shared = np.minimum(room.high[anchors, None, :2] + _SLACK, high) - np.maximum(
        room.low[anchors, None, :2] - _SLACK, low
    )
    return sigmoid(((np.maximum(shared, 0) / (high - low)).prod(axis=2) - 0.45) / 0.08)


def _on(room: ObjectMap, anchors: Sequence[int], things: Sequence[int]) -> Floats:
    """It may lie well below the anchor's top, as a pillow does on a sofa, or a book on a shelf."""
    bottom, foot, top = room.low[things, 2], room.low[anchors, None, 2], room.high[anchors, None, 2]
    raised = sigmoid((bottom - foot - np.minimum(0.2, 0.5 * (top - foot)) + 0.02) / 0.04)
    return np.asarray(_over(room, anchors, things) * raised * sigmoid((top + 0.18 - bottom) / _SLACK))


def _above(room: ObjectMap, anchors: Sequence[int], things: Sequence[int]) -> Floats:
    apart = np.abs(room.centres[things, :2] - room.centres[anchors, None, :2])
    sizes = (room.high - room.low)[:, :2]
    beyond = (apart - np.maximum(sizes[things], sizes[anchors, None]) / 2).max(axis=2)
    higher = sigmoid((room.low[things, 2] - room.high[anchors, None, 2] + 0.25) / 0.08)
    return np.asarray(
        sigmoid((0.2 - beyond) / 0.07) * higher * (room.low[things, 2] > room.low[anchors, None, 2] + 0.1)
    )


def _tucked(room: ObjectMap, anchors: Sequence[int], things: Sequence[int]) -> Floats:
    """Within the anchor's box and on the floor, as a bin is under a desk."""
    grounded = against(room, "floor", things)
    return np.asarray(_over(room, anchors, things) * _below_top(room, anchors, things, 0) * grounded)


def _below_top(room: ObjectMap, anchors: Sequence[int], things: Sequence[int], by: float) -> Floats:
    return sigmoid((room.high[anchors, None, 2] + by - room.high[things, 2]) / _SLACK)
