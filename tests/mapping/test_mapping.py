import json
from collections import Counter

import numpy as np
import pytest

from spatioroute import LiveScene, Scene, SpatialAgent
from spatioroute.mapping.mapper import well_spread
from spatioroute.mapping.matching import find_objects
from spatioroute.mapping.point_cloud import PointCloud
from spatioroute.models.vision.detection import Network
from spatioroute.models.vision.detector import Detections, Detector
from spatioroute.scenes.library import DEMO
from tests.scenes.layouts import K

SCENE = Scene(DEMO)
SOFA = np.array([[-3.456, -1.329, 0], [-2.518, 0.99, 0.804]])


def test_a_detection_that_other_frames_do_not_share_is_dropped():
    cameras = SCENE.cameras
    cloud = PointCloud.of(cameras, {index: cameras.local_points(index) for index in cameras.tracked})
    sofa = ((cloud.points > SOFA[0] + [0.03, 0, 0]) & (cloud.points < SOFA[1])).all(axis=1)
    detections = []
    for number, (pixels, visible) in enumerate(zip(cloud.pixels, cloud.visible, strict=True)):
        shown = pixels[sofa & visible]
        found = [([*shown.min(axis=0), *shown.max(axis=0)], [0.8, 0])] if len(shown) > 50 else []
        found += [([0.1, 0.05, 0.3, 0.3], [0, 1.0])] * (number in (5, 6))
        detections.append(
            Detections(*(np.array([row[n] for row in found]).reshape(-1, width) for n, width in ((0, 4), (1, 2))))
        )
    (only,) = find_objects(cloud, detections, ["sofa", "tv"])
    assert only.name == "sofa" and np.abs(np.array([only.min, only.max]) - SOFA).max() < 0.3 and len(only.frames) > 8


def test_a_pause_in_the_scan_takes_one_frame():
    poses = SCENE.cameras.poses[[0] * 50 + [10, 20, 30]]
    assert well_spread(Scene([DEMO / "color/0.jpg"] * 53, poses=poses, intrinsics=K).cameras, 8) == [0, 50, 51, 52]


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
    assert len(looks) == 8 and "door" in names[1] - names[0] and "guitar" not in names[1]


@pytest.mark.weights
def test_any_name_given_to_find_is_looked_for(cli, tmp_path, monkeypatch):
    call, asked = Detector.__call__, set()
    monkeypatch.setattr(
        Detector, "__call__", lambda self, image, names: asked.update(names) or call(self, image, names)
    )
    run = cli("map", "--scene", "demo", "--out", tmp_path, "--find", "desk", "--find", "wall clock")
    names = [found["name"] for found in json.loads((tmp_path / "objects.json").read_text())]
    assert asked >= {"desk", "wall clock"} and "Looked for 'wall clock'" in run.err
    assert names.count("table") + names.count("desk") == 1
