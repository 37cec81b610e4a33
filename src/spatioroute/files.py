"""Reading users' text files, and writing ours so that a crash never leaves half of one."""

import io
import json
import math
import os
import re
import uuid
from pathlib import Path
from typing import Any

from spatioroute.errors import SpatioRouteError

MAX_TEXT_BYTES = 512 * 2**20
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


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
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()
