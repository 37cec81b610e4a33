"""Reading users' text files, and writing ours so that a crash never leaves half of one."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from spatioroute.errors import SpatioRouteError

MAX_TEXT_BYTES = 512 * 2**20


def expanded(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's raises on a name such as "~room".


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise SpatioRouteError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MiB for a text file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SpatioRouteError(f'{path} is not UTF-8. Save it as UTF-8 (in Excel: "CSV UTF-8").') from error
    except OSError as error:
        raise SpatioRouteError(f"Cannot read {path}: {error.strerror}.") from error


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


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, (json.dumps(value, indent=2) + "\n").encode())
