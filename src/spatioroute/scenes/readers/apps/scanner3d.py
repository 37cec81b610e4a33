"""3D Scanner App's "All Data". Every frame has a pose and depth, but only some have a picture."""

from pathlib import Path

import numpy as np

from spatioroute.files import read_json
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.readers.folders import listing
from spatioroute.scenes.readers.posed import Y_UP, Capture, stills


def read(mark: Path) -> Capture:
    folder = mark.parent
    colors = [p for p in listing(folder, {".jpg"}) if p.stem.startswith("frame_") and p.with_suffix(".json").is_file()]
    frames, records = stills(colors, folder), [read_json(path.with_suffix(".json")) for path in colors]
    numbers = [path.stem.removeprefix("frame_") for path in colors]
    return Capture(
        frames,
        np.reshape([record["cameraPoseARFrame"] for record in records], (-1, 4, 4)),
        Intrinsics.of(np.median([record["intrinsics"] for record in records], axis=0).reshape(3, 3), frames.size),
        depths=[folder / f"depth_{number}.png" for number in numbers],
        confidences=[folder / f"conf_{number}.png" for number in numbers],
        opengl=True,
        up=Y_UP,
    )
