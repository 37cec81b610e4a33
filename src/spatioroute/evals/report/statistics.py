"""Intervals and tests. Questions of one scene are correlated, so scenes are what is resampled."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from spatioroute.evals.benchmarks.benchmark import Benchmark
from spatioroute.evals.item import Item
from spatioroute.geometry import Floats

OVERALL = "Overall"
_DRAWS = 4000
_EXACT_UNITS = 12  # Up to this many, every sign flip is tried.
_MOST_UNITS = 1000


def column_of(kind: str) -> str:
    """Return the name of a question type's column, which is never that of the overall score or of another type."""
    return f"{kind} (type)" if kind.replace(" (type)", "") == OVERALL else kind


class Resampler:
    """Every policy meets the same draws, so differences between them are paired."""

    def __init__(self, benchmark: Benchmark, items: Sequence[Item]) -> None:
        types = benchmark.ordered_types(items)
        self.columns = [*map(column_of, types), OVERALL]
        names, self._unit = np.unique([item.scene for item in items], return_inverse=True)
        self.scenes = len(names)
        if self.scenes == 1:  # Then its questions are resampled, and the result holds for that scene alone.
            self._unit = np.arange(len(items)) % _MOST_UNITS
        self._type = np.array([types.index(item.type) for item in items])
        self._tasks = np.array([benchmark.task_of(kind) for kind in types])
        self._units = units = int(self._unit.max()) + 1
        self._counts = self._sums(np.ones(len(items)))
        random = np.random.default_rng(0)
        self._draws = random.multinomial(units, np.full(units, 1 / units), _DRAWS).astype(float)
        self._exact = units <= _EXACT_UNITS
        self._flips = (
            np.array(list(product((1.0, -1.0), repeat=units)))
            if self._exact
            else random.choice((1.0, -1.0), (_DRAWS, units))
        )

    def estimate(self, credits: Floats) -> dict[str, dict[str, float | None]]:
        """Each column's mean in percent, with its 95% interval; one unit gives no interval."""
        sums = self._sums(credits)
        values = self._means(sums.sum(axis=0), self._counts.sum(axis=0))
        low, high = np.nanpercentile(self._means(self._draws @ sums, self._draws @ self._counts), [2.5, 97.5], axis=0)
        several = np.append((self._counts > 0).sum(axis=0), self._units) > 1
        return {
            column: {
                "value": round(float(v), 4),
                "low": round(float(a), 4) if ok else None,
                "high": round(float(b), 4) if ok else None,
            }
            for column, v, a, b, ok in zip(self.columns, values, low, high, several, strict=True)
        }

    def p_value(self, differences: Floats) -> float:
        """A two-sided permutation test of the overall difference, which swaps the two policies scene by scene."""
        sums, counts = self._sums(differences), self._counts.sum(axis=0)
        flipped = self._means(self._flips @ sums, np.broadcast_to(counts, (len(self._flips), len(counts))))[:, -1]
        extreme = np.count_nonzero(np.abs(flipped) >= abs(self._means(sums.sum(axis=0), counts)[-1]) - 1e-9)
        return float((extreme + (not self._exact)) / (len(flipped) + (not self._exact)))

    def _sums(self, values: Floats) -> Floats:
        sums = np.zeros((self._units, len(self._tasks)))
        np.add.at(sums, (self._unit, self._type), values)
        return sums

    def _means(self, sums: Floats, counts: Floats) -> Floats:
        with np.errstate(invalid="ignore"):  # A draw may hold no question of a rare type.
            by_type = sums / counts
            overall = sums.sum(axis=-1) / counts.sum(axis=-1)
            if any(self._tasks):
                overall = _mean_of_known(
                    np.stack([_mean_of_known(by_type[..., self._tasks == t]) for t in set(self._tasks)], -1)
                )
        return 100 * np.concatenate([by_type, overall[..., None]], axis=-1)


def _mean_of_known(values: Floats) -> Floats:
    return np.asarray(np.nansum(values, axis=-1) / np.isfinite(values).sum(axis=-1))
