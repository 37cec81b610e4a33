"""The one cache: recent values in memory, and the costly ones on disk, where processes share them."""

import contextlib
import json
import logging
import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, cast
from weakref import WeakValueDictionary

import cachetools
import numpy as np
import platformdirs
import safetensors.numpy
import xxhash
from numpy.typing import NDArray

from spatioroute.errors import SetupError
from spatioroute.files import remove_abandoned, write_atomically
from spatioroute.threads import holding

log = logging.getLogger(__name__)
T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]

FORMAT = 1
MEMORY_BYTES = 384 * 2**20
_LEAST_BYTES = 2**19  # What a value counts for if it is smaller, or does not say how large it is.
_CHECKSUM_BYTES = 16


def digest(*parts: object) -> str:
    """A name for some content. Parts other than bytes count by their repr."""
    hashed = xxhash.xxh3_128()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        hashed.update(b"%d:" % len(data))
        hashed.update(data)
    return hashed.hexdigest()


@dataclass(frozen=True)
class Codec(Generic[T]):
    """How a value is kept on disk."""

    dump: Callable[[T], bytes]
    load: Callable[[bytes], T]


ARRAYS: Codec[Arrays] = Codec(
    lambda arrays: safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}),
    safetensors.numpy.load,
)


def to_array(record: Any) -> NDArray[np.uint8]:
    """Its JSON, so that it can be kept among arrays."""
    return np.frombuffer(json.dumps(record).encode(), np.uint8)


def from_array(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())


class Cache:
    """`folder` defaults to SPATIOROUTE_CACHE, or the user's cache folder. The least recently used values go first."""

    def __init__(self, folder: str | Path | None = None, memory_bytes: int = MEMORY_BYTES) -> None:
        self.disk = Disk(folder)
        self._values = cachetools.LRUCache[Hashable, Any](memory_bytes, lambda value: min(_size(value), memory_bytes))
        self._building: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], T], codec: Codec[T] | None = None) -> T:
        """With a `codec` it is kept on disk too, and the key must then name the content alone.

        Threads that want the same value wait for one build; those that want others do not.
        """
        with self._lock:
            if key in self._values:
                return cast(T, self._values[key])
            turn = self._building.setdefault(key, threading.Semaphore())
        with holding(turn):
            with self._lock:
                if key in self._values:
                    return cast(T, self._values[key])
            if codec and (stored := self.disk.load(digest(key))) is not None:
                value = codec.load(stored)
            else:
                value = build()
                if codec:
                    self.disk.store(digest(key), codec.dump(value))
            with self._lock:
                self._values[key] = value
            return value


def _size(value: Any) -> int:
    parts = value.values() if isinstance(value, dict) else [value]
    return max(sum(getattr(part, "nbytes", 0) for part in parts), _LEAST_BYTES)


class Disk:
    """Checksummed entries under a size cap. A damaged or missing entry is a miss, never an error."""

    def __init__(self, folder: str | Path | None = None) -> None:
        folder = folder or os.environ.get("SPATIOROUTE_CACHE") or platformdirs.user_cache_dir("spatioroute")
        self.folder = Path(folder).expanduser()
        try:
            self.capacity = int(float(os.environ.get("SPATIOROUTE_CACHE_GB") or 4) * 2**30)
        except ValueError as error:
            raise SetupError(f"SPATIOROUTE_CACHE_GB must be a number: {error}") from error
        self._room = 0  # Bytes that may be written before the folder is measured again.

    def load(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):  # A read-only cache is still read.
            os.utime(path)
        data = stored[_CHECKSUM_BYTES:]
        return data if xxhash.xxh3_128_digest(data) == stored[:_CHECKSUM_BYTES] else None

    def store(self, key: str, data: bytes) -> None:
        if len(data) >= self.capacity:
            return
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It describes people's rooms.
            write_atomically(self._path(key), xxhash.xxh3_128_digest(data) + data)
        except OSError as error:
            if self.load(key) is not None:  # Windows cannot replace the copy that another process is reading.
                return
            log.warning("Not caching in %s: %s.", self.folder, error.strerror)
            self.capacity = 0
            return
        self._room -= len(data)
        if self._room <= 0:
            self._evict()

    def entries(self) -> list[tuple[float, int, Path]]:
        """(last use, bytes, path) of each entry, oldest first."""
        found = []
        for path in self.folder.glob("*.spatioroute"):
            with contextlib.suppress(OSError):  # Another process is evicting it.
                stat = path.stat()
                found.append((stat.st_mtime, stat.st_size, path))
        return sorted(found)

    def clear(self) -> None:
        remove_abandoned(self.folder)
        if kept := sum(not _delete(path) for _, _, path in self.entries()):
            log.warning("%d of the cache's entries could not be deleted. They are in use, or read-only.", kept)

    def _path(self, key: str) -> Path:
        return self.folder / f"{digest(FORMAT, key)}.spatioroute"

    def _evict(self) -> None:
        entries = self.entries()
        self._room = self.capacity - sum(size for _, size, _ in entries)
        for _, size, path in entries:
            if self._room >= 0:
                break
            if _delete(path):
                self._room += size
        self._room = min(self._room, self.capacity // 50)  # Other processes write too.


def _delete(path: Path) -> bool:
    """Delete an entry, and return whether it is gone. Windows refuses while any process has it open."""
    try:
        path.unlink(missing_ok=True)
    except OSError:
        return False
    return True
