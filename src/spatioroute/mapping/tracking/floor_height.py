"""Estimates the height of the floor from the views so far."""

from collections import Counter

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.mapping.tracking.surfaces import Surfaces
from spatioroute.mapping.tracking.views import Flags

_ROUGH = 0.1  # Metres by which the readings of one floor differ.
_MIN_CELLS = 150  # That a level surface must cover in a view, to be taken for a floor.
_PERCENTILE = 10  # Of the views' lowest level surfaces.
_WELL_BELOW = 0.3  # Metres.
_BROAD = 0.2  # A broad level has this share of the readings of the level that has most.
_REFLECTED = 0.01  # The least share of a glossy floor's readings that pass through it.


class FloorHeight:
    """The floor is the lowest level surface, unless that is a reflection or the top of a table.

    Both leave readings below a broad surface. Those below a table are seen beside it, and reflections are seen in it.
    """

    def __init__(self) -> None:
        self.bottom: float | None = None  # The height that nearly all of the floor's readings lie above.
        self.glossy = False
        self._levels: list[tuple[float, float]] = []  # The bottom and the middle of each view's lowest level surface.
        self._lows: list[float] = []  # Each view's lowest point, but for strays.
        self._readings = Counter[int]()  # Of level surfaces, by their height in steps of `_ROUGH`.
        # For each view: the lowest broad level so far, and its readings on it, below it, and below but amid it.
        self._passes: list[tuple[float, int, int, int]] = []

    def add(self, points: Floats, surfaces: Surfaces) -> None:
        """Take in one view's (GRID, GRID, 3) world points, which are NaN where it has no reading."""
        heights = points[..., 2]
        if np.isfinite(heights).any():
            self._lows.append(float(np.percentile(heights[np.isfinite(heights)], 1)))
        if len(level := heights[surfaces.level]) >= _MIN_CELLS:
            self._readings.update(np.rint(level / _ROUGH).astype(int).tolist())
            broad = self._lowest_broad_level()
            on, below = surfaces.level & (np.abs(heights - broad) < _ROUGH), heights < broad - 1.5 * _ROUGH
            self._passes.append((broad, int(on.sum()), int(below.sum()), int((below & _amid(on)).sum())))
            self._levels.append(_lowest(level))
            if on.sum() >= _MIN_CELLS and self._levels[-1][0] < broad - _ROUGH and self._is_glossy():
                self._levels[-1] = _lowest(heights[on])
        if not self._levels:
            return
        bottoms, self.glossy = np.array(self._levels)[:, 0], self._is_glossy()
        if self.glossy and (real := bottoms > self._passes[-1][0] - _ROUGH).any():
            self.bottom = min(float(np.percentile(bottoms[real], _PERCENTILE)), self._passes[-1][0] + _ROUGH / 2)
        else:
            lowest = float(np.percentile(bottoms, _PERCENTILE))
            self.bottom = lowest if np.percentile(self._lows, 25) > lowest - _WELL_BELOW else None

    def middle(self, margin: float) -> float | None:
        """Return the median height of the floor, over the views whose lowest surface starts within `margin` of it."""
        if self.bottom is None:
            return None
        bottoms, middles = np.transpose(self._levels)
        apart = np.abs(bottoms - self.bottom)
        return float(np.median(middles[apart <= apart.min() + margin]))

    def _lowest_broad_level(self) -> float:
        counts = self._readings
        lowest = min(step for step, count in counts.items() if count >= _BROAD * max(counts.values()))
        return _ROUGH * (lowest + counts[lowest + 1] / (counts[lowest] + counts[lowest + 1]))

    def _is_glossy(self) -> bool:
        passes = np.array(self._passes)
        _, on, below, amid = passes[np.abs(passes[:, 0] - passes[-1, 0]) < _ROUGH].sum(axis=0)
        return bool(amid > max(below / 2, _REFLECTED * on))


def _lowest(heights: Floats) -> tuple[float, float]:
    """Return the bottom and the middle height of the lowest surface among a view's level readings."""
    bottom = float(np.sort(heights)[_MIN_CELLS // 2])
    return bottom, float(np.median(heights[np.abs(heights - bottom) < _ROUGH]))


def _amid(cells: Flags) -> Flags:
    """Return the cells that have some of `cells` on both sides, in their row or in their column."""
    before = [np.logical_or.accumulate(cells, axis) for axis in (0, 1)]
    after = [np.flip(np.logical_or.accumulate(np.flip(cells, axis), axis), axis) for axis in (0, 1)]
    return np.asarray((before[0] & after[0]) | (before[1] & after[1]))
