"""A COLMAP model, as text or binary, beside its `images` folder. Its poses are world to camera, with no scale."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_text
from spatioroute.geometry.poses import pose_matrices
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.readers.posed import Capture, stills, within
from spatioroute.scenes.readers.rectify import CameraModel

# Each camera model's name and parameters, by its id. A `d` is a radial coefficient in the denominator.
_MODELS = {
    0: ("SIMPLE_PINHOLE", "f cx cy"),
    1: ("PINHOLE", "f f cx cy"),
    2: ("SIMPLE_RADIAL", "f cx cy k"),
    3: ("RADIAL", "f cx cy k k"),
    4: ("OPENCV", "f f cx cy k k p p"),
    5: ("OPENCV_FISHEYE", "f f cx cy k k k k"),
    6: ("FULL_OPENCV", "f f cx cy k k p p k d d d"),
    8: ("SIMPLE_RADIAL_FISHEYE", "f cx cy k"),
    9: ("RADIAL_FISHEYE", "f cx cy k k"),
    10: ("THIN_PRISM_FISHEYE", "f f cx cy k k p p k k s s"),
    14: ("SIMPLE_FISHEYE", "f cx cy"),
    15: ("FISHEYE", "f f cx cy"),
}
_PARAMETERS = {name: parameters.split() for name, parameters in _MODELS.values()}
_PLACES = ("", "[0-9]/", "[0-9][0-9]/", "sparse/", "sparse/[0-9]*/", "colmap/sparse/[0-9]*/")
Placed = tuple[str, int, list[float]]  # A picture's name, its camera's id, and its qw, qx, qy, qz, x, y and z.


def models_in(folder: Path) -> list[Path]:
    """Return the images file of each model in `folder`."""
    patterns = (f"{place}images.{kind}" for place in _PLACES for kind in ("bin", "txt"))
    return [mark for pattern in patterns for mark in sorted(folder.glob(pattern))]


def find(folder: Path) -> Path | None:
    """Return the images file of the model in `folder` that places the most pictures, if there is any model."""
    marks = models_in(folder)
    return max(marks, key=_count) if len(marks) > 1 else next(iter(marks), None)


def pictures_of(model: Path) -> Path:
    """Return the `images` folder that belongs to the model in the folder `model`."""
    model = model.absolute()
    while (model.name.isdigit() or model.name in ("sparse", "colmap")) and not (model / "images").is_dir():
        model = model.parent
    return model / "images"


def read(mark: Path) -> Capture:
    binary, pictures = mark.suffix == ".bin", pictures_of(mark.parent)
    cameras = dict((_binary_cameras if binary else _text_cameras)(mark.with_stem("cameras")))
    placed = sorted((_binary_images if binary else _text_images)(mark), key=lambda row: (len(row[0]), row[0]))
    placed = [row for row in placed if within(pictures, row[0]).is_file()]
    frames = stills([within(pictures, name) for name, *_ in placed], pictures)
    numbers = np.array([pose for *_, pose in placed])
    return Capture.rectified(
        frames,
        np.linalg.inv(pose_matrices(numbers[:, 4:], numbers[:, [1, 2, 3, 0]])),
        [cameras[camera] for _, camera, _ in placed],
        metric=False,
    )


def _count(mark: Path) -> int:
    """Return how many pictures a model places. A damaged one places none."""
    try:
        if mark.suffix == ".txt":
            return sum(1 for _ in _text_images(mark))
        with mark.open("rb") as file:
            return int(struct.unpack("<Q", file.read(8))[0])
    except (OSError, ValueError, IndexError, struct.error, SpatioRouteError):
        return 0


def _parameters(model: str, path: Path) -> list[str]:
    if model not in _PARAMETERS:
        raise SpatioRouteError(
            f"{path} has a camera of model {model}, which is not read. "
            "Run `colmap image_undistorter`, and give the folder that it writes."
        )
    return _PARAMETERS[model]


def _camera(model: str, size: list[float], values: list[float], path: Path) -> CameraModel:
    named: dict[str, tuple[float, ...]] = defaultdict(tuple)
    for name, value in zip(_parameters(model, path), values, strict=True):
        named[name] += (value,)
    return CameraModel(
        Intrinsics.pinhole(named["f"][0], named["f"][-1], named["cx"][0], named["cy"][0], *size),
        (size[0], size[1]),
        radial=named["k"],
        rational=named["d"],
        tangential=named["p"] or (0, 0),
        prism=named["s"] or (0, 0),
        fisheye="FISHEYE" in model,
    )


def _text_cameras(path: Path) -> Iterator[tuple[int, CameraModel]]:
    for camera, model, *numbers in filter(None, _lines(path)):
        yield int(camera), _camera(model, list(map(float, numbers[:2])), list(map(float, numbers[2:])), path)


def _text_images(path: Path) -> Iterator[Placed]:
    """Each takes two lines. The second lists its points, and may be empty."""
    return ((" ".join(words[9:]), int(words[8]), list(map(float, words[1:8]))) for words in _lines(path)[::2] if words)


def _lines(path: Path) -> list[list[str]]:
    return [line.split(maxsplit=20) for line in read_text(path).splitlines() if not line.startswith("#")]


def _binary_cameras(path: Path) -> Iterator[tuple[int, CameraModel]]:
    with path.open("rb") as file:
        for _ in range(*struct.unpack("<Q", file.read(8))):
            camera, number, *size = struct.unpack("<iiQQ", file.read(24))
            model = _MODELS[number][0] if number in _MODELS else str(number)
            values = np.frombuffer(file.read(8 * len(_parameters(model, path)))).tolist()
            yield camera, _camera(model, size, values, path)


def _binary_images(path: Path) -> Iterator[Placed]:
    with path.open("rb") as file:
        for _ in range(*struct.unpack("<Q", file.read(8))):
            _, *numbers, camera = struct.unpack("<i7di", file.read(64))
            name = b"".join(iter(lambda: file.read(1).strip(b"\0"), b"")).decode()
            file.seek(24 * struct.unpack("<Q", file.read(8))[0], 1)
            yield name, camera, numbers
