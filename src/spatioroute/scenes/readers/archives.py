"""An app's export as the ZIP file that it shares."""

import lzma
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from spatioroute.errors import SpatioRouteError

ARCHIVES = {".zip", ".r3d"}
MAX_BYTES, MAX_FILES = 8 * 2**30, 200_000
_UNPACK_IT = "Unpack it yourself, and give the folder."


def unpack(path: Path, suffixes: Collection[str], folder: Path) -> None:
    """Write into `folder` the files of the archive at `path` that have one of `suffixes`.

    zipfile keeps every name inside that folder, makes no links, and writes no more than an entry declares.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                entry.filename = entry.filename.replace("\\", "/")  # Some Windows tools separate folders so.
            wanted = [entry for entry in archive.infolist() if _is_read(PurePosixPath(entry.filename), suffixes)]
            if len(wanted) > MAX_FILES or sum(entry.file_size for entry in wanted) > MAX_BYTES:
                raise SpatioRouteError(
                    f"{path} unpacks to more than {MAX_BYTES >> 30} GiB or {MAX_FILES:,} files. {_UNPACK_IT}"
                )
            archive.extractall(folder, wanted)
    except NotImplementedError as error:
        raise SpatioRouteError(
            f"{path} is packed by a method that cannot be read, such as the Deflate64 that Windows uses for large "
            f"archives. {_UNPACK_IT}"
        ) from error
    except RuntimeError as error:
        raise SpatioRouteError(f"{path} needs a password. {_UNPACK_IT}") from error
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise SpatioRouteError(
            f"Cannot read {path} as a ZIP archive: it is cut short or damaged ({error}). "
            "Export, copy or download it again, and let the transfer finish."
        ) from error


def _is_read(name: PurePosixPath, suffixes: Collection[str]) -> bool:
    """Not meshes, nor what macOS adds."""
    return name.suffix.lower() in suffixes and not any(part.startswith(("._", "__MACOSX")) for part in name.parts)
