import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from spatioroute import LiveScene, Scene, SpatialAgent
from spatioroute.mapping.floor.plan import Cell
from spatioroute.mapping.tracking.describing import Describer
from spatioroute.mapping.tracking.floor import scanned_plan
from spatioroute.mapping.tracking.tracker import Tracker
from spatioroute.mapping.tracking.views import GRID, View, Views, on_grid
from spatioroute.models.vision.detection import Network
from spatioroute.models.vision.detector import Detections, Detector
from spatioroute.scenes.cameras import distinct_views
from spatioroute.scenes.library import DEMO
from tests.helpers import solid
from tests.scenes.layouts import K

SCENE = Scene(DEMO)
SOFA = np.array([[-3.456, -1.329, 0], [-2.518, 0.99, 0.804]])


def views():
    cameras = SCENE.cameras
    for index, image in SCENE.read(cameras.tracked).items():
        depth = on_grid(cameras.depth(index), cameras.depth_intrinsics, cameras.color_intrinsics)
        yield View.of(index, cameras.poses[index], cameras.color_intrinsics, depth, image)


def test_a_detection_that_other_frames_do_not_share_is_dropped():
    tracker = Tracker(["sofa", "tv"])
    for view in views():
        shown = np.argwhere(((view.points() > SOFA[0] + 0.03) & (view.points() < SOFA[1])).all(axis=2))[:, ::-1] / GRID
        found = [([*shown.min(axis=0), *shown.max(axis=0)], [0.8, 0])] if len(shown) > 50 else []
        found += [([0.1, 0.05, 0.3, 0.3], [0, 1.0])] * (view.number in (5, 6))
        columns = (np.array([row[n] for row in found]).reshape(-1, width) for n, width in ((0, 4), (1, 2)))
        tracker.add(view, Detections(*columns))
    (only,) = Describer(tracker).objects().values()
    assert only.name == "sofa" and np.abs(np.array([only.min, only.max]) - SOFA).max() < 0.3 and len(only.frames) > 8
    assert abs(max(only.size) - 2.3) < 0.3 and not only.partial


def test_a_pause_in_the_scan_takes_one_frame():
    poses = SCENE.cameras.poses[[0] * 50 + [10, 20, 30]]
    assert distinct_views(Scene([DEMO / "color/0.jpg"] * 53, poses=poses, intrinsics=K).cameras) == [0, 50, 51, 52]


def test_a_scanned_plan_has_walls_furniture_and_floor_and_what_was_not_seen_is_not_free():
    all_views, few = Views(), Views()
    for view in views():
        all_views.add(view)
        if view.number < 3:
            few.add(view)
    plan, part = scanned_plan(all_views, 0, [], False), scanned_plan(few, 0, [], False)
    assert plan.at(SOFA.mean(axis=0)[:2]) == Cell.OBSTACLE and plan.at(np.array([-1.6, 0])) == Cell.FREE
    assert (plan.at(plan.line(np.zeros(2), np.array([-9.0, 2]))) == Cell.WALL).any()
    assert 0 < (part.cells == Cell.FREE).sum() < (plan.cells == Cell.FREE).sum() * 0.7
    assert not scanned_plan(all_views, None, [], False).has_floor


@pytest.mark.weights
def test_a_scan_of_nothing_says_so(cli, tmp_path):
    scan = shutil.copytree(DEMO, tmp_path / "scan")
    for path in (scan / "color").iterdir():
        path.unlink() if int(path.stem) > 5 else solid("gray", (640, 480)).save(path)
    run = cli("map", "--scene", scan, "--out", tmp_path / "map")
    assert run.code == 0 and "No objects were found" in run.err


@pytest.mark.weights
def test_a_second_process_measures_without_mapping_and_without_torch():
    SpatialAgent().rooms.get("demo").map()
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "spatioroute",
        "ask",
        "Which way is the sofa?",
        "--scene",
        "demo",
        "--pose=0,-1.2,90",
    ]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert run.stdout == "left\n" and not re.search(
        r"\| +(torch|scipy|matplotlib|spatioroute.mapping.tracking.mapper)\n", run.stderr
    )


@pytest.mark.weights
def test_the_demos_map(cli, tmp_path):
    assert cli("map", "--scene", "demo", "--out", tmp_path).code == 0
    found = json.loads((tmp_path / "objects.json").read_text())
    assert Counter(thing["name"] for thing in found) == {
        "chair": 3,
        "plant": 3,
        "table": 1,
        "sofa": 1,
        "tv": 1,
        "refrigerator": 1,
        "door": 1,
    }
    run = cli(
        "ask",
        "Which way is the sofa?",
        "--scene",
        "demo",
        "--objects",
        tmp_path / "objects.json",
        "--pose=0,-1.2,90",
        "--show",
        tmp_path / "a.png",
    )
    assert run.out == "left\n" and (tmp_path / "a.png").stat().st_size > 10_000


@pytest.mark.weights
def test_a_live_scene_detects_each_frame_once_and_finds_what_comes_into_view(monkeypatch, empty_cache):
    embed, looks = Network.embed_boxes, []
    monkeypatch.setattr(Network, "embed_boxes", lambda self, image: looks.append(1) or embed(self, image))
    agent, live = SpatialAgent(), LiveScene(intrinsics=np.diag([2, 2, 1, 1]) @ K)
    names = []
    for indices in ([0, 1, 2, 3], [21, 22, 23, 24]):
        for index, image in SCENE.read(indices).items():
            live.add(image, SCENE.cameras.depth(index), SCENE.cameras.poses[index])
        names.append({found.name for found in agent.rooms.get(live).map(["guitar"]).objects})
    assert len(looks) == len(live.snapshot().keyframes) and "door" in names[1] - names[0] and "guitar" not in names[1]


@pytest.mark.weights
def test_any_name_given_to_find_is_looked_for(cli, tmp_path, monkeypatch):
    call, asked = Detector.detect, set()
    monkeypatch.setattr(Detector, "detect", lambda self, *given: asked.update(given[-1]) or call(self, *given))
    run = cli("map", "--scene", "demo", "--out", tmp_path, "--find", "dining table", "--find", "wall clock")
    names = [found["name"] for found in json.loads((tmp_path / "objects.json").read_text())]
    assert asked >= {"dining table", "wall clock"} and "Looked for 'wall clock'" in run.err
    assert names.count("table") + names.count("dining table") == 1


@pytest.mark.weights
def test_many_new_names_at_once_are_each_looked_for_in_every_frame(monkeypatch):
    detect, names = Detector.detect, [f"gadget {letter}" for letter in "abcdefghijklmnopqrtuvwxy"]
    monkeypatch.setattr(
        Detector,
        "detect",
        lambda self, *given: detect(self, *given[:2], ["sofa"] if given[2][0] in names else given[2]),
    )
    monkeypatch.setattr("spatioroute.mapping.detected.join_found", lambda known, further: list(further))
    room = SpatialAgent(matcher="none").rooms.get("demo")
    room.map()
    with ThreadPoolExecutor(len(names)) as pool:
        maps = list(pool.map(lambda name: room.map(find=[name]), names))
    (found,) = {tuple((found.min, found.max, found.frames) for found in own.objects) for own in maps}
    assert found
