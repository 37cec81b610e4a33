"""An answer is worked out for many samples at once. Each has its own pose, and its own reading of any doubt."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import yaw_axes
from spatioroute.geometry.poses import Pose

COUNT = 192
NEAR, ALIGNED = 1.0, 30  # Two poses count as the same within these metres and degrees.
QUANTILES = (np.arange(COUNT) + 0.5) / COUNT
_NOISE = np.random.default_rng(0).standard_normal((COUNT // 2, 3))
JITTER = np.concatenate([_NOISE, -_NOISE])


@dataclass(frozen=True, eq=False)
class Poses:
    """Where the viewer may be."""

    positions: Floats  # (COUNT, 2)
    headings: Floats  # (COUNT,), in degrees anticlockwise from +x.
    oriented: bool = True  # False if nothing said which way the viewer faces.
    stated: Pose | None = None  # The pose, if it was given and not worked out.
    inferred: bool = False  # The fitted model placed the viewer, so the question's own words may correct it.
    imagined: bool = False  # Only what is faced is known, so left and right compare objects with each other.
    probability: float = 1  # The share of the situation that could be used.

    @classmethod
    def at(cls, pose: Pose, metres: float = 0.03, degrees: float = 4) -> Self:
        """Return a known pose, shaken a little so that a close call shows as disagreement."""
        positions = JITTER[:, :2] @ yaw_axes(pose[2]) * metres + pose[:2]
        return cls(positions, pose[2] + JITTER[:, 2] * degrees, stated=pose)

    def moved(self, turn: Floats | float = 0, bearing: float = 0, metres: float = 0) -> Self:
        """Return the poses after a step of `metres` toward `bearing`, and then a turn. Angles are anticlockwise."""
        positions = self.positions + metres * unit_vectors(self.headings + bearing)
        stated = None
        if self.stated:
            x, y = (self.stated[:2] + metres * unit_vectors(self.stated[2] + bearing)).round(3).tolist()
            mean_turn = np.degrees(np.angle(np.exp(1j * np.radians(turn)).mean())) if np.ndim(turn) else turn
            stated = x, y, round(self.stated[2] + float(mean_turn), 1)
        return replace(self, positions=positions, headings=self.headings + turn, stated=stated)

    def find_likeliest(self, weights: Floats | None = None) -> tuple[Pose, float]:
        """Return the pose that most of the others are like, and their share."""
        if self.stated:
            return self.stated, 1.0
        weights = np.full(COUNT, 1 / COUNT) if weights is None else weights / weights.sum()
        support = self._alike @ weights.astype(np.float32)
        among = self._alike[support.argmax()] * weights
        x, y = (among @ self.positions / among.sum()).tolist()
        heading = float(np.degrees(np.angle(among @ np.exp(1j * np.radians(self.headings)))))
        return (round(x, 2), round(y, 2), round(heading, 1)), float(support.max())

    @cached_property
    def _alike(self) -> Floats:
        """(poses, poses): near 1 where two count as the same, and near 0 where not."""
        x, y = self.positions.astype(np.float32).T
        apart = (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2
        turn = (self.headings[:, None] - self.headings).astype(np.float32)
        turn -= 360 * np.rint(turn / 360)
        return np.asarray(1 / (1 + (apart / NEAR**2) ** 3) / (1 + (turn * turn / ALIGNED**2) ** 3))


def wrap(degrees: Any) -> Floats:
    """Return angles between -180 and 180."""
    return np.asarray((degrees + 180) % 360 - 180)


def angles_of(offsets: Floats) -> Floats:
    """Return the degrees anticlockwise from +x of (..., 2) vectors."""
    return np.asarray(np.degrees(np.arctan2(offsets[..., 1], offsets[..., 0])))


def unit_vectors(degrees: Any) -> Floats:
    return yaw_axes(degrees)[..., 0, :]


def draw(odds: Floats, seed: int = 0) -> NDArray[np.intp]:
    """Return one of the choices for each sample, in proportion to (samples or 1, choices) odds.

    The draws are spread evenly and always the same, so that an answer repeats. Another seed gives independent ones.
    """
    quantiles = np.random.default_rng(seed).permutation(QUANTILES)
    totals = odds.cumsum(axis=-1)
    return np.asarray((totals < quantiles[:, None] * totals[..., -1:]).sum(axis=-1))


def tally(probabilities: Floats, most: int) -> Floats:
    """Return the probability that 0, 1, ... `most` of some independent events happen. They lie along the last axis."""
    totals = np.zeros((*probabilities.shape[:-1], most + 1))
    totals[..., 0] = 1
    for event in np.moveaxis(probabilities, -1, 0)[..., None]:
        happened = totals[..., :-1] * event
        totals *= 1 - event
        totals[..., 1:] += happened
    return totals
