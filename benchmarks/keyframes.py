"""Compares the frame selectors on a scan, and `prune` with a literal Algorithm 1.

python benchmarks/keyframes.py SCAN
"""

import sys
import time

import numpy as np

from spatioroute import Cache, Scene
from spatioroute.mapping.keyframes.prune import frame_distances, prune
from spatioroute.mapping.keyframes.selection import Selection, choose_frames, voxels
from spatioroute.models.settings import Settings
from spatioroute.models.vision.embedder import Embedder


def literal_prune(distances, quality, count):
    """Searches all pairs at every step, though with numpy, and without copying the matrix."""
    pairs = np.where(np.triu(np.ones(distances.shape, bool), 1), distances, np.inf)
    left = set(range(len(quality)))
    while len(left) > count:
        i, j = np.unravel_index(pairs.argmin(), pairs.shape)
        dropped = j if quality[i] > quality[j] else i
        left.remove(dropped)
        pairs[dropped] = pairs[:, dropped] = np.inf
    return sorted(left)


def share_seen(scene, indices):
    """Of the 10 cm voxels that any frame's depth reaches, at full resolution."""
    seen = {index: voxels(scene.cameras.points(index, about=10**9)) for index in scene.cameras.tracked}
    return len(np.unique(np.concatenate([seen[i] for i in indices]))) / len(
        np.unique(np.concatenate(list(seen.values())))
    )


def main(path):
    scene, embed = Scene(path), Embedder(Settings(), Cache())
    for select in ("uniform", "prune", "coverage"):
        shares = [share_seen(scene, choose_frames(scene, Selection(select=select, frames=n), embed)) for n in (5, 8)]
        print(f"{select}: {shares[0]:.1%} of voxels at 5 frames, {shares[1]:.1%} at 8")
    random = np.random.default_rng(0)
    walk = random.normal(size=(2000, 32)).cumsum(axis=0)
    given = frame_distances(walk / np.linalg.norm(walk, axis=1, keepdims=True), 5), random.random(2000), 30
    for method in (literal_prune, prune):
        started = time.perf_counter()
        kept = method(*given)
        print(f"{method.__name__}, 2,000 frames: {time.perf_counter() - started:.3f} s, keeping {kept[:5]}...")


if __name__ == "__main__":
    main(*sys.argv[1:])
