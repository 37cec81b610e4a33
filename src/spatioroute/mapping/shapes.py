"""The usual sizes of furniture, which settle what a detector confuses: a bed is deeper than a sofa."""

from collections.abc import Sequence

import numpy as np

from spatioroute.scenes.cameras import Floats

# The least and most length, depth and height in metres, of the surfaces that a scan sees.
_USUAL = {
    "chair": ((0.3, 1.1), (0.0, 1.0), (0.25, 1.4)),
    "table": ((0.4, 5.0), (0.3, 2.0), (0.0, 1.2)),
    "sofa": ((1.2, 3.5), (0.5, 1.05), (0.4, 1.2)),
    "bed": ((1.5, 2.6), (0.85, 2.2), (0.2, 2.0)),
    "tv": ((0.5, 2.0), (0.0, 0.35), (0.3, 1.2)),
    "refrigerator": ((0.45, 1.3), (0.3, 1.0), (0.7, 2.1)),
    "door": ((0.55, 2.0), (0.0, 0.35), (1.4, 2.6)),
    "window": ((0.5, 5.0), (0.0, 0.5), (0.45, 2.6)),
    "plant": ((0.1, 1.6), (0.0, 1.6), (0.1, 2.5)),
    "lamp": ((0.1, 0.9), (0.0, 0.9), (0.2, 2.2)),
    "cabinet": ((0.4, 5.0), (0.0, 1.5), (0.35, 1.3)),
    "bookshelf": ((0.5, 4.0), (0.0, 0.6), (0.6, 2.6)),
    "sink": ((0.3, 1.3), (0.2, 0.7), (0.0, 0.9)),
    "toilet": ((0.4, 0.9), (0.3, 0.7), (0.3, 1.0)),
    "bathtub": ((1.1, 2.1), (0.5, 1.2), (0.2, 0.8)),
    "stove": ((0.45, 1.2), (0.3, 0.8), (0.0, 1.2)),
    "microwave": ((0.35, 0.75), (0.0, 0.55), (0.2, 0.45)),
    "trash can": ((0.18, 0.8), (0.1, 0.7), (0.15, 1.2)),
}
_ANY = ((0.0, 5.0), (0.0, 5.0), (0.0, 3.0))
_TURNS = np.radians(np.arange(0, 180, 15))
_AXES = np.stack([np.cos(_TURNS), np.sin(_TURNS)])


def usual_sizes(names: Sequence[str]) -> Floats:
    return np.array([_USUAL.get(name, _ANY) for name in names])


def plausibility(points: Floats, usual: Floats) -> Floats:
    """For each name, 1 if the points are of its usual size, falling toward 0 the further they are from it."""
    ordered = np.sort(np.column_stack([points[:, :2] @ _AXES, points[:, 2]]), axis=0)
    trim = len(points) // 30  # Stray points.
    *across, height = ordered[-1 - trim] - ordered[trim] + 0.05
    thinnest = int(np.argmin(across))
    size = np.array([across[thinnest - len(across) // 2], across[thinnest], height])
    ratios = np.minimum(np.minimum(size / np.maximum(usual[..., 0], 1e-6), usual[..., 1] / size), 1)
    return np.asarray(ratios.prod(axis=1) ** 2)
