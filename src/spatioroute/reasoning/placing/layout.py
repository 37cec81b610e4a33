"""A map as the placing model sees it: for each position and object, how far apart they are, and at what angles.

An angle is a unit complex number. A term of order m turns m times as the asker turns once, so any smooth function of
the heading is a weighted sum of terms, and one matrix product scores every heading.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spatioroute.geometry import Floats
from spatioroute.mapping.names import Match, match

HEADINGS = np.arange(0, 360, 15, dtype=np.float32)
GAPS = np.array([-1, -0.45, -0.2, 0, 0.2, 0.45, 0.8, 1.3, 2, 3, 4.5, 7], np.float32)  # Metres; negative is inside.
ORDERS = np.array([1, 2, 3, 4, 1, 2, 4, 1, 2, 1, 2, 0, 0, 0, 0, 0, 0, 0])
_PHASES = np.exp(-1j * np.outer(ORDERS, np.radians(HEADINGS)))
# (2 x terms, headings): takes the terms' real and imaginary parts, side by side, to a score for each heading.
BY_HEADING = np.stack([_PHASES.real, -_PHASES.imag], axis=1).reshape(-1, len(HEADINGS)).astype(np.float32)
WALLED, OPEN = "room with walls", "room without walls"  # The names of the box around everything.
_SEAT_REACH = 1.0  # Metres within which a seat is taken to face a table.


@dataclass(frozen=True)
class Layout:
    """The last box is the one around all the others."""

    names: list[str]
    centres: Floats  # (objects, 2)
    halves: Floats  # (objects, 2)
    traits: NDArray[np.complex64]  # (objects, 5): away from the wall, toward a table, long axis, size, height.

    @classmethod
    def of(cls, names: list[str], low: Floats, high: Floats) -> "Layout":
        names = [*names, WALLED if "wall" in names else OPEN]
        low, high = np.vstack([low, low.min(axis=0)]), np.vstack([high, high.max(axis=0)])
        centres, halves = ((low + high)[:, :2] / 2).astype(np.float32), ((high - low)[:, :2] / 2).astype(np.float32)
        gaps, toward = nearest_edges(centres, centres, halves)
        np.fill_diagonal(gaps, np.inf)
        walls = np.where([name in ("wall", WALLED, OPEN) for name in names], np.abs(gaps), np.inf)
        tables = np.where([match("table", name) >= Match.ALIKE for name in names], gaps, np.inf)
        rows = np.arange(len(names))
        # A box's centre is about as far from the wall that it stands against as the box is deep.
        backs = -toward[rows, walls.argmin(axis=1)] * np.exp(-np.maximum(walls.min(axis=1) - halves.min(axis=1), 0))
        seats = _unit(_complex(centres[tables.argmin(axis=1)] - centres)) + toward[rows, tables.argmin(axis=1)]
        seats *= (tables.min(axis=1) < _SEAT_REACH) / 2
        elongation = (halves[:, 0] - halves[:, 1]) / (halves.sum(axis=1) + 1e-3)
        size, height = np.log(halves.max(axis=1) + 0.1) + 0.7, np.minimum(low[:, 2] - low[-1, 2], 2)
        return cls(names, centres, halves, np.stack([backs, seats, elongation, size, height], 1).astype(np.complex64))

    def features(self, positions: Floats) -> tuple[Floats, NDArray[np.complex64]]:
        """(objects, positions, gaps): each gap, shared between the two nearest of `GAPS`. And the terms, likewise."""
        gaps, edge = nearest_edges(positions, self.centres, self.halves)
        gaps, edge = gaps.T, edge.T
        steps = np.interp(gaps, GAPS, np.arange(len(GAPS))).astype(np.float32)
        shares = np.maximum(1 - np.abs(steps[..., None] - np.arange(len(GAPS), dtype=np.float32)), 0)
        centre = _unit(_complex(self.centres[:, None] - positions.astype(np.float32)))
        back, seat, axis, size, height = self.traits.T[..., None]
        centre2, edge2, side = centre * centre, edge * edge, centre * back.conj()
        terms = (
            *(centre, centre2, centre2 * centre, centre2 * centre2, edge, edge2, edge2 * edge2),
            *(back, back * back, seat, axis),
            *(1, side, centre * seat.conj(), centre2 * axis, size, height, side * side),
        )
        stacked = np.empty((*gaps.shape, len(terms)), np.complex64)
        for number, term in enumerate(terms):
            stacked[..., number] = term
        return shares, stacked


def nearest_edges(positions: Floats, centres: Floats, halves: Floats) -> tuple[Floats, NDArray[np.complex64]]:
    """(positions, boxes): the distance to each box's outline, negative inside it, and the direction of that point."""
    offsets = (centres - positions[:, None]).astype(np.float32)
    beyond = np.abs(offsets) - halves
    outside = _complex(np.maximum(beyond, 0) * np.sign(offsets))
    across = beyond[..., 0] > beyond[..., 1]
    inside = np.where(across, -np.sign(offsets[..., 0]), -1j * np.sign(offsets[..., 1]))
    depth = np.maximum(beyond[..., 0], beyond[..., 1])
    return np.where(depth > 0, np.abs(outside), depth), np.where(depth > 0, _unit(outside), inside).astype(np.complex64)


def _complex(pairs: Floats) -> NDArray[np.complex64]:
    return np.asarray(pairs[..., 0] + 1j * pairs[..., 1], np.complex64)


def _unit(values: NDArray[Any]) -> NDArray[np.complex64]:
    return np.asarray(values / (np.abs(values) + 1e-6), np.complex64)
