"""Polycam's raw data. The corrected cameras are optimised over the whole scan, and are missing from a large one."""

from pathlib import Path

import numpy as np

from spatioroute.files import read_json
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.readers.folders import listing
from spatioroute.scenes.readers.posed import Y_UP, Capture, stills


def read(mark: Path) -> Capture:
    folder = mark.parent
    kind = (
        "corrected_"
        if all(listing(folder / f"corrected_{part}", {".json", ".jpg"}) for part in ("cameras", "images"))
        else ""
    )
    cameras = {path.stem: path for path in listing(folder / f"{kind}cameras", {".json"})}
    colors = [path for path in listing(folder / f"{kind}images", {".jpg"}) if path.stem in cameras]
    frames, records = stills(colors, folder), [read_json(cameras[path.stem]) for path in colors]
    lens = np.median(
        [[record[key] for key in ("fx", "fy", "cx", "cy", "width", "height")] for record in records], axis=0
    )
    return Capture(
        frames,
        [[[record[f"t_{row}{column}"] for column in range(4)] for row in range(3)] for record in records],
        Intrinsics.pinhole(*lens),
        depths=[folder / "depth" / f"{path.stem}.png" for path in colors],
        confidences=[folder / "confidence" / f"{path.stem}.png" for path in colors],
        opengl=True,
        up=Y_UP,
    )
