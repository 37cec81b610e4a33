"""Where the asker stands, as a sample of poses. training/placing.py fits the model."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spatioroute.fitted import load_weights, softmax
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.names import Match, kinds, match
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning.layout import BY_HEADING, GAPS, HEADINGS, Layout
from spatioroute.reasoning.query import Clue, Line, Stance

WEIGHTS = Path(__file__).with_suffix(".safetensors")
COUNT = 192  # Poses in a sample.
NEAR, ALIGNED = 1.0, 30  # Metres and degrees within which two poses count as the same.
MARGIN = 0.5  # Metres beyond the outermost objects where one may stand.
_SPAN = 3.0  # Metres. Nobody is at two things that lie further apart.
# Log odds for each metre, or each right angle, by which a pose goes against the words.
_LITERAL = 2
_AT = 0.6  # Metres within which one is at a thing.
_BODY = 0.3  # Metres: the median gap to what one has one's back to, in the training situations.
_TEMPERATURE = 1.25  # The model is a little too sure of rooms that it has not seen.
_STEP = 0.25  # Metres between the positions that are scored,
_MOST_POSITIONS = 900  # unless there would be more than this many.
_MOST_OBJECTS = 120  # The largest so many are scored.
_FOOTING = np.array([0.05, 1, 0.6, 0.01])  # How likely one is there, by `Cell`.
_NOISE = np.random.default_rng(0).standard_normal((COUNT // 2, 3))
_JITTER = np.concatenate([_NOISE, -_NOISE])


@dataclass(frozen=True, eq=False)
class Poses:
    positions: Floats  # (COUNT, 2)
    headings: Floats  # (COUNT,), in degrees anticlockwise from +x.
    oriented: bool = True  # False if nothing said which way the asker faces.
    stated: Pose | None = None  # The pose, if it was given and not inferred.
    doubt: float = 0  # The share of the situation's clues that the map lacks, or that cannot be followed.

    @classmethod
    def at(cls, pose: Pose, metres: float = 0.03, degrees: float = 4) -> Self:
        """A known pose, shaken a little so that a close call shows as disagreement."""
        return cls(_JITTER[:, :2] * metres + pose[:2], pose[2] + _JITTER[:, 2] * degrees, stated=pose)

    def turned(self, degrees: float) -> Self:
        stated = self.stated and (self.stated[0], self.stated[1], self.stated[2] + degrees)
        return replace(self, headings=self.headings + degrees, stated=stated) if degrees else self

    @cached_property
    def alike(self) -> Floats:
        """(poses, poses): near 1 where two count as the same, and near 0 where not."""
        x, y = self.positions.astype(np.float32).T
        apart = (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2
        turn = (self.headings[:, None] - self.headings).astype(np.float32)
        turn -= 360 * np.rint(turn / 360)
        return np.asarray(1 / (1 + (apart / NEAR**2) ** 3) / (1 + (turn * turn / ALIGNED**2) ** 3))

    def likeliest(self, weights: Floats | None = None) -> tuple[Pose, float]:
        """The pose that most of the others are like, and their share."""
        weights = np.full(COUNT, 1 / COUNT) if weights is None else weights / weights.sum()
        if self.stated:
            return self.stated, 1.0
        support = self.alike @ weights.astype(np.float32)
        among = self.alike[support.argmax()] * weights
        x, y = (among @ self.positions / among.sum()).tolist()
        heading = float(np.degrees(np.angle(among @ np.exp(1j * np.radians(self.headings)))))
        return (round(x, 2), round(y, 2), round(heading, 1)), float(support.max())


def wrap(degrees: Any) -> Floats:
    return np.asarray((degrees + 180) % 360 - 180)


@lru_cache(maxsize=64)
def place(room: ObjectMap, stance: Stance) -> Poses | None:
    """None if the map has nothing that the situation names, or if the situation contradicts itself."""
    found = [bool(room.matching(clue.name)) for clue in stance.clues]
    if not any(found) or _contradicts_itself(room, stance):
        return None
    poses = _along(room, stance.line) if stance.line else None
    if poses is None:
        positions, scores = score_poses(room, stance)
        draws = np.searchsorted(
            softmax(scores.ravel().astype(float) / _TEMPERATURE).cumsum(), (np.arange(COUNT) + 0.5) / COUNT
        )
        cells, turns = np.divmod(np.minimum(draws, scores.size - 1), len(HEADINGS))
        poses = Poses(positions[cells] + _JITTER[:, :2] * _STEP / 3, HEADINGS[turns] + _JITTER[:, 2] * 5)
    # A heading that rests on a thing that the map lacks is no heading.
    unfixed = any(c.angle is not None for c in stance.clues) and not any(
        c.angle is not None and known for c, known in zip(stance.clues, found, strict=True)
    )
    doubt = max(1 - float(np.mean(found)), float(stance.doubtful or unfixed or bool(stance.line and not all(found))))
    return replace(poses, oriented=stance.oriented, doubt=doubt).turned(stance.turn)


def score_poses(room: ObjectMap, stance: Stance) -> tuple[Floats, Floats]:
    """Positions, and (positions, headings) log odds: those of the room itself, and then of each clue."""
    weights, grid = load_weights(WEIGHTS), _grid(room)
    context = np.maximum(weights.linear("scenery", grid.classes * (1 + stance.context)), 0)
    scores = _weighted(weights.linear("scenery_terms", context) * grid.chances[:, None], grid, slice(None)).sum(axis=0)
    scores = scores @ BY_HEADING + _footing(room, grid.positions)[:, None]
    for clue in stance.clues:
        levels = np.append(np.array(room.levels(clue.name))[grid.kept], match(clue.name, grid.names[-1]))
        if len(chosen := np.flatnonzero(levels)):
            each = _weighted(weights.linear("clue_terms", clue.weights)[None], grid, chosen) @ BY_HEADING
            each += _to_the_letter(clue, grid, chosen)
            odds = np.exp(weights["match"][levels[chosen]]) * grid.chances[chosen]
            # The last term is the chance that the clue tells nothing.
            total = np.tensordot(odds, np.exp(np.minimum(each, 30)), 1) + np.exp(weights.linear("idle", clue.weights))
            scores += np.log(total)
    return grid.positions, scores


def _footing(room: ObjectMap, positions: Floats) -> Floats:
    """Log odds: one stands on free floor, or sits on furniture. The model knows a supplied map's walls itself."""
    if not room.scanned or not room.plan.has_floor:
        return np.zeros(len(positions), np.float32)
    cells = room.plan.at(positions[:, None] + _JITTER[:16, :2] * _STEP / 3)
    return np.asarray(np.log(_FOOTING[cells].mean(axis=1)), np.float32)


def _to_the_letter(clue: Clue, grid: "_Grid", chosen: Any) -> Floats:
    """(objects, positions, headings): what its words state outright, in case the model does not know their wording."""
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
def _grid(room: ObjectMap) -> _Grid:
    kept = np.sort(np.argsort(-(room.high - room.low).max(axis=1) * room.chances, kind="stable")[:_MOST_OBJECTS])
    layout, weights = Layout.of([room.names[n] for n in kept], room.low[kept], room.high[kept]), load_weights(WEIGHTS)
    low, high = layout.centres[-1] - layout.halves[-1] - MARGIN, layout.centres[-1] + layout.halves[-1] + MARGIN
    step = max(_STEP, float(np.prod(high - low) / _MOST_POSITIONS) ** 0.5)
    axes = (np.arange(start + step / 2, stop, step) for start, stop in zip(low, high, strict=True))
    positions = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    classes = weights["classes"][[class_of(name, weights.index) for name in layout.names]]
    chances = np.append(room.chances[kept], 1).astype(np.float32)
    return _Grid(positions, kept, layout.names, classes, chances, *layout.features(positions))


def _weighted(weights: Floats, grid: _Grid, chosen: Any) -> Floats:
    """(objects, positions, 2 x terms): each term, times its complex weight at that gap."""
    by_gap = grid.shares[chosen] @ weights.reshape(len(weights), len(GAPS), -1)
    return np.asarray((by_gap.view(np.complex64) * grid.terms[chosen]).view(np.float32))


def _along(room: ObjectMap, line: Line) -> Poses | None:
    """From the middle of the one toward the middle of the other, for each pair that may be meant."""
    starts, ends = (room.best_matching(name) for name in (line.by, line.facing))
    # From a desk's middle, the laptop on it gives no heading.
    apart = room.gaps(room.centres[ends, :2], starts) > 0
    if not (pairs := [(starts[start], ends[end]) for end, start in np.argwhere(apart)]):
        return None
    odds = np.array([(room.chances[a] * room.chances[b]) ** 2 / (1 + room.gap_between(a, b)) for a, b in pairs])
    picked = np.searchsorted(odds.cumsum() / odds.sum(), (np.arange(COUNT) + 0.5) / COUNT)
    first, second = np.array(pairs)[np.minimum(picked, len(pairs) - 1)].T
    toward = room.centres[second, :2] - room.centres[first, :2]
    sides = (room.high - room.low)[first, :2]
    positions = room.centres[first, :2] + _JITTER[:, :2] * sides / 8
    if line.backed:  # Just clear of it.
        positions += toward * ((sides / 2 + _BODY) / (np.abs(toward) + 1e-6)).min(axis=1, keepdims=True).clip(max=0.5)
    return Poses(positions, np.degrees(np.arctan2(toward[:, 1], toward[:, 0])) + _JITTER[:, 2] * 4)


def _contradicts_itself(room: ObjectMap, stance: Stance) -> bool:
    """As in "I am facing the TV, and the TV is behind me", or "I am on the bed and at the sink"."""
    near = [chosen for clue in stance.clues if clue.near and (chosen := room.matching(clue.name))]
    if any(room.gaps_between(*pair).min() > _SPAN for pair in combinations(near, 2)):
        return True
    stated = [clue for clue in stance.clues if clue.angle is not None and clue.definite]
    return any(
        a.name == b.name and abs(wrap(a.angle - b.angle)) >= 90 and len(room.matching(a.name, Match.WIDER)) == 1  # type: ignore[operator]
        for a, b in combinations(stated, 2)
    )
