"""What real rooms say of each name: its usual size, its height above the floor, what stands near it, and
what shares a room with it.

training/priors.py fits a small mixture of Gaussians to each name's measures. Typical examples are drawn from it here.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spatioroute.fitted import load_weights, sigmoid
from spatioroute.geometry import Floats
from spatioroute.mapping.names import NOT_OBJECTS, VOCABULARY, kinds

WEIGHTS = Path(__file__).with_suffix(".safetensors")
NEAR = 1.5  # Metres between neighbours.
_SAMPLES = 48  # Drawn for each name.
_PADDING = 0.1  # Metres added to each side, so that a centimetre more does not make a flat thing twice as deep.
# How far each measure may be from a sample's. A scan often shows less of a thing than there is, and seldom more.
_IF_LESS, _IF_MORE = np.array([0.35, 0.5, 0.4, 0.25]), np.array([0.22, 0.3, 0.22, 0.3])
_TYPICAL = 0.15  # The share of its samples that a typical thing is like.
_UNKNOWN = 0.6  # How plausible any size is, for a name with no samples.
_PRESENT, _REPEATS = 0.1, 0.3  # How likely a room is to have such a thing, and then another.
_RARE = 5  # The count of such a name.
_ON_FLOOR, _SEAT, _WORKTOP = 0.15, 0.5, 1.1  # Metres above the floor.
_VAGUE = {"furniture", "machine", "structure"}
_CLEARLY = 2  # How many times likelier it must be, that a thing with no legs goes on below what was seen.
_SLAB = 0.35  # Metres. What is thinner than this, and broader, is a top.


def measures(sides: Floats, rise: float) -> Floats:
    """The logs of length, depth and height, and the metres from the floor to its foot."""
    return np.append(np.log(np.array([max(sides[:2]), min(sides[:2]), sides[2]]) + _PADDING), max(rise, 0))


@cache
def _draw_samples() -> Floats:
    """Return (names, samples, 4) measures drawn from each name's mixture. They are the same in every process."""
    weights, pairs = load_weights(WEIGHTS), _SAMPLES // 2
    # Noise of exactly unit covariance, used in opposite pairs, keeps so few samples near the mixture's own moments.
    noise = np.random.RandomState(0).standard_normal((pairs, 4))
    noise = noise @ np.linalg.inv(np.linalg.cholesky(noise.T @ noise / pairs)).T
    components = (weights["shares"].cumsum(axis=1)[..., None] < (np.arange(pairs) + 0.5) / pairs).sum(axis=1)
    chosen = np.arange(len(components))[:, None], components
    means, offsets = weights["means"][chosen], (weights["factors"][chosen] @ noise[..., None])[..., 0]
    samples = np.concatenate([means + offsets, means - offsets], axis=1)
    return np.asarray(np.maximum(samples, measures(np.zeros(3), 0)), np.float32)


@cache
def list_checked_names() -> tuple[str, ...]:
    """Return the names that the matcher always compares: those sought, those with priors, and those of no object."""
    return tuple(sorted({*VOCABULARY, *load_weights(WEIGHTS).index, *NOT_OBJECTS} - _VAGUE))


def _find_rows(names: Sequence[str]) -> NDArray[np.intp]:
    """Return the row of each name, or of its nearest wider kind, or -1."""
    index = load_weights(WEIGHTS).index
    return np.array([next((index[own] for own in (name, *kinds(name)) if own in index), -1) for name in names], np.intp)


class Priors:
    def __init__(self, names: Sequence[str]) -> None:
        weights, rows = load_weights(WEIGHTS), _find_rows(names)
        self.known, self._samples = rows >= 0, _draw_samples()[rows]
        self.counts = np.where(self.known, np.maximum(weights["counts"][rows], _RARE), _RARE)
        # (names, names): the log of how many times likelier than by chance the second is, near the first.
        self.neighbours = weights["neighbours"][np.ix_(rows, rows)] * np.outer(self.known, self.known)
        # (names,): the probability that a room which has some of a name has one more.
        self.repeats = np.where(self.known, weights["repeats"][rows], _REPEATS)
        self._rows = rows
        self._usual: dict[float, Floats] = {}

    def estimate_presence(self, others: Sequence[str]) -> Floats:
        """For each name, the probability that a room has one, given the other names that were found in it."""
        weights, found = load_weights(WEIGHTS), np.unique(_find_rows(others))
        odds = (
            weights["presence"][np.ix_(self._rows, found[found >= 0])].sum(axis=1)
            + weights["presence_bias"][self._rows]
        )
        return np.where(self.known, sigmoid(odds), _PRESENT)

    def likeness(self, sides: Floats, rise: float) -> Floats:
        """For each name, how many of its samples such a thing is like: 1 is as many as a typical one."""
        return np.where(self.known, np.maximum(*self._as_seen_and_standing(sides, rise)), _UNKNOWN)

    def reaches_floor(self, sides: Floats, rise: float, has_legs: bool) -> NDArray[np.bool_]:
        """For each name, whether such a thing more likely goes on down to the floor than ends there."""
        as_seen, standing = self._as_seen_and_standing(sides, rise)
        always = has_legs & (self.usual(60)[:, 3] < _SEAT) & (rise + sides[2] < self.usual(90)[:, 2] + 0.1)
        likelier = (standing > 0) & ((np.minimum(as_seen, 1) if has_legs else _CLEARLY * as_seen) <= standing)
        return np.asarray((always | likelier) & (self.usual(30)[:, 3] < _ON_FLOOR))

    def tops(self) -> tuple[Floats, Floats]:
        """For each name, the log of how high it usually reaches above the floor, and how much that varies."""
        logs = np.log(np.exp(self._samples[..., 2]) - _PADDING + self._samples[..., 3] + 1e-3)
        low, middle, high = np.percentile(logs, [16, 50, 84], axis=1)
        return middle, np.where(self.known, (high - low) / 2, np.inf)

    def usual(self, percentile: float) -> Floats:
        """(names, 4): length, depth, height and rise, in metres. NaN where they are not known."""
        if percentile not in self._usual:
            values = np.percentile(self._samples, percentile, axis=1)
            values[:, :3] = np.exp(values[:, :3]) - _PADDING
            self._usual[percentile] = np.where(self.known[:, None], values, np.nan)
        return self._usual[percentile]

    def _as_seen_and_standing(self, sides: Floats, rise: float) -> tuple[Floats, Floats]:
        """A scan often misses a chair's legs, and all of a table but its top."""
        legs_unseen = rise < _SEAT or (rise < _WORKTOP and sides[2] < _SLAB < min(sides[:2]))
        return self._alike(sides, rise), self._alike(sides + np.array([0, 0, max(rise, 0)]), 0) * legs_unseen

    def _alike(self, sides: Floats, rise: float) -> Floats:
        off = measures(sides, rise).astype(np.float32) - self._samples
        spreads = np.minimum(off, 0) ** 2 @ _IF_LESS**-2 + np.maximum(off, 0) ** 2 @ _IF_MORE**-2
        alike = np.exp(-0.5 * spreads).mean(axis=1)
        return np.asarray(alike / _TYPICAL)


@lru_cache(maxsize=1024)
def priors_of(name: str) -> Priors:
    return Priors([name])
