"""Record3D's two exports: .r3d, whose depth is LZFSE-compressed floats, and "EXR + JPG sequence"."""

import contextlib
from functools import partial
from pathlib import Path

import lzfse
import numpy as np
from numpy.typing import ArrayLike

from spatioroute.files import read_json
from spatioroute.geometry.poses import pose_matrices
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.readers.folders import listing
from spatioroute.scenes.readers.posed import Y_UP, Capture, stills


def find(folder: Path) -> Path | None:
    """Return the file of poses, if `folder` has one beside Record3D's folder of pictures."""
    layouts = (("rgbd", "metadata"), ("rgbd", "metadata.json"), ("rgb", "metadata.json"))
    marks = (folder / name for inner, name in layouts if (folder / inner).is_dir())
    return next(filter(Path.is_file, marks), None)


def read(mark: Path) -> Capture:
    folder, record = mark.parent, read_json(mark)
    poses, packed = np.reshape(record["poses"], (-1, 7)), (folder / "rgbd").is_dir()
    colors = listing(folder / ("rgbd" if packed else "rgb"), {".jpg"})
    colors = [path for path in colors if path.stem.isdigit() and int(path.stem) < len(poses)]
    poses = poses[[int(path.stem) for path in colors]]
    return Capture(
        stills(colors, folder),
        pose_matrices(poses[:, 4:], poses[:, :4]),
        Intrinsics.of(np.reshape(record["K"], (3, 3)).T, (record["w"], record["h"])),
        depths=[path.with_suffix(".depth") if packed else folder / "depth" / f"{path.stem}.exr" for path in colors],
        confidences=[path.with_suffix(".conf") for path in colors],
        opengl=True,
        up=Y_UP,
        load=partial(_unpacked, aspect=record["w"] / record["h"]) if packed else _exr,
    )


def _unpacked(path: Path, aspect: float) -> ArrayLike:
    """Early versions do not state the depth's size. It has the picture's shape."""
    try:
        data = lzfse.decompress(path.read_bytes())
    except lzfse.error as error:
        raise ValueError("its LZFSE data is damaged") from error
    values = np.frombuffer(data, np.float32 if path.suffix == ".depth" else np.uint8)
    return values.reshape(round((len(values) / aspect) ** 0.5), -1)


def _exr(path: Path) -> ArrayLike:
    """Metres, in the red channel or the only one."""
    import Imath  # Both are OpenEXR's. They are kept out of the time that other scenes take to open.
    import OpenEXR

    # `OpenEXR.File` would report a damaged file on stdout, where answers go.
    with contextlib.closing(OpenEXR.InputFile(str(path))) as file:
        names, window = list(file.header()["channels"]), file.header()["dataWindow"]
        if "R" not in names and len(names) != 1:
            raise ValueError(f"it has no red channel, only {', '.join(names)}")
        data = file.channel("R" if "R" in names else names[0], Imath.PixelType(Imath.PixelType.FLOAT))
    return np.frombuffer(data, np.float32).reshape(window.max.y - window.min.y + 1, -1)
