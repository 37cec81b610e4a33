"""Finds pictures that were stored with the depth and pose of an earlier or a later frame."""

from dataclasses import replace
from functools import cache

import numpy as np

from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.check.pairs import Pairs
from spatioroute.scenes.frames import Source

# Values of `Pairs.likeness`. Sound scans have 0.9 or more, and one frame of delay brings them under 0.88.
_SOUND, _PLAUSIBLE, _POOR = 0.93, 0.8, 0.75
_SEARCHED = 5  # Frames of delay that are all tried, each way. Longer ones are followed while the likeness grows.


def find_delay(cameras: Cameras, frames: Source, pairs: Pairs) -> tuple[int, str | None]:
    """Return by how many frames the pictures lag the depth and poses, and a note if they do or if no delay fits."""
    likeness = cache(lambda delay: pairs.likeness(cameras, frames, [cameras.color_intrinsics], delay)[0])
    if not pairs or likeness(0) > _SOUND or likeness(0) == 0:
        return 0, None
    reach = 1 if likeness(0) > _PLAUSIBLE else _SEARCHED
    delay = max(range(-reach, reach + 1), key=likeness)
    while delay and likeness(further := delay + (1 if delay > 0 else -1)) > likeness(delay):
        delay = further
    if likeness(delay) < _PLAUSIBLE or 1 - likeness(delay) > (1 - likeness(0)) / 2:
        poor = "The scan's pictures do not line up with its depth, so objects may be missing or of the wrong size."
        return 0, poor if likeness(0) < _POOR else None
    lag = f"{abs(delay)} frame{'s' * (abs(delay) > 1)} {'behind' if delay > 0 else 'ahead of'}"
    return delay, f"The scan's pictures run {lag} its depth and poses, so they were paired again."


def delayed(cameras: Cameras, delay: int) -> Cameras:
    """Return the cameras with each frame's depth and pose moved `delay` frames later. Frames at one end get none."""
    sources = np.arange(len(cameras.poses)) - delay
    known = (sources >= 0) & (sources < len(sources))
    poses = np.where(known[:, None, None], cameras.poses[sources * known], np.nan)
    return replace(cameras, poses=poses, depth=lambda index: cameras.depth(index - delay) if known[index] else None)
