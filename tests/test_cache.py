"""The disk cache where an open file can be neither deleted nor replaced, as on Windows."""

import os
from pathlib import Path

import pytest

from spatioroute.cache import Disk


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """Room for two entries of 1,000 bytes. It holds one, "open", which another process is reading."""
    disk = Disk(tmp_path)
    disk.capacity = 2500
    disk.store("open", bytes(1000))
    ((_, _, held),) = disk.entries()
    os.utime(held, (0, 0))

    def refusing(method):
        def call(*paths, **options):
            if held in paths:
                raise PermissionError(13, "The file is being used by another process")
            return method(*paths, **options)

        return call

    monkeypatch.setattr(Path, "unlink", refusing(Path.unlink))
    monkeypatch.setattr(Path, "replace", refusing(Path.replace))
    return disk


def test_eviction_passes_over_an_open_entry(disk):
    for key in "abc":
        disk.store(key, bytes(1000))
    assert len(disk.entries()) == 2 and disk.load("open")


def test_storing_over_an_open_entry_does_not_turn_the_cache_off(disk):
    disk.store("open", bytes(1000))
    disk.store("next", b"kept")
    assert disk.load("next") == b"kept"


def test_clearing_deletes_the_rest_and_names_what_it_could_not(disk, caplog):
    disk.store("next", b"gone")
    disk.clear()
    assert disk.load("next") is None and "1 of the cache's entries" in caplog.text
