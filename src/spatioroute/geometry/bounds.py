"""Axis-aligned bounds, given as their low corner and then their high one: boxes in a picture, or around points."""

import numpy as np

from spatioroute.geometry import Floats


def overlap(first: Floats, second: Floats, of_first: bool = False) -> Floats:
    """IoU of boxes given as their low corner, then their high one; or the share of the first inside the second."""
    half = first.shape[-1] // 2
    common: Floats = np.ones((), np.float32)
    own = other = common
    for axis in range(half):
        (a, b), (c, d) = ((box[..., axis], box[..., axis + half]) for box in (first, second))
        common, own, other = common * np.maximum(np.minimum(b, d) - np.maximum(a, c), 0), own * (b - a), other * (d - c)
    return np.asarray(common / np.maximum(own if of_first else own + other - common, 1e-9))


def padded(boxes: Floats, margin: float) -> Floats:
    """Wider on every side."""
    return np.asarray(boxes + np.repeat([-margin, margin], 3))


def gaps(first: Floats, second: Floats) -> Floats:
    """(first, second): between the nearest points of two lists of boxes."""
    apart = np.maximum(first[:, None, :3] - second[:, 3:], second[:, :3] - first[:, None, 3:])
    return np.asarray(np.linalg.norm(np.maximum(apart, 0), axis=2))
