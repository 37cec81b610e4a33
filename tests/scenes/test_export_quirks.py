"""Exports as apps and archivers really write them."""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import OpenEXR
import pytest
from PIL import Image

from spatioroute import Scene, SpatioRouteError
from spatioroute.scenes import library


def write_stray(folder, ticks=12, options=None):
    """Frame n has the grey level 20n + 20, stands at x = n, and has a depth of n + 1 metres."""
    (folder / "depth").mkdir(parents=True)
    with av.open(folder / "rgb.mp4", "w") as video:
        stream = video.add_stream("libx264", 60, width=64, height=48, options={"crf": "1"} | (options or {"bf": "0"}))
        for n in range(10):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 20 * n + 20, np.uint8), "rgb24")
            frame.pts, frame.time_base = ticks * n - 1, Fraction(1, 60)
            video.mux(stream.encode(frame))
            Image.fromarray(np.full((24, 32), 1000 * n + 1000, np.uint16)).save(folder / f"depth/{n:06}.png")
        video.mux(stream.encode())
    rows = "".join(f"{n / 5}, {n:06}, {n}, 0, 0, 1, 0, 0, 0\n" for n in range(10))
    (folder / "odometry.csv").write_text("timestamp, frame, x, y, z, qx, qy, qz, qw\n" + rows)
    (folder / "camera_matrix.csv").write_text("50, 0, 32\n0, 50, 24\n0, 0, 1")
    return folder


def write_zip(tmp_path, separator="/", beside=()):
    folder = write_stray(tmp_path / "scan")
    with zipfile.ZipFile(path := tmp_path / "scan.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.rglob("*"):
            name = separator.join(file.relative_to(tmp_path).parts)
            archive.writestr(*((name + separator, b"") if file.is_dir() else (name, file.read_bytes())))
        for name in beside:
            archive.writestr(name, (folder / "depth/000000.png").read_bytes())
    return path


@pytest.mark.parametrize(("ticks", "options"), [(12, None), (1, None), (2, {"bf": "2"})])
def test_each_stray_picture_has_its_own_pose_and_depth(tmp_path, ticks, options):
    scene = Scene(write_stray(tmp_path, ticks, options))
    assert len(scene) == 10
    for index, picture in scene.read([0, 4, 9]).items():
        assert (
            round(np.mean(picture) / 20) - 1 == scene.stated.poses[index, 0, 3] == scene.stated.depth(index)[0, 0] - 1
        )


def write_record3d(folder, channels):
    for name in ("rgb", "depth"):
        (folder / name).mkdir()
    for n in range(2):
        Image.new("RGB", (64, 48)).save(folder / f"rgb/{n}.jpg")
        OpenEXR.File({}, dict(channels)).write(str(folder / f"depth/{n}.exr"))
    record = {"K": [50, 0, 0, 0, 50, 0, 32, 24, 1], "w": 64, "h": 48, "poses": [[0, 0, 0, 1, 0, 0, 0]] * 2}
    (folder / "metadata.json").write_text(json.dumps(record))
    return folder


@pytest.mark.parametrize(("name", "kind"), [("R", "f4"), ("R", "f2"), ("Y", "f4"), ("Z", "f4")])
def test_an_exr_with_one_channel_is_read(tmp_path, name, kind):
    metres = np.linspace(1, 3, 24 * 32).reshape(24, 32).astype(kind)
    assert np.array_equal(Scene(write_record3d(tmp_path, {name: metres})).stated.depth(1), metres)


@pytest.mark.parametrize("kept", [0, 50, -10])
def test_a_damaged_exr_loses_only_its_own_depth(tmp_path, capfd, kept):
    write_record3d(tmp_path, {"R": np.ones((24, 32), "f4")})
    (tmp_path / "depth/0.exr").write_bytes((tmp_path / "depth/0.exr").read_bytes()[:kept])
    cameras = Scene(tmp_path).stated
    assert cameras.depth(0) is None and cameras.depth(1).all()
    assert not capfd.readouterr().out  # `--json` and the MCP server own stdout.


def test_a_metadata_file_alone_is_not_record3d_where_dots_are_resolved_as_text(tmp_path, monkeypatch):
    """Windows resolves `rgbd/..` without looking for `rgbd`."""
    glob = Path.glob
    monkeypatch.setattr(Path, "glob", lambda folder, pattern: glob(folder, os.path.normpath(pattern)))
    Image.new("RGB", (64, 48)).save(tmp_path / "0.jpg")
    (tmp_path / "metadata.json").write_text("{}")
    assert len(Scene(tmp_path)) == 1


def test_a_zip_with_backslashes_is_the_posed_scan(tmp_path):
    assert Scene(write_zip(tmp_path, "\\")).measurable


@pytest.mark.parametrize("beside", [["README.txt"], ["LICENSE", "info.json"], ["preview.png"]])
def test_files_beside_the_folder_do_not_hide_the_scan(tmp_path, beside):
    path = write_zip(tmp_path, beside=beside)
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "unpacked")
    assert Scene(path).measurable and Scene(tmp_path / "unpacked").measurable


@pytest.mark.parametrize(("mode", "found"), [("RGB", "scans/room"), ("I;16", "video/room.mp4")])
def test_a_folder_of_photos_beside_other_files_is_a_scene_but_label_maps_are_not(tmp_path, mode, found):
    for name in ("scans/room/inner", "video"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("scans/room/room.txt", "video/room.mp4"):
        (tmp_path / name).touch()
    Image.new(mode, (8, 8)).save(tmp_path / "scans/room/inner/0.png")
    assert library.find("room", tmp_path) == tmp_path / found


@pytest.mark.parametrize(
    ("offset", "byte", "said"), [(10, 9, "Deflate64.*Unpack it yourself"), (8, 1, "password.*Unpack it yourself")]
)
def test_a_zip_that_python_cannot_unpack_says_what_to_do(tmp_path, offset, byte, said):
    data = bytearray((path := write_zip(tmp_path)).read_bytes())
    data[data.rindex(b"PK\1\2", 0, data.rindex(b"odometry.csv")) + offset] = byte  # Its method, or its flags.
    path.write_bytes(data)
    with pytest.raises(SpatioRouteError, match=said):
        Scene(path)


def test_a_zip_that_is_cut_short_says_what_to_do(tmp_path):
    path = write_zip(tmp_path)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(SpatioRouteError, match=r"cut short.*download it again"):
        Scene(path)


def test_what_a_killed_process_unpacked_is_removed_by_the_next_run_and_no_sooner(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    script = "import sys, spatioroute; scene = spatioroute.Scene(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", script, write_zip(tmp_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        Scene(tmp_path / "scan")
        assert list(scratch.rglob("rgb.mp4"))
        other.kill()
        other.wait()
    Scene(tmp_path / "scan")
    assert not list(scratch.iterdir())


def test_a_missing_scene_lists_no_folder_until_its_error_is_shown(tmp_path):
    with pytest.raises(library.SceneNotFoundError) as raised:
        library.find(str(tmp_path / "kitchen.mov"), None)
    (tmp_path / "kitchen.mp4").touch()
    assert str(raised.value).endswith("Did you mean kitchen.mp4?")
