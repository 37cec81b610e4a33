"""ScanNet's .sens files (version 4), indexed by seeking because they reach gigabytes."""

import io
import logging
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import checked_poses
from spatioroute.scenes.cameras import Cameras, Intrinsics, to_metres
from spatioroute.scenes.frames import MAX_PIXELS, Stills
from spatioroute.scenes.readers.scans import aligned, companions

log = logging.getLogger(__name__)

_START = struct.Struct("<IQ")
_HEADER = struct.Struct("<64f2i4IfQ")
_FRAME = struct.Struct("<16f4Q")
_RAW = 0


def read_sens(path: Path) -> tuple[Stills, Cameras]:
    sens = _Sens(path)
    try:
        lenses = Intrinsics.of(sens.matrices[0], sens.color_size), Intrinsics.of(sens.matrices[2], sens.depth_size)
        cameras = Cameras(checked_poses(np.reshape(sens.poses, (-1, 4, 4))), *lenses, sens.depth)
    except SpatioRouteError as error:
        raise SpatioRouteError(f"{path}: {error}") from error
    return Stills(sens), aligned(cameras, *companions(path))


class _Sens(Sequence[Any]):
    """A sequence of colour frames, with their depth and poses."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.poses: list[list[float]] = []
        self._spans: list[tuple[int, int, int]] = []  # Offset, colour bytes, depth bytes.
        size = path.stat().st_size
        with path.open("rb") as file:
            promised = self._read_header(file, size)
            while len(self) < promised and len(record := file.read(_FRAME.size)) == _FRAME.size:
                *pose, _, _, color_bytes, depth_bytes = _FRAME.unpack(record)
                if file.tell() + color_bytes + depth_bytes > size:
                    break
                self.poses.append(pose)
                self._spans.append((file.tell(), color_bytes, depth_bytes))
                file.seek(color_bytes + depth_bytes, io.SEEK_CUR)
        if not self._spans:
            raise SpatioRouteError(f"{path} holds no whole frame.")
        if len(self) < promised:
            log.warning("%s is cut off: using %d of its %d frames.", path, len(self), promised)

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: Any) -> Any:
        offset, length, _ = self._spans[index]
        data = self._bytes(offset, length)
        if self._color_codec != _RAW:
            return io.BytesIO(data)
        width, height = self.color_size
        if length != width * height * 3:
            raise SpatioRouteError(f"Frame {index} of {self.path} is not the size that the header gives.")
        return np.frombuffer(data, np.uint8).reshape(height, width, 3)

    def depth(self, index: int) -> Floats | None:
        offset, skipped, length = self._spans[index]
        width, height = self.depth_size
        data = self._bytes(offset + skipped, length)
        try:
            if self._depth_codec != _RAW:
                data = zlib.decompressobj().decompress(data, width * height * 2)
            return to_metres(np.frombuffer(data, "<u2").reshape(height, width), self._per_metre)
        except (zlib.error, ValueError):
            log.warning("Skipping the damaged depth of frame %d in %s.", index, self.path)
            return None

    def _bytes(self, offset: int, length: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def _read_header(self, file: BinaryIO, size: int) -> int:
        version, name_length = _START.unpack(file.read(_START.size).ljust(_START.size, b"\0"))
        if version != 4 or _START.size + name_length + _HEADER.size > size:
            raise SpatioRouteError(f"{self.path} does not start with a whole .sens header of version 4.")
        file.seek(name_length, io.SEEK_CUR)
        fields = _HEADER.unpack(file.read(_HEADER.size))
        self.matrices = np.reshape(fields[:64], (4, 4, 4))
        self._color_codec, self._depth_codec = fields[64:66]
        self.color_size, self.depth_size = (fields[66], fields[67]), (fields[68], fields[69])
        self._per_metre = fields[70]
        if self._color_codec not in (0, 1, 2) or self._depth_codec not in (0, 1):
            raise SpatioRouteError(f"{self.path} must hold raw, PNG or JPEG colour, and raw or zlib depth.")
        pixels = [width * height for width, height in (self.color_size, self.depth_size)]
        if not (0 < min(pixels) <= max(pixels) <= MAX_PIXELS and 1 <= self._per_metre <= 1e6):
            raise SpatioRouteError(f"{self.path} has an impossible frame size or depth unit in its header.")
        return int(fields[71])
