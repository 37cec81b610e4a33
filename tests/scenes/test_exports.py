import functools
import gc
import json
import shutil
import tempfile
import zipfile
from importlib.util import find_spec

import numpy as np
import pytest

from spatioroute import Scene, SpatialAgent, SpatioRouteError
from spatioroute.scenes.library import stamp
from spatioroute.scenes.readers import archives
from tests.helpers import DATA, needs_data
from tests.scenes import exports
from tests.scenes.exports import DOUBTED, FRAMES, SCENE


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    @functools.cache
    def write(layout):
        layout(folder := tmp_path_factory.mktemp("export") / "my room")
        return folder

    return write


@pytest.mark.parametrize("layout", exports.WITH_DEPTH)
def test_an_export_gives_the_demos_cameras_with_nothing_reread(written, layout):
    scene = Scene(written(layout))
    cameras, depth = scene.cameras, scene.cameras.depth(3).copy()
    assert scene.measurable and np.allclose(cameras.poses, SCENE.cameras.poses[FRAMES], atol=1e-4)
    assert cameras.color_intrinsics == SCENE.cameras.color_intrinsics
    assert layout is exports.nerfstudio or not (scene.notes or depth[DOUBTED].any())
    assert np.allclose(depth[8:], SCENE.cameras.depth(FRAMES[3])[8:], atol=1e-3)


@pytest.mark.weights
@pytest.mark.parametrize("layout", [*exports.WITH_DEPTH, exports.colmap_text])
def test_an_export_gives_the_demos_answers(written, layout):
    context = {"scene": written(layout), "situation": "I am at the door, facing the TV."}
    questions = ["Which way is the sofa?", "How many chairs are there?", "How tall is the table?"]
    way, count, height = SpatialAgent().batch(context | {"question": question} for question in questions)
    assert (way.answer, way.reason, count.answer, count.source) == ("left", None, "three", "geometry")
    assert ("about" in height.answer) == (layout is exports.colmap_text)
    assert float(height.answer.split()[-2]) == pytest.approx(0.74, abs=0.12)


@pytest.mark.skipif(not find_spec("pycolmap"), reason="pycolmap has no wheel for this machine")
def test_colmaps_binary_model_equals_its_text(written):
    text, binary = Scene(written(exports.colmap_text)), Scene(written(exports.colmap_binary) / "sparse/0")
    assert np.allclose(text.cameras.poses, binary.cameras.poses, atol=1e-6) and not binary.cameras.metric


def test_an_archive_opens_and_leaves_nothing_behind(written, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    path = shutil.make_archive(tmp_path / "room", "zip", written(exports.polycam).parent)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/my room/._keyframes", "junk")
        archive.writestr("../../my room/escaped.txt", "text")
    scene = Scene(path)
    assert scene.measurable and len(scene) == len(FRAMES) and len(list(tmp_path.iterdir())) == 2
    del scene
    gc.collect()
    assert not list(scratch.iterdir())


def test_an_archive_that_is_too_large_or_cut_off_is_refused(written, tmp_path, monkeypatch):
    path = tmp_path / "room.r3d"
    shutil.move(shutil.make_archive(tmp_path / "room", "zip", written(exports.record3d)), path)
    assert Scene(path).measurable
    monkeypatch.setattr(archives, "MAX_BYTES", 1000)
    with pytest.raises(SpatioRouteError, match="unpacks to more than"):
        Scene(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(SpatioRouteError, match="as a ZIP archive"):
        Scene(path)


def test_an_unknown_layout_says_what_was_found_and_what_is_read(tmp_path):
    for name in ("room.obj", "room.mtl", "other.obj"):
        (tmp_path / name).write_text("mesh")
    with pytest.raises(SpatioRouteError, match=r"It has: 2 \.obj, 1 \.mtl\..*Polycam"):
        Scene(tmp_path)


@pytest.mark.parametrize(
    ("record", "said"),
    [({"frames": [{"file_path": "../../secret.jpg"}]}, "outside itself"), ({"frames": [{}]}, "no 'file_path'")],
)
def test_a_damaged_export_names_the_cause(tmp_path, record, said):
    (tmp_path / "transforms.json").write_text(json.dumps(record))
    with pytest.raises(SpatioRouteError, match=said):
        Scene(tmp_path / "transforms.json")


@pytest.mark.weights
def test_gps_is_never_stored(written, cli, tmp_path, session_cache):
    assert cli("map", "--scene", written(exports.scanner3d), "--out", tmp_path).code == 0
    assert not any(b"51.4778" in path.read_bytes() for path in [*tmp_path.glob("*.*[gn]"), *session_cache.iterdir()])


@needs_data
@pytest.mark.parametrize("name", ["3d-scanner-app", "arkitscenes/40777060"])
def test_real_exports_open_as_they_are_stated(name):
    scene = Scene(DATA / "phone" / name)
    assert scene.measurable and scene.cameras.checked and not scene.notes


@needs_data
def test_a_real_export_with_no_depth_and_some_empty_files_opens():
    assert len(Scene(DATA / "phone/arkitscenes/41069025").cameras.tracked) > 300


@needs_data
def test_a_roomplan_file_is_a_scene_with_walls_and_doors():
    questions = [
        "How many tables are there?",
        "How big is the room?",
        "How long is the sofa?",
        "From the sofa, how would I walk to the door?",
    ]
    count, area, length, route = SpatialAgent().batch(
        {"scene": DATA / "phone/roomplan/room.json", "question": q} for q in questions
    )
    assert (count.answer, area.answer, length.answer) == ("two", "15 square metres", "1.90 m") and route.route


@pytest.mark.parametrize(("mark", "changed"), [("metadata", "metadata"), ("transforms.json", "train/0.png")])
def test_any_file_that_an_export_is_read_from_changes_its_stamp(tmp_path, mark, changed):
    (tmp_path / "train").mkdir()
    for name in (mark, changed):
        (tmp_path / name).write_text("before")
    before = stamp(tmp_path)
    (tmp_path / changed).write_text("after")
    assert stamp(tmp_path) != before
