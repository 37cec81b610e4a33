import signal
import stat
import subprocess
import sys

import pytest

from spatioroute.files import write_atomically

# Writes a file, and waits for a line of input just before the file is put in its place.
PAUSED_WRITER = """
import sys
from pathlib import Path
from spatioroute.files import write_atomically

sys.addaudithook(lambda event, _: event == "os.rename" and (print(flush=True), input()))
write_atomically(Path(sys.argv[1]), b"the room")
"""


def start_writing(path):
    writer = subprocess.Popen(
        [sys.executable, "-c", PAUSED_WRITER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    writer.stdout.readline()
    return writer


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_what_a_killed_writer_left_is_removed_by_the_next_write(tmp_path, ending):
    (tmp_path / "scene").write_bytes(b"before")
    (tmp_path / ".mine.partial").write_bytes(b"the user's")
    with start_writing(tmp_path / "scene") as writer:
        writer.send_signal(ending)
        writer.wait()
    write_atomically(tmp_path / "other", b"next")
    assert contents(tmp_path) == {"scene": b"before", "other": b"next", ".mine.partial": b"the user's"}


def test_a_write_in_progress_in_another_process_is_left_alone(tmp_path):
    with start_writing(tmp_path / "scene") as writer:
        write_atomically(tmp_path / "other", b"next")
        writer.communicate(b"\n")
    assert writer.returncode == 0
    assert contents(tmp_path) == {"scene": b"the room", "other": b"next"}


def test_a_private_file_stays_private_while_and_after_it_is_replaced(tmp_path):
    (tmp_path / "scene").touch(0o600)
    with start_writing(tmp_path / "scene") as writer:
        modes = [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir() if path.stat().st_size]
        writer.communicate(b"\n")
    assert modes == [0o600] == [stat.S_IMODE((tmp_path / "scene").stat().st_mode)]
