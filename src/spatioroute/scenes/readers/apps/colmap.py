"""A COLMAP model, as text or binary, beside its `images` folder. Its poses are world to camera, with no scale."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_text
from spatioroute.geometry.poses import pose_matrices
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.readers.posed import Capture, stills, within

# In the order of their ids, each with its number of parameters and of focal lengths. Distortion is not undone.
_MODELS = {"SIMPLE_PINHOLE": (3, 1), "PINHOLE": (4, 2), "SIMPLE_RADIAL": (4, 1), "RADIAL": (5, 1), "OPENCV": (8, 2)}
Placed = tuple[str, list[float]]  # A picture's name, and its qw, qx, qy, qz, x, y and z.


def pictures_of(model: Path) -> Path:
    while model.name in ("0", "sparse", "colmap") and not (model / "images").is_dir():
        model = model.parent
    return model / "images"


def read(mark: Path) -> Capture:
    binary, pictures = mark.suffix == ".bin", pictures_of(mark.parent)
    placed = sorted((_binary_images if binary else _text_images)(mark), key=lambda row: (len(row[0]), row[0]))
    placed = [(name, numbers) for name, numbers in placed if within(pictures, name).is_file()]
    frames, numbers = (
        stills([pictures / name for name, _ in placed], pictures),
        np.array([n for _, n in placed]),
    )
    return Capture(
        frames,
        np.linalg.inv(pose_matrices(numbers[:, 4:], numbers[:, [1, 2, 3, 0]])),
        Intrinsics.pinhole(*np.median(list(_lenses(mark.with_stem("cameras"))), axis=0)),
        metric=False,
    )


def _lenses(path: Path) -> Iterator[list[float]]:
    for model, size, parameters in (_binary_cameras if path.suffix == ".bin" else _text_cameras)(path):
        if model not in _MODELS:
            raise SpatioRouteError(f"{path} has a camera that is not one of {', '.join(_MODELS)}.")
        focals = _MODELS[model][1]
        yield [parameters[0], parameters[focals - 1], *parameters[focals : focals + 2], *size]


def _text_cameras(path: Path) -> Iterator[tuple[str, list[float], list[float]]]:
    for _, model, *numbers in filter(None, _lines(path)):
        yield model, list(map(float, numbers[:2])), list(map(float, numbers[2:]))


def _text_images(path: Path) -> Iterator[Placed]:
    """Each takes two lines. The second lists its points, and may be empty."""
    return ((" ".join(words[9:]), list(map(float, words[1:8]))) for words in _lines(path)[::2] if words)


def _lines(path: Path) -> list[list[str]]:
    return [line.split(maxsplit=20) for line in read_text(path).splitlines() if not line.startswith("#")]


def _binary_cameras(path: Path) -> Iterator[tuple[str, list[float], list[float]]]:
    with path.open("rb") as file:
        for _ in range(*struct.unpack("<Q", file.read(8))):
            _, number, *size = struct.unpack("<iiQQ", file.read(24))
            model = dict(enumerate(_MODELS)).get(number, "")
            yield model, size, np.frombuffer(file.read(8 * _MODELS.get(model, (0,))[0])).tolist()


def _binary_images(path: Path) -> Iterator[Placed]:
    with path.open("rb") as file:
        for _ in range(*struct.unpack("<Q", file.read(8))):
            _, *numbers, _ = struct.unpack("<i7di", file.read(64))
            name = b"".join(iter(lambda: file.read(1).strip(b"\0"), b"")).decode()
            file.seek(24 * struct.unpack("<Q", file.read(8))[0], 1)
            yield name, numbers
