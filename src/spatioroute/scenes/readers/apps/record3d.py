"""Record3D's two exports: .r3d, whose depth is LZFSE-compressed floats, and "EXR + JPG sequence"."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from spatioroute.files import read_json
from spatioroute.geometry.poses import pose_matrices
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.readers.folders import listing
from spatioroute.scenes.readers.posed import Y_UP, Capture, stills


def read(mark: Path) -> Capture:
    folder, record = mark.parents[2], read_json(mark)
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
    import imagecodecs

    try:
        data = imagecodecs.lzfse_decode(path.read_bytes())
    except imagecodecs.LzfseError as error:
        raise ValueError(error) from error
    values = np.frombuffer(data, np.float32 if path.suffix == ".depth" else np.uint8)
    return values.reshape(round((len(values) / aspect) ** 0.5), -1)


def _exr(path: Path) -> ArrayLike:
    """Metres, in the red channel or the only one."""
    import av

    with av.open(path.open("rb"), "r", format="exr_pipe") as container:
        frame = next(container.decode(video=0))
    plane = frame.planes[frame.format.components[0].plane]
    rows = np.frombuffer(bytes(plane), f"f{frame.format.components[0].bits // 8}").reshape(frame.height, -1)
    return rows[:, : frame.width].astype(np.float32)
