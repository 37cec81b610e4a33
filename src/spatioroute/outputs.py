"""The one way to write a file that a user asked for. It never replaces one that is theirs.

Each output's checksum is kept in a hidden folder beside it. A file is ours only while it matches.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import xxhash

from spatioroute.errors import SpatioRouteError
from spatioroute.files import write_atomically

RECORDS = ".spatioroute"


class Outputs:
    """With `force`, a user's file may be replaced. One of the command's `inputs` never is."""

    def __init__(self, force: bool = False, inputs: Iterable[Path | None] = ()) -> None:
        self._force = force
        self._inputs = {os.path.realpath(path) for path in inputs if path}

    def check(self, *paths: Path) -> None:
        """Refuses now what `write` would refuse later."""
        for path in filter(os.path.lexists, paths):
            if os.path.realpath(path) in self._inputs:
                raise SpatioRouteError(f"{path} is an input of this command. Write somewhere else.")
            if not (path.is_file() or path.is_symlink()):
                raise SpatioRouteError(f"{path} is not a plain file. Write somewhere else.")
            if not self._force and not is_ours(path):
                why = "was edited after spatioroute-agent wrote it" if _record(path).exists() else "already exists"
                raise SpatioRouteError(f"{path} {why}. Write somewhere else, or add --force to replace it.")

    def write(self, files: Mapping[Path, bytes]) -> None:
        """If one of the files is refused, none is written."""
        self.check(*files)
        for path, data in files.items():
            # Both versions count as ours until the new one is in place, so a kill leaves nothing that looks edited.
            _keep(path, [*_recorded(path), _checksum(data)])
            write_atomically(path, data)
            _keep(path, [_checksum(data)])

    def adopt(self, *paths: Path) -> None:
        """Takes as ours the files that the caller knows to be."""
        for path in filter(Path.is_file, paths):
            _keep(path, [_checksum(path.read_bytes())])

    def remove(self, *paths: Path) -> None:
        """Deletes those that are ours, and leaves the rest."""
        for path in paths:
            if os.path.realpath(path) not in self._inputs and is_ours(path):
                path.unlink()
                _record(path).unlink()


def is_ours(path: Path) -> bool:
    recorded = _recorded(path)
    return bool(recorded) and path.is_file() and not path.is_symlink() and _checksum(path.read_bytes()) in recorded


def _record(path: Path) -> Path:
    return path.parent / RECORDS / f"{path.name}.xxh128"


def _recorded(path: Path) -> list[str]:
    return _record(path).read_text("ascii", "replace").split() if _record(path).is_file() else []


def _keep(path: Path, checksums: list[str]) -> None:
    write_atomically(_record(path), "\n".join(checksums).encode())


def _checksum(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)
