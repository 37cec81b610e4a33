"""SpatialPrompting's Algorithm 1: drop the worse frame of the closest pair, until few enough are left."""

import numpy as np

from spatioroute.geometry import Floats

_RIDGE = 0.01 * np.eye(3)  # Keeps a flat wall's covariance invertible.


def prune(distances: Floats, quality: Floats, count: int) -> list[int]:
    """The frames that Algorithm 1 keeps, given symmetric distances.

    Distances never change, so each frame remembers its nearest neighbour, and looks for another
    only when that one has gone. This replaces the paper's search of all pairs at every step.
    """
    gone = np.zeros(len(quality), bool)
    nearest = np.arange(len(quality))
    gaps = np.full(len(quality), -np.inf)
    left = len(quality)
    while left > max(count, 1):
        i = int(gaps.argmin())
        j = nearest[i]
        if i == j or gone[j]:
            row = np.where(gone, np.inf, distances[i])
            row[i] = np.inf
            nearest[i] = row.argmin()
            gaps[i] = row[nearest[i]]
            continue
        dropped = j if quality[i] > quality[j] else i
        gone[dropped], gaps[dropped] = True, np.inf
        left -= 1
    return [int(index) for index in np.flatnonzero(~gone)]


def frame_distances(embeddings: Floats, alpha: float, moments: tuple[Floats, Floats] | None = None) -> Floats:
    """alpha * (1 - cosine similarity), plus the Mahalanobis distance between point clouds if there are any."""
    distances = np.zeros((len(embeddings), len(embeddings)), np.float32)
    for i in range(len(embeddings) - 1):
        row = alpha * (1 - embeddings[i + 1 :] @ embeddings[i])
        if moments is not None:
            means, covariances = moments
            offsets = means[i + 1 :] - means[i]
            solved = np.linalg.solve((covariances[i + 1 :] + covariances[i]) / 2 + _RIDGE, offsets[..., None])
            row = row + np.sqrt(np.maximum((offsets * solved[..., 0]).sum(axis=1), 0))
        distances[i, i + 1 :] = distances[i + 1 :, i] = row
    return distances


def spread_of(covariances: Floats) -> Floats:
    return np.asarray(np.linalg.det(covariances + np.eye(3)))
