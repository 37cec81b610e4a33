"""Stray Scanner: a video, and a row of odometry for each frame. Its cameras are OpenCV's, in ARKit's world."""

import csv
from pathlib import Path

import numpy as np

from spatioroute.files import read_text
from spatioroute.geometry.poses import pose_matrices
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.readers.posed import Y_UP, Capture, numbers_in


def read(mark: Path) -> Capture:
    from spatioroute.scenes.readers.video import Video  # PyAV is slow to import.

    # The app stamps its first frame -1, so the video's edit list hides it. It has a pose and depth like the rest.
    folder, video = mark.parent, Video(mark.with_name("rgb.mp4"), edited=False)
    rows = list(csv.DictReader(read_text(mark).splitlines(), skipinitialspace=True))[: len(video)]
    numbers = np.full((len(video), 7), np.nan)
    numbers[: len(rows)] = [
        [float(row[key] or "nan") for key in ("x", "y", "z", "qx", "qy", "qz", "qw")] for row in rows
    ]
    depths = [folder / "depth" / f"{number:06}.png" for number in range(len(video))]
    return Capture(
        video,
        pose_matrices(numbers[:, :3], numbers[:, 3:]),
        Intrinsics.of(numbers_in(folder / "camera_matrix.csv").reshape(3, 3), video.read([0], None)[0].size),
        depths=depths if depths[0].exists() else [path.with_suffix(".npy") for path in depths],  # Early versions.
        confidences=[folder / "confidence" / path.name for path in depths],
        up=Y_UP,
    )
