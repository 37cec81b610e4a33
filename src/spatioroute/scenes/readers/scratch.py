"""Temporary folders for pictures of a room. One that a killed process left behind is removed by the next run."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

_PREFIX = ".spatioroute-scratch-"


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty private folder under `parent`, or under the system's temporary folder, and then remove it.

    Its owner holds a lock, which the system releases however the process ends.
    """
    remove_abandoned(parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as root,
        FileLock(Path(root, "lock"), thread_local=False),
    ):
        # It is made once the lock is held, so that no other process can take it for abandoned.
        (folder := Path(root, "files")).mkdir()
        yield folder


def remove_abandoned(parent: Path | None = None) -> None:
    """Remove the scratch folders under `parent`, or under the system's temporary folder, whose owner has died."""
    for root in (parent or Path(tempfile.gettempdir())).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # It is in use, or it is another user's.
            if not root.is_symlink() and (root / "files").exists():
                with FileLock(root / "lock", blocking=False):
                    shutil.rmtree(root / "files")
                shutil.rmtree(root)
