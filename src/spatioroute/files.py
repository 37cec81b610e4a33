"""Reading users' text files, and writing ours so that a crash never leaves half of one."""

import contextlib
import io
import json
import math
import os
import re
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spatioroute.errors import SpatioRouteError

MAX_TEXT_BYTES = 512 * 2**20
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")


def expanded(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's raises on a name such as "~room".


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise SpatioRouteError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MiB for a text file.")
        return decode(path.read_bytes(), str(path))
    except OSError as error:
        raise SpatioRouteError(f"Cannot read {path}: {error.strerror}.") from error


def decode(data: bytes, source: str) -> str:
    """Text as editors and Excel save it, with its line ends as newlines."""
    import charset_normalizer  # Kept out of the time that `--help` takes.

    # The first that fits wins. Its own guesses take a table of numbers for noise, and Chinese for Windows-1252.
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if (match := min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)) is None:
        raise SpatioRouteError(f"{source} is not text. Save it as UTF-8.")
    return io.StringIO(str(match).removeprefix("\ufeff"), newline=None).read()


def printable(text: str) -> str:
    """With the characters that could drive a terminal, or that no encoding has, written out as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise SpatioRouteError(f"{path}, line {error.lineno}, is not valid JSON: {error.msg}.") from error


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file in one step, keeping its permissions. What killed writers left in its folder is removed first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(path.parent)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    with _claim(partial):
        mode = stat.S_IMODE(path.stat().st_mode) if path.is_file() else None
        partial.touch(0o666 if mode is None else 0o600)
        partial.write_bytes(data)
        if mode is not None:
            partial.chmod(mode)
        partial.replace(path)


def remove_abandoned(folder: Path) -> None:
    """Delete the partial files in a folder whose writers have died. Writes in progress are left alone."""
    for partial in folder.glob(".*.partial"):
        if _PARTIAL.fullmatch(partial.name):
            with contextlib.suppress(OSError), _claim(partial):  # It fails if the writer lives, or is another user.
                pass


@contextlib.contextmanager
def _claim(partial: Path) -> Iterator[None]:
    """Hold a partial file's lock, which the system releases if the process dies, and then delete both."""
    from filelock import FileLock  # Kept out of the time that `--help` takes.

    lock = FileLock(lock_file := partial.with_suffix(".lock"))
    lock.acquire(blocking=False)
    try:
        yield
    finally:
        lock.release()
        partial.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # Windows refuses while another process has it open.
            lock_file.unlink()


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()
