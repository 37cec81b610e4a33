"""The scale of a map that was made from pictures alone."""

from collections.abc import Sequence

import numpy as np

from spatioroute.mapping.objects import Object
from spatioroute.mapping.priors import Priors

# Standard deviations, of logs.
_HOLDING, _MEASURING = 0.12, 0.1  # Of the height at which a camera is held, and of a mapped object's top.
_MISNAMED = 0.4  # An object whose top is further than this from the usual is not what it was taken for.


def by_furniture(objects: Sequence[Object]) -> float:
    """By how much to stretch a map that was scaled by the camera's height, and has its floor at 0."""
    usual, spread = Priors([found.name for found in objects]).tops()
    off = usual - np.log([max(found.max[2], 1e-3) for found in objects])
    weights = (
        np.array([found.confidence**2 for found in objects]) * (np.abs(off) < _MISNAMED) / (spread**2 + _MEASURING**2)
    )
    return float(np.exp(weights @ off / (weights.sum() + 1 / _HOLDING**2)))
