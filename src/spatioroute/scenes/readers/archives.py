"""An app's export as the ZIP file that it shares."""

import contextlib
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from spatioroute.errors import SpatioRouteError

ARCHIVES = {".zip", ".r3d"}
MAX_BYTES, MAX_FILES = 8 * 2**30, 200_000


def unpack(path: Path, suffixes: Collection[str]) -> "TemporaryDirectory[str]":
    """The files with these suffixes, in a scratch folder that lasts as long as the result is kept.

    zipfile keeps every name inside that folder, makes no links, and writes no more than an entry declares.
    """
    scratch = TemporaryDirectory(prefix="spatioroute-")
    with contextlib.ExitStack() as undo:
        undo.callback(scratch.cleanup)
        try:
            with zipfile.ZipFile(path) as archive:
                wanted = [entry for entry in archive.infolist() if _is_read(PurePosixPath(entry.filename), suffixes)]
                if len(wanted) > MAX_FILES or sum(entry.file_size for entry in wanted) > MAX_BYTES:
                    raise SpatioRouteError(
                        f"{path} unpacks to more than {MAX_BYTES >> 30} GiB or {MAX_FILES:,} files. Unpack it yourself."
                    )
                archive.extractall(scratch.name, wanted)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise SpatioRouteError(f"Cannot read {path} as a ZIP archive: {error}") from error
        undo.pop_all()
    return scratch


def _is_read(name: PurePosixPath, suffixes: Collection[str]) -> bool:
    """Not meshes, nor what macOS adds."""
    return name.suffix.lower() in suffixes and not any(part.startswith(("._", "__MACOSX")) for part in name.parts)
