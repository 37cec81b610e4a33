"""Who answers: the map, the VLM, or nobody."""

import json

import numpy as np
import pytest
from PIL import Image

from spatioroute import Scene, SpatialAgent
from tests.helpers import COLORS, ROOM, FakeModel, ask, box

EAST = "I am at the table, facing the TV."


def test_a_measured_answer_has_a_sentence_a_confidence_and_no_reason():
    said = ask("Which way is the fridge?", pose=(0, 0, 150))
    assert (said.answer, said.source, said.reason, said.pose) == ("forward", "geometry", None, (0, 0, 150))
    assert "2.7 m away, at 11 o'clock" in said.sentence and 0.5 < said.confidence < 1


@pytest.mark.parametrize(
    ("question", "situation", "reason", "words"),
    [
        ("Which way is the piano?", EAST, "not_found", "I have not seen a piano."),
        ("Which way is the sofa?", "", "no_position", "where you are"),
        ("Which way is the sofa?", "I am at the table.", "no_position", "which way you are facing"),
        ("Which way is the sofa?", "I am by the table, facing the piano.", "no_position", "not seen a piano"),
        ("Which way is the sofa facing?", EAST, "not_understood", "did not understand"),
        ("Is the door open?", EAST, "not_spatial", "only a map"),
    ],
)
def test_what_cannot_be_known_is_unknown_and_loads_no_model(question, situation, reason, words):
    model = FakeModel()
    said = ask(question, situation, model=model)
    assert (said.answer, said.source, said.reason, said.confidence) == ("unknown", "none", reason, None)
    assert words in said.sentence and not model.batches


def test_with_frames_and_no_map_bearings_are_unknown_and_looks_go_to_the_vlm(data):
    agent = SpatialAgent(model=FakeModel(), data=data)
    way, color = agent.batch(
        {"scene": "red", "question": q, "situation": EAST}
        for q in ("Which way is the sofa?", "What color is the sofa?")
    )
    assert (way.answer, way.source, way.reason) == ("unknown", "none", "no_map")
    assert (color.answer, color.source, color.reason, color.sentence, color.notes) == (
        "red",
        "vlm",
        "not_spatial",
        "red",
        [],
    )


@pytest.mark.parametrize(
    "question", ["¿De qué color es el sofá?", "Describe the room.", "Is this a nice place to live?"]
)
def test_what_the_reader_makes_nothing_of_goes_to_the_vlm(data, question):
    assert SpatialAgent(model=FakeModel(), data=data).invoke({"scene": "red", "question": question}).source == "vlm"


@pytest.mark.parametrize(
    ("question", "source"), [("Which way is the harp?", "vlm"), ("How many office chairs are there?", "geometry")]
)
def test_a_guess_is_marked_as_one(question, source):
    said = ask(question, EAST, model=FakeModel(say=lambda _: "left"), guess=True)
    assert said.answer != "unknown" and (said.source, said.reason) == (source, "not_found")
    assert "My guess" in said.sentence and "guess" in said.notes[0]


def test_a_close_call_between_two_doors_names_both():
    said = ask("Which way is the door?", pose=(0, 0, 0), objects=[*ROOM, box("door", 0, 3.1, high=2)])
    assert said.answer == "right" and "Another is on your left" in said.sentence


def test_two_questions_share_a_sentence():
    said = ask("Which way is the door, and how tall is it?", EAST)
    assert said.answer == "right" and "2.00 m tall" in said.sentence


def test_options_are_the_directions_to_choose_among():
    assert (
        ask("Which way is the sofa?", pose=(0, 0, 30), options=["back-left", "front-left", "front-right"]).answer == "B"
    )


def test_the_vlm_sees_the_chair_that_was_meant(tmp_path):
    """One frame, from the origin along +x: a green chair on the left, and a blue one on the right."""
    picture = Image.new("RGB", (64, 48), COLORS["blue"])
    picture.paste(COLORS["green"], (0, 0, 32, 48))
    pose = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0.4], [0, 0, 0, 1]])
    scene = Scene([picture], poses=[pose], intrinsics=[[20, 0, 32], [0, 20, 24], [0, 0, 1]], name="hall")
    (tmp_path / "map.json").write_text(json.dumps([box("chair", 2, y) | {"frames": [0]} for y in (2, -2)]))
    agent = SpatialAgent(model=FakeModel(), objects=tmp_path / "map.json")
    left, right = agent.batch(
        {"scene": scene, "question": f"What color is the chair on my {side}?", "pose": (0, 0, 0)}
        for side in ("left", "right")
    )
    assert (left.answer, right.answer, right.source) == ("green", "blue", "vlm") and right.objects[0]["max"][1] < 0


def test_the_command_puts_the_sentence_on_stderr_or_with_long_on_stdout(cli, room):
    common = ("ask", "Which way is the piano?", "--scene", "room", "--objects", room, "--situation", EAST)
    short, long = cli(*common), cli(*common, "--long")
    assert (short.code, short.out) == (0, "unknown\n") and "I have not seen a piano." in short.err
    assert long.out == "I have not seen a piano.\n"


def test_a_pipe_may_hold_follow_ups(cli, room):
    lines = "Which way is the door?\nand the sofa?\nHow far is it?\nHow many chairs are there?\n"
    run = cli("ask", "--scene", "room", "--objects", room, "--pose", "0,0,0", stdin=lines)
    assert run.out.splitlines() == ["right", "left", "2.2 m", "three"]


def test_a_distance_is_to_the_one_that_is_described():
    flat = [box("sink", 1, 0), box("toilet", 1, 1), box("sink", 7, 0), box("stove", 7, 1), box("refrigerator", 7, 2)]
    assert ask("How far is the sink in the kitchen?", pose=(0, 0, 0), objects=flat).answer == "6.7 m"
    stools = [box("table", 0, 0), box("stool", 1, 0), box("stool", 5, 0)]
    assert ask("How far is the table from the stool I am sitting on?", pose=(5, 0, 0), objects=stools).answer == "4.4 m"


@pytest.mark.parametrize(
    "question",
    [
        "Is the sofa less than 2,5 meters away?",
        "Which way is the sofa? " + "I really would like to know this. " * 20,
    ],
    ids=["a decimal comma", "too long"],
)
def test_what_is_read_only_in_part_is_not_answered(question):
    said = SpatialAgent(model=FakeModel()).invoke({"scene": "demo", "question": question, "pose": (0, 0, 0)})
    assert (said.answer, said.reason) == ("unknown", "not_understood")


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Is the sofa more than 1 meter long?", "yes"),
        ("Is the sofa less than 1 meter long?", "no"),
        ("Is the sofa more than 2 meters long?", "unknown"),
        ("Is the sofa less than 2 meters long?", "unknown"),
        ("Is the sofa longer than the table?", "yes"),
        ("Is the sofa longer than the bed?", "unknown"),
        ("Will the sofa go through the door?", "unknown"),
    ],
)
def test_a_size_that_is_only_a_lower_bound_settles_only_what_a_larger_one_would(question, answer):
    sofa = box("sofa", 0, 3, 1.5, high=0.6) | {"partial": True, "frames": [0], "size": [1.5, 0.7, 0.6]}
    room = [sofa, box("table", 0, 0, 1), box("bed", 4, 0, 1.9), box("door", 0, -3, 1, high=2)]
    assert ask(question, objects=room).answer == answer


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Can I move forward 20 cm?", "yes"),
        ("Can I move forward 1 meter?", "yes"),
        ("Can I go straight for 3 m?", "no"),
        ("Can I move forward 20 meters?", "no"),
        ("Can I move back 20 meters?", "unknown"),
    ],
)
def test_the_way_is_checked_as_far_as_is_asked(question, answer):
    room = [box("floor", 0, 0, 10, high=0.02), box("table", 2.3, 0), box("sofa", 0, 3)]
    assert ask(question, pose=(0, 0, 0), objects=room).answer == answer


def test_a_follow_up_keeps_where_the_question_before_put_the_asker():
    before = "I am at the table, facing the TV. Which way is the sofa?"
    assert ask("And the door?", history=[(before, "left")]).answer == "right"
    assert ask("Which way is the door?", history=[(before, "left")]).reason == "no_position"


def test_the_vlms_word_for_what_the_map_lacks_is_marked_as_a_guess(data, tmp_path):
    (tmp_path / "map.json").write_text(json.dumps(ROOM))
    agent = SpatialAgent(model=FakeModel(say=lambda request: "2"), data=data, objects=tmp_path / "map.json")
    said = agent.invoke({"scene": "red", "question": "How many pianos are there?"})
    assert (said.answer, said.source) == ("two", "vlm") and "My guess" in said.sentence and "guess" in said.notes[0]


def test_the_depth_of_what_is_built_in_is_asked_for():
    room = [box("floor", 0, 0, 6, high=0.02), box("refrigerator", 2, 0)]
    assert "length and depth" in ask("Would a 60 cm dishwasher fit next to the fridge?", objects=room).sentence
