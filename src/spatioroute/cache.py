"""Bounded caches: one in memory, and one on disk that processes share."""

import contextlib
import logging
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import platformdirs
import safetensors.numpy
import xxhash
from numpy.typing import NDArray

from spatioroute.errors import SetupError
from spatioroute.files import write_atomically

log = logging.getLogger(__name__)
T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]

FORMAT = 1
_CHECKSUM_BYTES = 16


def digest(*parts: object) -> str:
    """A name for some content. Parts other than bytes count by their repr."""
    hashed = xxhash.xxh3_128()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        hashed.update(b"%d:" % len(data))
        hashed.update(data)
    return hashed.hexdigest()


class Memo(Generic[T]):
    """Keeps the most recently used values, up to a total weight. The newest always stays."""

    def __init__(self, capacity: int, weigh: Callable[[T], int] = lambda _: 1) -> None:
        self._capacity, self._weigh = capacity, weigh
        self._values: OrderedDict[Hashable, T] = OrderedDict()
        self._weight = 0
        self._lock = threading.Lock()
        self._building: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()

    def peek(self, key: Hashable) -> T | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        """Threads that want the same value wait for one build; those that want others do not."""
        if (value := self.peek(key)) is not None:
            return value
        with self._lock:
            turn = self._building.setdefault(key, threading.Semaphore())
        with turn:
            if (value := self.peek(key)) is None:
                self._put(key, value := build())
            return value

    def _put(self, key: Hashable, value: T) -> None:
        with self._lock:
            self._values[key] = value
            self._weight += self._weigh(value)
            while self._weight > self._capacity and len(self._values) > 1:
                self._weight -= self._weigh(self._values.popitem(last=False)[1])


class DiskCache:
    """Checksummed entries under a size cap. A damaged or missing entry is a miss, never an error."""

    def __init__(self) -> None:
        root = os.environ.get("SPATIOROUTE_CACHE") or platformdirs.user_cache_dir("spatioroute")
        self.folder = Path(root).expanduser()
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
            log.warning("Not caching in %s: %s.", self.folder, error.strerror)
            self.capacity = 0
            return
        self._room -= len(data)
        if self._room <= 0:
            self._evict()

    def arrays(self, key: str, build: Callable[..., Arrays]) -> Arrays:
        if (data := self.load(key)) is not None:
            return safetensors.numpy.load(data)
        arrays = {name: np.ascontiguousarray(array) for name, array in build().items()}
        self.store(key, safetensors.numpy.save(arrays))
        return arrays

    def entries(self) -> list[tuple[float, int, Path]]:
        """(last use, bytes, path) of each entry, oldest first."""
        found = []
        for path in self.folder.glob("*.spatioroute"):
            with contextlib.suppress(FileNotFoundError):  # Another process evicted it.
                stat = path.stat()
                found.append((stat.st_mtime, stat.st_size, path))
        return sorted(found)

    def clear(self) -> None:
        for _, _, path in self.entries():
            path.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / f"{digest(FORMAT, key)}.spatioroute"

    def _evict(self) -> None:
        entries = self.entries()
        self._room = self.capacity - sum(size for _, size, _ in entries)
        for _, size, path in entries:
            if self._room >= 0:
                break
            path.unlink(missing_ok=True)
            self._room += size
        self._room = min(self._room, self.capacity // 50)  # Other processes write too.
