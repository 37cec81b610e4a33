"""Single frames, and the sources that hold them."""

import base64
import io
import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol
from weakref import WeakValueDictionary

import numpy as np
import pi_heif
from PIL import Image, ImageOps

from spatioroute.cache import digest
from spatioroute.errors import SpatioRouteError

log = logging.getLogger(__name__)
pi_heif.register_heif_opener()

MAX_PIXELS = 80_000_000
Channels = Literal["rgb", "bgr"]  # The order of the colours in an array.


class FramesLostError(SpatioRouteError):
    """A video proved to hold fewer frames than its index listed. It has been indexed again: choose again."""


class DamagedImageError(SpatioRouteError):
    pass


class Frame:
    """An image named by its content, so that messages and checkpoints need only hold the name."""

    _alive: ClassVar[WeakValueDictionary[str, "Frame"]] = WeakValueDictionary()
    id: str
    image: Image.Image

    @classmethod
    def of(cls, image: Image.Image) -> "Frame":
        frame = cls()
        frame.id, frame.image = content_id(image), image
        return cls._alive.setdefault(frame.id, frame)

    @classmethod
    def find(cls, name: str) -> "Frame":
        if (frame := cls._alive.get(name)) is None:
            raise SpatioRouteError(f"No frame with the file_id {name!r} is in memory.")
        return frame

    @cached_property
    def jpeg(self) -> str:
        """The image as base64 JPEG."""
        buffer = io.BytesIO()
        self.image.save(buffer, "JPEG", quality=90)
        return base64.b64encode(buffer.getvalue()).decode()


def content_id(image: Image.Image) -> str:
    return digest(image.size, image.tobytes())


class Source(Protocol):
    @property
    def files(self) -> list[Path]: ...

    def __len__(self) -> int: ...

    def read(self, indices: Sequence[int], side: int | None) -> dict[int, Image.Image]:
        """Upright RGB frames by index, no longer than `side` pixels. A damaged picture is left out."""

    def spread(self, count: int) -> list[int]:
        """Up to `count` distinct indices, evenly spread."""


class Stills:
    """Any sequence of images: paths, PIL images, arrays, or a decord VideoReader."""

    def __init__(self, items: Sequence[Any], channels: Channels = "rgb") -> None:
        self.items, self._channels = items, check_channels(channels)
        self._damaged: set[int] = set()

    @property
    def files(self) -> list[Path]:
        return (
            [Path(item) for item in self.items if isinstance(item, str | Path)] if isinstance(self.items, list) else []
        )

    @property
    def size(self) -> tuple[int, int]:
        return next(image.size for index in range(len(self)) for image in self.read([index], None).values())

    def __len__(self) -> int:
        return len(self.items)

    def read(self, indices: Sequence[int], side: int | None) -> dict[int, Image.Image]:
        images = {}
        for index in indices:
            try:
                images[index] = to_image(self.items[index], side, self._channels)
            except DamagedImageError as error:
                if len(self._damaged | {index}) > len(self) / 2:
                    raise
                if index not in self._damaged:
                    self._damaged.add(index)
                    log.warning("%s. Skipped it: %d of %d frames so far.", error, len(self._damaged), len(self))
        return images

    def spread(self, count: int) -> list[int]:
        return spread(len(self), count)


def spread(total: int, count: int) -> list[int]:
    """Up to `count` distinct indices from the first to the last; a single one is the middle."""
    if count == 1:
        return [total // 2][:total]
    return [round(index) for index in np.linspace(0, total - 1, min(count, total)).tolist()]


def check_channels(channels: Channels) -> Channels:
    if channels not in ("rgb", "bgr"):
        raise SpatioRouteError(f'The channels of an array are "rgb" or "bgr", not {channels!r}.')
    return channels


def to_image(item: Any, side: int | None = None, channels: Channels = "rgb") -> Image.Image:
    """Return an upright RGB copy of a file, a PIL image or an array. `channels` applies only to an array."""
    if isinstance(item, str | Path | io.BytesIO):
        try:
            with Image.open(item) as opened:
                return _upright(opened, side)
        except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
            name = "a frame" if isinstance(item, io.BytesIO) else item
            damaged = not isinstance(error, FileNotFoundError | Image.DecompressionBombError)
            kind = DamagedImageError if damaged else SpatioRouteError
            raise kind(f"Cannot read {name} as an image: {error}") from error
    if isinstance(item, Image.Image):
        return _upright(item.copy(), side)
    array = np.asarray(item.asnumpy() if hasattr(item, "asnumpy") else item)
    if array.dtype != np.uint8 or not array.size or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise SpatioRouteError(f"A frame must be uint8, height x width x 3, not {array.dtype} {array.shape}.")
    if channels == "bgr" and array.ndim == 3:
        array = array[..., [2, 1, 0, 3][: array.shape[2]]]
    return _upright(Image.fromarray(array), side)


def _upright(image: Image.Image, side: int | None) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise SpatioRouteError(f"A {image.width}x{image.height} image is over the limit of {MAX_PIXELS:,} pixels.")
    if image.mode.startswith("I;16"):  # Converting would clip it to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if side:
        image.thumbnail((side, side))
    return _opaque(ImageOps.exif_transpose(image))


def _opaque(image: Image.Image) -> Image.Image:
    """On white, as a viewer shows it. Some cameras fill a fourth channel with zeros, which means nothing."""
    if image.has_transparency_data and (image := image.convert("RGBA")).getchannel("A").getbbox():
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image.convert("RGB")
