"""A live scene with bad stamps, jumping poses, several savers, and more than it can map."""

import threading

import numpy as np
import pytest

from spatioroute import LiveScene, SpatialAgent, SpatioRouteError
from tests.live.test_live import FRAMES, K, fed

pytestmark = pytest.mark.usefixtures("scripted")


def ask(scene, question, agent=None):
    return (agent or SpatialAgent()).invoke({"scene": scene, "question": question})


def stamped(stamps):
    live = LiveScene(intrinsics=K)
    for frame, stamp in zip(FRAMES, stamps, strict=False):
        live.add(*frame, time=stamp)
    return live


def shifted(frames, x=0, z=0, degrees=0):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    motion = np.array([[cos, -sin, 0, x], [sin, cos, 0, 0], [0, 0, 1, z], [0, 0, 0, 1]])
    return [(image, depth, motion @ pose) for image, depth, pose in frames]


@pytest.mark.parametrize(
    "stamps",
    [
        [0, 0.5, 31, 1.5],
        [0, 10, 500, 30, 40, 50],
        [99, 1, 2, 3],
        [0, 1, 1.8e9, 3, 4],
        [0, 1, -50, 3, 4],
        [0, 0, 30, 0, 0],
    ],
    ids=["ahead", "slow", "first", "years ahead", "behind", "among equals"],
)
def test_one_bad_stamp_is_harmless(stamps):
    live = stamped(stamps)
    assert np.allclose(ask(live, "Which way is the sofa?").pose[:2], FRAMES[len(stamps) - 1][2][:2, 3], atol=1e-3)
    assert SpatialAgent().rooms.get(live).map().history.now == pytest.approx(stamps[-1], abs=1e-3)
    assert max(live.snapshot().until.values()) == pytest.approx(stamps[-1], abs=1e-3)


@pytest.mark.parametrize("stamp", [0, 1.8e9])
def test_equal_stamps_keep_their_order(stamp):
    live, agent = stamped([stamp] * 37), SpatialAgent()
    sofa = ask(live, "When did you last see the sofa?", agent)
    assert sofa.answer == "earlier" and "same time" in sofa.notes[0]
    seen = [ask(scene, "What do you see now?", agent).sentence for scene in (live, stamped(range(37)))]
    assert seen[0] == seen[1]


@pytest.mark.parametrize("asked_each_frame", [False, True])
@pytest.mark.parametrize("jump", [{"x": 0.4, "degrees": 5}, {"x": 3, "degrees": 90}])
def test_the_map_follows_a_jump_in_the_poses(jump, asked_each_frame, tmp_path):
    agent, live = SpatialAgent(), fed(FRAMES[:10] + FRAMES[8::-1])
    before = agent.rooms.get(live).map()
    after = shifted(FRAMES[:10], **jump)
    for time, frame in enumerate(after, 100):
        live.add(*frame, time=time)
        if asked_each_frame:
            agent.rooms.get(live).map()
    changes = ask(live, "What has moved?", agent)
    assert changes.answer == "nothing" and "jumped once" in changes.notes[0]
    live.save(tmp_path)
    motion = after[0][2] @ np.linalg.inv(FRAMES[0][2])
    for scene in (live, LiveScene.load(tmp_path)):
        room = agent.rooms.get(scene).map()
        assert sorted(room.ids) == sorted(before.ids) and np.allclose(room.here[:2], after[-1][2][:2, 3], atol=1e-3)
        for own, centre in zip(before.ids, before.centres, strict=True):
            assert np.linalg.norm(room.centres[room.ids.index(own)] - motion[:3] @ [*centre, 1]) < 0.3


def test_one_frame_is_no_jump_until_another_confirms_it():
    agent, live, (jumped,) = SpatialAgent(), fed(FRAMES[:5]), shifted(FRAMES[4:5], x=0.6)
    for time, note in ((10, "may have jumped"), (11, "jumped once")):
        live.add(*jumped, time=time)
        assert note in agent.rooms.get(live).map().notes[0]


def test_a_jump_that_cannot_be_aligned_is_left_out_with_a_note():
    agent, live = SpatialAgent(), fed(FRAMES[:20])
    before = agent.rooms.get(live).map().ids
    room = agent.rooms.get(fed(shifted(FRAMES[5:11], x=1.5, degrees=120), live, start=100)).map()
    assert room.ids == before and "were left out" in room.notes[0]


def test_a_leap_to_a_place_that_looks_the_same_is_kept_apart_with_a_note():
    answer = ask(fed(FRAMES[:6] + shifted(FRAMES[5::-1], x=20)), "How far is sofa 1 from sofa 2?")
    assert 18 < float(answer.answer.split()[0]) < 20 and "counted twice" in answer.notes[0]


def test_two_storeys_are_named_in_the_notes():
    answer = ask(fed(FRAMES[:4] + shifted(FRAMES[:4], z=2.8, degrees=90)), "How many sofas are there?")
    assert "one storey" in answer.notes[0]


def test_an_answer_says_when_the_scene_maps_no_more_views(monkeypatch, tmp_path):
    monkeypatch.setattr("spatioroute.live.snapshot.MAX_VIEWS", 3)
    assert not ask(fed(FRAMES[:3]), "How far is the sofa?").notes
    fed(FRAMES[:8]).save(tmp_path)
    assert "at most 3 views" in ask(tmp_path, "How far is the sofa?").notes[0]


def test_a_save_never_replaces_one_that_it_has_not_seen(tmp_path):
    fed(FRAMES[:2]).save(tmp_path)
    first, idle, second = (LiveScene.load(tmp_path) for _ in range(3))
    fed(FRAMES[2:6], first, start=2).save(tmp_path)
    idle.save(tmp_path)
    fed(FRAMES[2:3], second, start=2)
    for _ in range(2):
        with pytest.raises(SpatioRouteError, match="conflict-"):
            second.save(tmp_path)
    fed(FRAMES[6:7], first, start=6).save(tmp_path)
    (conflict,) = tmp_path.glob("conflict-*")
    assert (len(LiveScene.load(tmp_path)), len(LiveScene.load(conflict))) == (7, 3)


def test_of_several_saves_at_once_one_wins_and_all_are_kept(tmp_path):
    fed(FRAMES[:1]).save(tmp_path)
    savers = [fed(FRAMES[1 : 1 + count], LiveScene.load(tmp_path), start=1) for count in (1, 2, 3, 4)]
    ready, refused = threading.Barrier(len(savers)), []

    def save(live):
        ready.wait()
        try:
            live.save(tmp_path)
        except SpatioRouteError:
            refused.append(live)

    threads = [threading.Thread(target=save, args=(live,)) for live in savers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    kept = sorted(len(LiveScene.load(folder)) for folder in (tmp_path, *tmp_path.glob("conflict-*")))
    assert len(refused) == 3 and kept == [2, 3, 4, 5]


def test_two_agents_give_one_scene_the_same_ids():
    first, second, live = SpatialAgent(), SpatialAgent(), fed(FRAMES[:4])
    first.rooms.get(live).map()
    fed(FRAMES[4:10], live, start=4)
    maps = [agent.rooms.get(live).map() for agent in (second, first)]
    assert maps[0].objects == maps[1].objects
