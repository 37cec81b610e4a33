"""Scores where an asker may stand, from the clues in a situation's words. training/placing.py fits the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spatioroute.fitted import load_weights, softmax
from spatioroute.geometry import Floats
from spatioroute.mapping.names import kinds, match
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.grounding.names import match_name
from spatioroute.reasoning.placing.layout import BY_HEADING, GAPS, HEADINGS, Layout
from spatioroute.reasoning.samples import JITTER, QUANTILES, Poses
from spatioroute.reasoning.space import space_of

WEIGHTS = Path(__file__).with_name("placing.safetensors")
MARGIN = 0.5  # Metres beyond the outermost objects where one may stand.
_LITERAL = 1.5  # Log odds for each metre, or each right angle, by which a pose goes against what is stated outright.
_AT = 0.6  # Metres within which one is at a thing.
_TEMPERATURE = 1.25  # The model is a little too sure of rooms that it has not seen.
_STEP = 0.25  # Metres between the positions that are scored, unless there would be more than the next.
_MOST_POSITIONS = 900
_MOST_OBJECTS = 120  # The largest so many are scored.
_FOOTING = np.array([0.05, 1, 0.6, 0.01])  # How likely one is to be there, by `Cell`.


@dataclass(frozen=True, eq=False)
class Clue:
    """One thing that a situation names."""

    name: str
    features: Floats  # What the words around it imply of where it lies.
    angle: float | None = None  # Its bearing, where the words state one outright.
    near: bool = False  # The words state that the asker is at, on or by it.
    odds: Floats | None = None  # For each of the map's objects, how well it fits what else is said of the thing.


def sample_poses(
    object_map: ObjectMap, clues: Sequence[Clue], context: Floats, within: Callable[[Floats], Floats] | None = None
) -> Poses:
    """Return poses in proportion to their probability. `context` is what the whole situation implies.

    `within` scores (n, 2) places from 0 to 1 for whether they lie in the room that was stated.
    """
    (positions, scores), space = score_poses(object_map, clues, context), space_of(object_map)
    if within:
        scores = scores + np.log(within(positions @ space.axes + space.extent.centre[:2]) + 1e-6)[:, None]
    draws = np.searchsorted(softmax(scores.ravel().astype(float) / _TEMPERATURE).cumsum(), QUANTILES)
    cells, turns = np.divmod(np.minimum(draws, scores.size - 1), len(HEADINGS))
    positions = (positions[cells] + JITTER[:, :2] * _STEP / 3) @ space.axes + space.extent.centre[:2]
    return Poses(positions, space.yaw + HEADINGS[turns] + JITTER[:, 2] * 5, inferred=True)


def score_poses(object_map: ObjectMap, clues: Sequence[Clue], context: Floats) -> tuple[Floats, Floats]:
    """Return (positions, 2) from the room's middle and along its own axes, and their (positions, headings) log odds."""
    weights, grid = load_weights(WEIGHTS), _build_grid(object_map)
    scenery = np.maximum(weights.linear("scenery", grid.classes * (1 + context)), 0)
    terms = _weigh(weights.linear("scenery_terms", scenery) * grid.chances[:, None], grid, slice(None)).sum(axis=0)
    scores = terms @ BY_HEADING + _score_footing(object_map, grid.positions)[:, None]
    for clue in clues:
        levels = np.append(match_name(object_map, clue.name)[grid.kept], match(clue.name, grid.names[-1]))
        if len(chosen := np.flatnonzero(levels)):
            each = _weigh(weights.linear("clue_terms", clue.features)[None], grid, chosen) @ BY_HEADING
            each += _score_stated(clue, grid, chosen)
            odds = np.exp(weights["match"][levels[chosen]]) * grid.chances[chosen]
            odds *= 1 if clue.odds is None else np.append(clue.odds[grid.kept], 1)[chosen]
            idle = np.exp(weights.linear("idle", clue.features))  # The odds that the clue tells nothing.
            scores += np.log(np.tensordot(odds, np.exp(np.minimum(each, 30)), 1) + idle)
    return grid.positions, scores


def _score_footing(object_map: ObjectMap, positions: Floats) -> Floats:
    """Return log odds: one stands on free floor, or sits on furniture. The model itself knows supplied walls."""
    if not object_map.scanned or not object_map.plan.has_floor:
        return np.zeros(len(positions), np.float32)
    space = space_of(object_map)
    cells = object_map.plan.at(
        (positions[:, None] + JITTER[:16, :2] * _STEP / 3) @ space.axes + space.extent.centre[:2]
    )
    return np.asarray(np.log(_FOOTING[cells].mean(axis=1)), np.float32)


def _score_stated(clue: Clue, grid: "_Grid", chosen: Any) -> Floats:
    """Return (objects, positions, headings) log odds for what is stated outright, whatever its wording."""
    scores = np.zeros((len(chosen), len(grid.positions), 1), np.float32)
    if clue.near:
        scores += _LITERAL * (1 - grid.shares[chosen] @ np.maximum(GAPS - _AT, 0))[..., None]
    if clue.angle is None:
        return scores
    toward = grid.terms[chosen, :, :1] * np.exp(-1j * np.radians(HEADINGS + clue.angle))
    return np.asarray(scores + _LITERAL * toward.real)


def class_of(name: str, known: dict[str, int]) -> int:
    return next((known[wider] for wider in (name, *kinds(name)) if wider in known), 0)


@dataclass(frozen=True)
class _Grid:
    positions: Floats
    kept: NDArray[np.intp]  # The objects that are scored.
    names: list[str]
    classes: Floats
    chances: Floats
    shares: Floats
    terms: NDArray[np.complex64]


@lru_cache(maxsize=4)
def _build_grid(object_map: ObjectMap) -> _Grid:
    space = space_of(object_map)
    origin = np.array([*space.extent.centre[:2] @ space.axes.T, space.extent.centre[2]])
    # Rounding in the room's own frame makes ties fall the same way wherever the room lies.
    lows, highs = ((corners - origin + 1e-4).round(3) for corners in object_map.boxes.bounds(space.yaw))
    kept = np.sort(np.argsort(-(highs - lows).max(axis=1).round(2) * object_map.chances, kind="stable")[:_MOST_OBJECTS])
    layout, weights = Layout.of([object_map.names[n] for n in kept], lows[kept], highs[kept]), load_weights(WEIGHTS)
    low, high = layout.centres[-1] - layout.halves[-1] - MARGIN, layout.centres[-1] + layout.halves[-1] + MARGIN
    step = max(_STEP, float(np.prod(high - low) / _MOST_POSITIONS) ** 0.5)
    counts = np.ceil(((high - low) / step).round(1))
    axes = (middle + step * (np.arange(n) - (n - 1) / 2) for middle, n in zip(layout.centres[-1], counts, strict=True))
    positions = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    classes = weights["classes"][[class_of(name, weights.index) for name in layout.names]]
    chances = np.append(object_map.chances[kept], 1).astype(np.float32)
    return _Grid(positions, kept, layout.names, classes, chances, *layout.features(positions))


def _weigh(weights: Floats, grid: _Grid, chosen: Any) -> Floats:
    """Return (objects, positions, 2 x terms): each term, times its complex weight at that gap."""
    by_gap = grid.shares[chosen] @ weights.reshape(len(weights), len(GAPS), -1)
    return np.asarray((by_gap.view(np.complex64) * grid.terms[chosen]).view(np.float32))
