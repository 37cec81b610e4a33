"""Camera poses in the words of SpatialPrompting's prompt."""

import numpy as np

from spatioroute.geometry import Floats


def euler_degrees(pose: Floats) -> tuple[float, float, float]:
    """(roll, pitch, yaw) in a z-up world. Level and facing +x is all zeros; looking down is positive pitch."""
    right, down, forward = pose[:3, :3].T
    angles = np.arctan2(right[2], -down[2]), np.arcsin(np.clip(-forward[2], -1, 1)), np.arctan2(forward[1], forward[0])
    roll, pitch, yaw = np.degrees(angles).tolist()
    return roll, pitch, yaw


def describe_pose(pose: Floats, metric: bool) -> dict[str, str]:
    """A reconstruction with no scale gets no unit, since its positions are not metres."""
    position = zip("xyz", pose[:3, 3].tolist(), strict=True)
    rotation = zip(("roll", "pitch", "yaw"), euler_degrees(pose), strict=True)
    return {
        "position": ", ".join(f"{axis}={value:z.2f}{' m' * metric}" for axis, value in position),
        "rotation": ", ".join(f"{axis}={value:z.1f}°" for axis, value in rotation),
    }
