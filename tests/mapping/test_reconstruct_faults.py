"""Reconstruction with a zoom, a noisy solver, a killed process, and an output folder that already exists."""

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from spatioroute import Scene
from spatioroute.cache import Cache
from spatioroute.mapping.reconstruction import cached, completing, sfm
from spatioroute.mapping.reconstruction.result import Reconstruction
from spatioroute.mapping.reconstruction.saving import save
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.library import DEMO
from tests.helpers import DATA, needs_data
from tests.mapping.test_reconstruct import similarity_error, sparse
from tests.scenes.layouts import DEPTHS, IMAGES, POSES, K

needs_colmap = pytest.mark.skipif(not find_spec("pycolmap"), reason="pycolmap has no wheel for this machine")
LENS = Intrinsics.of(K, (320, 240))


def zoomed(image, factor, resample=Image.Resampling.BICUBIC):
    middle = np.array(image.size) / 2
    return image.resize(image.size, resample, (*(middle - middle / factor), *(middle + middle / factor)))


def on_start(tmp_path, monkeypatch, code):
    """Have every new Python process run `code` first."""
    (tmp_path / "sitecustomize.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])))


@needs_data
@needs_colmap
@pytest.mark.weights
def test_a_video_that_zooms_halfway_gets_a_camera_for_each_zoom():
    frames = Scene(DATA / "kitchen.mp4").sample(80)
    result = completing.completed(Scene([zoomed(f, 1.5 if n >= 40 else 1) for n, f in enumerate(frames.values())]))
    true = Scene(DATA / "kitchen").cameras.poses[:, :3, 3]
    path = np.column_stack([np.interp(list(frames), 4 * np.arange(len(true)), axis) for axis in true.T])
    assert len(result.poses) >= 70
    assert similarity_error(np.array(list(result.poses.values()))[:, :3, 3], path[list(result.poses)]) < 0.08
    assert result.zooms[max(result.poses)].focal[0] / result.lens.focal[0] == pytest.approx(1.5, rel=0.05)


def test_a_zoomed_frame_is_mapped_and_saved_in_the_widest_camera(tmp_path, monkeypatch):
    images, metres = list(IMAGES), [(depth / 1000).astype(np.float32) for depth in DEPTHS]
    images[3] = zoomed(images[3], 2)
    metres[3] = np.asarray(zoomed(Image.fromarray(metres[3]), 2, Image.Resampling.NEAREST))
    placed = {n: sparse(metres[n], POSES[n], 0.2, np.random.default_rng(0)) for n in range(4)}
    solved = sfm.Solved({0: LENS, 1: LENS, 2: LENS, 3: LENS.zoomed(2)}, [0, 1, 2, 3], placed)
    monkeypatch.setattr(completing, "solve", lambda *_: solved)
    source = Scene(images)
    result = completing.completed(source, lambda image: metres[images.index(image)])
    save(source, result, tmp_path / "scan")
    monkeypatch.setattr(completing, "completed", lambda _: result)
    for scene in (Scene(tmp_path / "scan"), cached.measurable(source, Cache(tmp_path / "cache"))):
        picture, depth, middle = np.asarray(scene.read([3])[3], float), scene.cameras.depth(3), np.s_[64:176, 84:236]
        assert np.abs(picture - IMAGES[3])[middle].mean() < 4 and picture[:50].max() < 5
        assert np.mean(depth > 0) == pytest.approx(0.25, abs=0.02)
        assert np.median(np.abs(depth - DEPTHS[3][::2, ::2] / 1000)[depth > 0]) < 0.03


@needs_colmap
def test_a_warning_on_the_solvers_stdout_does_not_stop_the_work(tmp_path, monkeypatch):
    on_start(tmp_path, monkeypatch, r"import os; os.write(1, b'CHOLMOD warning: not positive definite\n\xff, cut, o')")
    assert len(sfm.solve(Scene(list(Scene(DEMO).read(range(8)).values()))).placed) >= sfm.LEAST_FRAMES


@needs_colmap
@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_pycolmap_and_the_pictures_go_with_a_process_that_is_killed(tmp_path, monkeypatch, end):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    # Its first step says that it has begun, and then never ends, like a long solve that prints nothing.
    stall = "import sys, time, pycolmap\n"
    stall += "pycolmap.extract_features = lambda *_: (print('progress: Stalled,1,1', flush=True), time.sleep(999))"
    script = f"""
import os, logging, pathlib, sys
from spatioroute import Scene
from spatioroute.mapping.reconstruction import sfm
logging.basicConfig(level="INFO", stream=sys.stdout)
pathlib.Path("sitecustomize.py").write_text({stall!r})
os.environ["PYTHONPATH"] = os.getcwd()
sfm.solve(Scene(list(Scene({str(DEMO)!r}).read(range(8)).values())))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, cwd=tmp_path) as parent:
        assert any("Stalled" in line for line in parent.stdout) and list(scratch.rglob("*.jpg"))
        (solver,) = psutil.Process(parent.pid).children()
        getattr(parent, end)()
    if psutil.wait_procs([solver], timeout=30)[1] and solver.status() != psutil.STATUS_ZOMBIE:
        solver.kill()
        pytest.fail("pycolmap ran on.")
    assert not list(scratch.rglob("*.jpg"))
    Scene(DEMO)
    assert not list(scratch.iterdir())


def test_an_empty_folder_is_filled_where_no_rename_can_replace_one(tmp_path, monkeypatch):
    """So it is on Windows, and for a mount."""

    def refusing(move):
        def checked(source, target):
            if Path(target).is_dir():
                raise PermissionError(target)
            return move(source, target)

        return checked

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    save(Scene(IMAGES), Reconstruction([0], {0: POSES[0]}, LENS, {0: DEPTHS[0] / 1000}, True), tmp_path)
    assert Scene(tmp_path).measurable and not list(tmp_path.glob(".*"))
