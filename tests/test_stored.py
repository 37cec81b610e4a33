"""What a release wrote must open, whole, in every later one. Never regenerate these samples."""

import json

from spatioroute import LiveScene, Scene
from spatioroute.evals.runs.folder import find_runs
from spatioroute.mapping.supplied import read_maps
from tests.helpers import ROOT

STORED = ROOT / "tests/stored"


def test_a_run_of_format_1(cli, tmp_path):
    (run,) = find_runs([STORED / "run-1"])
    assert [run.predictions()[item.key]["answer"] for item in run.items()] == ["three", "left"]
    (summary,) = json.loads(cli("report", STORED / "run-1", "--json", "--html", tmp_path / "page.html").out)
    assert summary["runs"]["geometry"]["scores"]["Overall"]["value"] == 100


def test_a_map_of_format_1():
    room = read_maps(STORED / "map-1.json")
    assert len(room.objects) == 11 and all(found.frames and found.confidence for found in room.objects)


def test_a_reconstruction_of_format_1():
    scene = Scene(STORED / "reconstruction-1")
    assert (len(scene), scene.cameras.tracked, scene.cameras.metric) == (3, [0, 2], False)
    assert len(scene.cameras.points(2)) > 100


def test_a_live_scene_of_format_1():
    live = LiveScene.load(STORED / "live-1")
    now = live.snapshot()
    assert (live.name, [frame.time for frame in now.frames], len(now.keyframes)) == ("hall", [10, 11, 12, 13], 3)
    assert now.corrections == ("nickname sofa 1 as my seat",) and live.snapshot().scene.measurable
    assert live.tracker_state.identities.entries["sofa 1"].found.last_seen == 13
