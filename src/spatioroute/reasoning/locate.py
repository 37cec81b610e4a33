"""Where the asker stands, as a set of equally likely poses. An answer counts only if most of them agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning.query import Clue
from spatioroute.scenes.cameras import Floats

COUNT = 128
_STEP = 0.2  # Metres between candidate positions.
_MOST_POSITIONS = 1200
_HEADINGS = np.arange(0, 360, 10, dtype=np.float32)
_BINS = np.arange(0, 360, 5, dtype=np.float32)
_NOISE = np.random.default_rng(0).standard_normal((COUNT // 2, 3))
_JITTER = np.concatenate([_NOISE, -_NOISE])


@dataclass(frozen=True)
class Poses:
    positions: Floats  # (COUNT, 2)
    headings: Floats  # (COUNT,), in degrees anticlockwise from +x.
    oriented: bool = True  # False if nothing said which way the asker faces.

    @classmethod
    def around(cls, x: float, y: float, heading: float, degrees: float = 7) -> Self:
        """A known pose, shaken a little so that a close call shows as disagreement."""
        return cls(_JITTER[:, :2] * degrees / 200 + (x, y), heading + _JITTER[:, 2] * degrees)

    def pose(self, number: int) -> tuple[float, float, float]:
        x, y = self.positions[number].tolist()
        return round(x, 2), round(y, 2), round(float(wrap(self.headings[number])), 1)

    def bearings(self, room: ObjectMap, chosen: Sequence[int]) -> Floats:
        """(poses, objects): degrees anticlockwise from straight ahead, within ±180."""
        return wrap(_directions(room.offsets(self.positions, chosen)) - self.headings[:, None])

    def typical(self, among: Sequence[bool]) -> int:
        """The pose nearest the middle of some of them."""
        turn = np.radians(self.headings)
        features = np.column_stack([self.positions, 2 * np.cos(turn), 2 * np.sin(turn)])
        gaps = np.linalg.norm(features - np.median(features[np.asarray(among)], axis=0), axis=1)
        return int(np.where(among, gaps, np.inf).argmin())


def wrap(degrees: Floats) -> Floats:
    return np.asarray((degrees + 180) % 360 - 180)


def from_centre(room: ObjectMap, clues: Sequence[Clue]) -> Poses | None:
    """For "if I stand by A and face B": from A's centre toward B's, which is what such a question means."""
    by = [room.named(clue.name) for clue in clues if clue.nearness != "any" and clue.angle is None]
    facing = [room.named(clue.name) for clue in clues if clue.nearness == "any" and clue.angle == 0]
    if (
        len(clues) != 2
        or [len(found) for found in by] != [1]
        or [len(found) for found in facing] != [1]
        or by == facing
    ):
        return None
    x, y = position = room.centres[by[0][0], :2]
    return Poses.around(x, y, float(_directions(room.centres[facing[0][0], :2] - position)), degrees=1)


@lru_cache(maxsize=64)
def locate(room: ObjectMap, clues: tuple[Clue, ...]) -> Poses:
    """Scores every position and heading against all the clues, so that they also choose among instances."""
    positions, prior = _floor(room)
    belief = np.repeat(prior[:, None], len(_HEADINGS), axis=1)
    faces_something = any(clue.angle == 0 for clue in clues)
    placed = {tuple(room.maybe_named(clue.name)) for clue in clues if clue.angle is not None}
    for clue in clues:
        chosen = room.maybe_named(clue.name)
        if clue.nearness == "by" and faces_something and tuple(chosen) not in placed:
            clue = Clue(clue.name, "by", 180, 75)  # People seldom look across what they say they stand by.
        belief *= _fit(room, clue, tuple(chosen))
        belief /= belief.sum()
    draws = np.searchsorted(belief.ravel().cumsum(dtype=float), (np.arange(COUNT) + 0.5) / COUNT)
    cells, turns = np.divmod(np.minimum(draws, belief.size - 1), len(_HEADINGS))
    return Poses(positions[cells], _HEADINGS[turns], oriented=bool(placed))


@lru_cache(maxsize=8)
def _floor(room: ObjectMap) -> tuple[Floats, Floats]:
    """Places to stand, and how likely each is before any clue."""
    low, high = room.low[:, :2].min(axis=0), room.high[:, :2].max(axis=0)
    step = max(_STEP, float(np.prod(high - low + 1.6) / _MOST_POSITIONS) ** 0.5)
    axes = (np.arange(start - 0.8, stop + 0.8, step) for start, stop in zip(low, high, strict=True))
    positions = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    # The map has no walls, but objects line them.
    beyond = np.maximum(low + 0.2 - positions, positions - high + 0.2).clip(0).max(axis=1)
    return positions, np.exp(-((beyond / 0.45) ** 2)).astype(np.float32) + 1e-6


@lru_cache(maxsize=128)
def _fit(room: ObjectMap, clue: Clue, chosen: tuple[int, ...]) -> Floats:
    """(positions, headings): how well the clue holds for any of the objects that it may mean."""
    positions = _floor(room)[0]
    gaps = room.gaps(positions, list(chosen))
    if clue.nearness == "on":
        weights = np.exp(-((gaps / 0.15) ** 2))
    elif clue.nearness == "by":
        weights = np.exp(-(((gaps - 0.35) / 0.35) ** 2)) * np.where(gaps > 0, 1, 0.3)
    else:  # People mention what is near, though less so what they face.
        weights = np.exp(-gaps / (6 if clue.angle == 0 else 1.5)) * np.where(gaps > 0, 1, 0.2)
    if clue.angle is None:
        return np.asarray(weights.sum(axis=1, keepdims=True) + 1e-5)
    bins = np.rint(_directions(room.offsets(positions, list(chosen))) / 5).astype(int) % len(_BINS)
    slots = bins + np.arange(len(positions))[:, None] * len(_BINS)
    lying = np.bincount(slots.ravel(), weights.ravel(), len(positions) * len(_BINS)).reshape(len(positions), -1)
    error = wrap(_BINS[:, None] - _HEADINGS - clue.angle)
    return np.asarray(lying.astype(np.float32) @ np.exp(-0.5 * (error / clue.spread) ** 2).clip(clue.doubt) + 1e-6)


def _directions(offsets: Floats) -> Floats:
    return np.asarray(np.degrees(np.arctan2(offsets[..., 1], offsets[..., 0])))
