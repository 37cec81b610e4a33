import json
import subprocess
import sys
import threading
from collections import Counter

import numpy as np
import pytest

from spatioroute import LiveScene, Scene, SpatialAgent, SpatioRouteError
from spatioroute.geometry.poses import FORWARD_CAMERA
from spatioroute.live import snapshot
from spatioroute.scenes.library import DEMO
from spatioroute.tools import scene_tools
from tests.helpers import DATA, FakeModel, needs_data, solid

K = [[520, 0, 320], [0, 520, 240], [0, 0, 1]]


def frames_of(path):
    scene = Scene(path)
    return [
        (image, scene.cameras.depth(i), scene.cameras.poses[i])
        for i, image in scene.read(scene.cameras.tracked).items()
    ]


FRAMES = frames_of(DEMO)


def fed(frames, live=None, start=0, **options):
    live = LiveScene("home", intrinsics=K, **options) if live is None else live
    for number, frame in enumerate(frames):
        live.add(*frame, time=start + number)
    return live


def places(agent, live):
    room = agent.rooms.get(live).map()
    return dict(zip(room.ids, room.centres, strict=True))


@pytest.mark.usefixtures("scripted")
def test_ids_stay_with_their_objects_and_objects_outlive_their_frames():
    agent, live, first = SpatialAgent(), LiveScene(intrinsics=K, capacity=4), {}
    for number, frame in enumerate(FRAMES):
        live.add(*frame, time=number)
        for own, centre in places(agent, live).items():
            assert np.linalg.norm(first.setdefault(own, centre)[:2] - centre[:2]) < 0.7, own
    names = Counter(agent.rooms.get(live).map().names)
    assert len(live) == 4 and (names["chair"], names["sofa"], names["door"], names["tv"]) == (3, 1, 1, 1)


@needs_data
@pytest.mark.weights
@pytest.mark.parametrize("asked_between", [True, False])
def test_a_moved_sofa_is_one_sofa_and_a_chair_that_was_taken_has_gone(asked_between, tmp_path):
    agent, live = SpatialAgent(), fed(frames_of(DATA / "moved/before"))
    before = places(agent, live) if asked_between else {}
    after = places(agent, fed(frames_of(DATA / "moved/after"), live, start=600))
    true = next(box for box in json.loads((DATA / "moved/objects.json").read_text())["after"] if box["name"] == "sofa")
    assert np.linalg.norm(after["sofa 1"] - np.add(true["min"], true["max"]) / 2) < 0.4
    assert Counter(own.rpartition(" ")[0] for own in after if own.startswith(("sofa", "chair"))) == {
        "sofa": 1,
        "chair": 3,
    }
    assert not before or (
        set(after) < set(before)
        and all(np.linalg.norm(before[own] - after[own]) < 0.3 for own in set(after) - {"sofa 1"})
    )
    live.save(tmp_path)
    for scene in (live, tmp_path):
        changes, stayed = agent.batch(
            {"scene": scene, "question": text} for text in ("What has moved?", "Has the table been moved?")
        )
        assert (changes.answer, stayed.answer) == (
            "sofa and chair",
            "no",
        ) and "A chair has gone from by the table" in changes.sentence


@pytest.mark.usefixtures("scripted")
def test_the_asker_is_the_newest_camera_and_frames_carry_time():
    agent, live = SpatialAgent(model=FakeModel()), fed(FRAMES)
    live.add(*FRAMES[3], time=200)

    def ask(question):
        return agent.invoke({"scene": live, "question": question})

    sofa = ask("Which way is the sofa?")
    assert sofa.answer == "forward" and np.allclose(sofa.pose[:2], FRAMES[3][2][:2, 3], atol=1e-3)
    assert "sofa" in ask("What do you see now?").answer and "door" not in ask("What do you see now?").answer
    assert (ask("When did you last see the sofa?").answer, ask("When did you last see the door?").answer) == (
        "now",
        "3 minutes ago",
    )
    assert ask("What has moved?").answer == "nothing"
    live.add(*FRAMES[22], time=100)  # Late.
    assert ask("Which way is the sofa?").pose == sofa.pose
    live.add(*FRAMES[3][:2], None, time=201)  # Lost.
    assert (
        ask("Which way is the sofa?").reason == "no_position"
        and "I count 3 chairs." in ask("How many chairs are there?").sentence
    )
    live.set_pose((0, -1.2, 90))
    assert ask("Which way is the sofa?").answer == "left"


@pytest.mark.usefixtures("scripted")
def test_frames_seen_before_cost_no_detection_and_no_memory():
    agent, live = SpatialAgent(), fed(FRAMES)
    before, kept = places(agent, live), len(live.snapshot().keyframes)
    agent.models.detector.seen.clear()
    fed([(image.point(lambda v: v + 1), depth * 1.004, pose) for image, depth, pose in FRAMES], live, start=100)
    assert places(agent, live).keys() == before.keys() and len(live.snapshot().keyframes) == kept
    assert not agent.models.detector.seen


def test_a_view_that_keeps_changing_is_not_kept_for_ever(monkeypatch):
    monkeypatch.setattr(snapshot, "_MAX_OUTDATED", 10)
    _, depth, pose = FRAMES[0]
    live = fed([(solid("red", (640, 480)), depth * (1 + number % 2), pose) for number in range(60)])
    assert 3 <= len(live.snapshot().keyframes) <= 11


@pytest.mark.weights
def test_another_process_gives_the_same_answers_and_ids(tmp_path):
    agent, live = SpatialAgent(), fed(FRAMES[::-1])
    agent.rooms.get(live).correct("nickname chair 2 as reading chair")
    questions = ["How far is the reading chair?", "Which way is the door?", "When did you last see the TV?"]
    answers = [agent.invoke({"scene": live, "question": question}) for question in questions]
    live.save(tmp_path / "home")
    command = [sys.executable, "-m", "spatioroute", "ask", "--scene", tmp_path / "home", "--json"]
    lines = subprocess.run(
        command, input="\n".join(questions), capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert [(a["sentence"], a["objects"]) for a in map(json.loads, lines)] == [(a.sentence, a.objects) for a in answers]
    assert answers[0].objects[0]["id"] == "chair 2"


def test_a_save_that_is_killed_leaves_the_one_before(tmp_path, monkeypatch):
    live = fed(FRAMES[:3])
    live.save(tmp_path)
    fed(FRAMES[3:6], live, start=3)

    def killed(path, data):
        path.open("wb").write(data[:1000])
        raise KeyboardInterrupt

    monkeypatch.setattr("pathlib.Path.write_bytes", killed)
    with pytest.raises(KeyboardInterrupt):
        live.save(tmp_path)
    assert len(LiveScene.load(tmp_path)) == 3


def test_a_damaged_save_or_none_is_refused(tmp_path):
    with pytest.raises(SpatioRouteError, match="holds no saved scene"):
        LiveScene.load(tmp_path)
    (tmp_path / "live-scene.safetensors").write_bytes(b"half")
    with pytest.raises(SpatioRouteError, match="is damaged"):
        LiveScene.load(tmp_path)


@pytest.mark.parametrize("policy", ["geometry", "route-r"])
def test_an_empty_live_scene_answers_unknown(policy):
    agent, live = SpatialAgent(policy, model=FakeModel()), LiveScene(intrinsics=K)
    assert (
        agent.graph.invoke({"scene": agent.add_scene(live), "question": "What color is the sofa?"})["answer"]
        == "unknown"
    )


def test_with_no_poses_what_is_seen_now_is_the_newest_frame():
    live = LiveScene()
    for color in ("red", "green"):
        live.add(solid(color))
    answer = SpatialAgent(model=FakeModel()).invoke({"scene": live, "question": "What do you see now?"})
    assert (answer.answer, answer.frames) == ("green", [1])


@pytest.mark.usefixtures("scripted")
def test_questions_during_add_see_whole_states():
    agent, live = SpatialAgent(), fed(FRAMES[:4])
    feeder = threading.Thread(target=fed, args=(FRAMES[4:], live, 4))
    feeder.start()
    while feeder.is_alive():
        answers = agent.batch([{"scene": live, "question": "How far is the sofa?"}] * 2)
        assert [answer.source for answer in answers] == ["geometry"] * 2
    assert "I count 3 chairs." in agent.invoke({"scene": live, "question": "How many chairs are there?"}).sentence


OTHER_AXES = [np.diag([1.0, -1, -1, 1]), np.linalg.inv(FORWARD_CAMERA)]


@pytest.mark.usefixtures("scripted")
@pytest.mark.parametrize("axes", OTHER_AXES, ids=["opengl", "body"])
def test_a_heading_that_is_set_does_not_take_the_axes_of_the_frames(axes, tmp_path):
    agent, live = SpatialAgent(), fed([(image, depth, pose @ axes) for image, depth, pose in FRAMES[:8]])
    for pose in ((1, 1, 90), ((1, 1, 0), (0, 0, 0.5**0.5, 0.5**0.5))):
        live.set_pose(pose)
        live.save(tmp_path)
        assert np.allclose([agent.rooms.get(own).map().here for own in (live, LiveScene.load(tmp_path))], (1, 1, 90))


@pytest.mark.usefixtures("scripted")
def test_a_correction_to_a_loaded_scene_is_saved_with_it(tmp_path):
    fed(FRAMES[:8]).save(tmp_path / "first")
    agent, live = SpatialAgent(), LiveScene.load(tmp_path / "first")
    correct = next(tool for tool in scene_tools(agent) if tool.name == "correct_map")
    assert "Kept" in correct.invoke({"scene": agent.add_scene(live), "correction": "add dock at 0, 0 size 1, 1, 1"})
    live.save(tmp_path / "second")
    assert "dock" in SpatialAgent().rooms.get(tmp_path / "second").map().names


def test_a_scene_that_was_not_loaded_does_not_destroy_the_one_in_its_folder(tmp_path):
    fed(FRAMES[:4]).save(tmp_path)
    LiveScene.load(tmp_path).save(tmp_path)
    forgetful = fed(FRAMES[:1])
    for _ in range(2):
        forgetful.save(tmp_path)
    (kept,) = tmp_path.glob("replaced-*")
    assert (len(LiveScene.load(tmp_path)), len(LiveScene.load(kept))) == (1, 4)


@pytest.mark.parametrize(("time", "cause"), [(10, "one clock"), (1.8e18, "smaller unit")])
def test_a_time_from_another_clock_is_refused(time, cause):
    live = fed(FRAMES[:1], start=1.8e9)
    with pytest.raises(SpatioRouteError, match=cause):
        live.add(*FRAMES[1], time=time)


@pytest.mark.parametrize("given", [np.ravel(K), np.column_stack([K, [0, 0, 0]]).ravel()])
def test_intrinsics_may_be_as_ros_gives_them(given):
    assert np.array_equal(LiveScene(intrinsics=given).snapshot().rig.matrix, K)
