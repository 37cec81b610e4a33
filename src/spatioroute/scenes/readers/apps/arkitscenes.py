"""Apple's ARKitScenes: frames named by their time, and one file of world-to-camera poses in a z-up world."""

from pathlib import Path

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Z_UP
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.frames import Stills
from spatioroute.scenes.readers.folders import listing
from spatioroute.scenes.readers.posed import Capture, numbers_in

_LONGEST_GAP = 0.25  # Seconds between two poses, across which a frame's own is interpolated.


def read(mark: Path) -> Capture:
    folder = mark.parent
    colors = sorted(listing(folder / "lowres_wide", {".png"}) if (folder / "lowres_wide").is_dir() else [], key=_time)
    lenses = [path for path in sorted(folder.glob("lowres_wide_intrinsics/*.pincam")) if path.stat().st_size]
    if not colors or not lenses:
        raise SpatioRouteError(f"{folder} needs both lowres_wide/*.png and lowres_wide_intrinsics/*.pincam.")
    width, height, *lens = np.median([numbers_in(path) for path in lenses[:: len(lenses) // 20 + 1]], axis=0)
    return Capture(
        Stills(colors),
        _poses_at(np.array([_time(path) for path in colors]), mark),
        Intrinsics.pinhole(*[*lens, width, height]),
        depths=[folder / "lowres_depth" / path.name for path in colors],
        confidences=[folder / "confidence" / path.name for path in colors],
        up=Z_UP,
    )


def _time(path: Path) -> float:
    return float(path.stem.rpartition("_")[2])


def _poses_at(times: Floats, path: Path) -> Floats:
    from scipy.spatial.transform import Rotation, Slerp  # Slow to import.

    numbers = numbers_in(path)
    if len(numbers) < 14 or len(numbers) % 7:
        raise SpatioRouteError(f"Each line of {path} must hold a time, an axis-angle rotation and a translation.")
    stamps, first = np.unique(numbers[::7], return_index=True)
    rows = numbers.reshape(-1, 7)[first]
    turns = Rotation.from_rotvec(rows[:, 1:4]).inv()
    places, within = -turns.apply(rows[:, 4:]), times.clip(stamps[0], stamps[-1])
    poses = np.tile(np.eye(4), (len(times), 1, 1))
    poses[:, :3, :3] = Slerp(stamps, turns)(within).as_matrix()
    poses[:, :3, 3] = np.column_stack([np.interp(within, stamps, axis) for axis in places.T])
    after = np.searchsorted(stamps, within).clip(1, len(stamps) - 1)
    exact = np.minimum(np.abs(stamps[after] - times), np.abs(stamps[after - 1] - times)) < 0.005
    poses[~exact & ((times != within) | (stamps[after] - stamps[after - 1] > _LONGEST_GAP))] = np.nan
    return poses
