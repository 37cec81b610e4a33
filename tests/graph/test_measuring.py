import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import DATA, ROOM, ask, box, needs_data, read_lines

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
EAST = "I am at the table, facing the TV."


def answer(question, situation=EAST, pose=None, objects=ROOM, **more):
    """What geometry measured, or None."""
    said = ask(question, situation, pose, objects, **more)
    return said.text if said.source == "geometry" else None


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Which way is the sofa?", "left"),
        ("where's the COUCH", "left"),
        ("Which direction should I go if I want to exit the room?", "right"),
        ("I want to sit on the couch. Which way should I turn?", "left"),
        ("In which direction is the fridge from me?", "backward"),
        ("Is the door on my left or right?", "right"),
        ("Is the fridge in front of me or behind me?", "behind"),
        ("Should I turn left or right to reach the door?", "right"),
        ("If I turn around, which way is the sofa?", "right"),
        (
            "If I am standing by the sofa and facing the table, is the TV to my front-left, front-right, back-left, or back-right?",
            "front-left",
        ),
        ("Is the refrigerator behind me?", "yes"),
        ("Is there a door on my left?", "no"),
        ("Can I see the television without turning my head?", "yes"),
        ("Is the fridge in view?", "no"),
        ("Can I see the fridge if I turn around?", "yes"),
        ("Am I closer to the TV or to the sofa?", "sofa"),
        ("Which is farther from the sofa, the door or the TV?", "door"),
        ("How far is the TV from the fridge?", "5.4 m"),
        ("How tall is the door, in centimeters?", "200 cm"),
        ("How many chairs are there?", "3"),
        ("How many chairs are around the table?", "2"),
        ("How many pillows are on the sofa?", "1"),
        ("Is the number of chairs in the room odd or even?", "odd"),
        ("Can the amount of chairs be divided by three?", "yes"),
        ("Is there a sofa?", "yes"),
        ("On which side of me is the door?", "right"),
        ("Is the sofa on my left-hand side or my right-hand side?", "left"),
        ("To get to the sofa from here, which way do I walk?", "left"),
        ("Where is the sofa relative to me?", "left"),
        ("Without turning, can I see the fridge?", "no"),
        ("Is the TV in my field of view?", "yes"),
        ("Between the TV and the sofa, which is nearer to me?", "sofa"),
        ("Which am I closer to: the fridge or the sofa?", "sofa"),
        ("Count the chairs in this room.", "3"),
        ("How many chairs can I see in the room?", "3"),
        ("Is the chair count even or odd?", "odd"),
        ("How many chairs and tables are there?", "4"),
        ("How many pillows are under the sofa?", "0"),
        ("Is the sofa on my right or behind me?", "left"),
        ("hey, wheres the frige pls", "backward"),
        ("I'm starving and want a snack. Which way?", "backward"),
        ("Where are the sofa and the door?", "left, right"),
        ("How far is the chair nearest the sofa from the TV?", "2.4 m"),
        ("What is on the sofa?", "pillow"),
        ("What is the pillow on?", "sofa"),
        ("Is the fridge taller than the table?", "yes"),
        ("Where am I?", "table"),
        ("If I am at the table facing the TV and turn around, is the sofa on my left or right?", "right"),
        ("Does the room have an odd or an even number of chairs?", "odd"),
    ],
)
def test_what_geometry_answers(question, expected):
    assert answer(question) == expected


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("At what o'clock is the sofa?", "9 o'clock"),
        ("What is directly in front of me?", "tv"),
        ("How many chairs are on my left?", "2"),
        ("How many doors are on my left?", "0"),
        ("How far away is the TV?", "2.7 m"),
        ("Can I reach the TV?", "no"),
    ],
)
def test_a_robots_exact_pose(question, expected):
    assert answer(question, "", (0, 0, 0)) == expected


@pytest.mark.parametrize(
    "question",
    [
        "How many red chairs are there?",
        "How many office chairs are there?",
        "How many chairs are broken?",
        "How many legs does the table have?",
        "How many lamps are there?",
        "Is there a lamp?",
        "Which way is the piano?",
        "Which way is the sofa facing?",
        "Is the door on my right open?",
        "With the chair behind me removed, how many chairs are there?",
        "Is there a leather sofa on my left?",
        "Where is the fridge door?",
        "What color is the sofa?",
        "If I am standing by the piano and facing the TV, which way is the sofa?",
    ],
)
def test_what_is_not_measured(question):
    assert answer(question) is None


@pytest.mark.parametrize("situation", ["", "I am at the table.", "I am playing the piano.", "I am not facing the TV."])
def test_no_direction_without_a_heading(situation):
    assert answer("Which way is the sofa?", situation) is None


@pytest.mark.parametrize(
    "situation",
    [
        "I am facing the TV with my back to the table.",
        "Standing beside the table, looking at the television.",
        "I'm next to the table and the TV is right in front of me.",
        "The fridge is behind me, and on my right is the door.",
        "I stand by the table and face the TV",
        "My back is to the table and the TV is straight ahead.",
        "With the table behind me, I am turned towards the TV.",
    ],
)
def test_wordings_of_one_situation(situation):
    assert answer("Is the sofa on my left or right?", situation) == "left"


@pytest.mark.parametrize(
    "situation",
    [
        "I am at the table. I was facing the TV a minute ago.",
        "I am facing the TV, and the TV is behind me.",
        "I am at the table and my friend is facing the TV.",
        "I am at the table and I don't face the TV.",
    ],
)
def test_words_that_do_not_give_my_heading(situation):
    assert answer("Is the sofa on my left or right?", situation) is None
    assert answer("Can I see the door?", situation) is None


@pytest.mark.parametrize(
    ("situation", "expected"),
    [
        (f"{EAST} I turn around.", "right"),
        (f"{EAST} I turn ninety degrees to the left.", "forward"),
        (f"{EAST} Then I turn to face the door.", "backward"),
    ],
)
def test_a_turn_is_followed(situation, expected):
    assert answer("Which way is the sofa?", situation) == expected


def test_a_side_that_faces_a_thing_is_not_taken_for_the_askers_front():
    assert answer("Which way is the sofa?", "I am at the table with my left side facing the TV.") in ("backward", None)


@pytest.mark.parametrize(
    ("before", "question", "expected"),
    [
        (("Which way is the door?", "right"), "and the sofa?", "left"),
        (("Which way is the door?", "right"), "How tall is it?", "2.00 m"),
        (("What is behind me?", "refrigerator"), "how far is it?", "2.7 m"),
    ],
)
def test_a_follow_up_leans_on_the_question_before(before, question, expected):
    assert answer(question, "", (0, 0, 0), history=[before]) == expected


def test_a_questions_own_stance_comes_first():
    assert answer("When I face the sofa, is the TV on my left or right?") == "right"
    assert answer("When I face the sofa, is the TV on my left or right?", "", (0, 0, -90)) == "right"


def test_an_object_that_is_not_where_the_question_says_is_not_measured():
    assert answer("How far is the sofa on my right?", "", (0, 0, 0)) is None


def test_the_door_of_a_cabinet_is_not_counted_as_a_door():
    assert answer("How many doors are there?", objects=[*ROOM, box("cabinet door", 2, -2)]) == "1"


def test_the_situation_may_open_the_question():
    assert answer(f"{EAST} Which way is the sofa?", "") == "left"


def test_other_clues_choose_among_instances():
    objects = [
        box("window", 3, 0),
        box("window", -3, 0),
        box("desk", 2, -1),
        box("chair", 1, 0),
        box("door", 1.8, 3),
        box("bed", -2, -3),
    ]
    assert (
        answer(
            "Which way is the door?",
            "I am facing the window, with a desk on my right and a chair behind me.",
            objects=objects,
        )
        == "left"
    )


def test_a_doubtful_object_lowers_a_counts_confidence():
    sure, unsure = (
        ask("How many chairs are there?", objects=[*ROOM, *more])
        for more in ([], [box("chair", -2, 2) | {"confidence": 0.7}])
    )
    assert unsure.confidence is None or unsure.confidence < sure.confidence - 0.2


@seeded
@given(st.floats(-5, 5), st.floats(-5, 5), st.floats(-720, 720), st.floats(-179, 180), st.floats(1.5, 6))
def test_the_direction_is_right_from_any_pose_and_a_close_call_is_still_given(x, y, heading, bearing, far):
    turn = math.radians(heading + bearing)
    said = answer(
        "Which way is the sofa?", "", (x, y, heading), [box("sofa", x + far * math.cos(turn), y + far * math.sin(turn))]
    )
    margin = min(abs(abs(bearing) - edge) for edge in (45, 135))
    true = ["forward", "left", "backward", "right"][round(bearing / 90) % 4]
    assert said == true if margin > 8 else said is not None


@needs_data
def test_everyday_wordings():
    faults = DATA.parent / "faults"
    objects = json.loads((faults / "room.json").read_text())["room"]
    for row in read_lines(faults / "wordings.jsonl"):
        assert ask(row["question"], row["situation"], objects=objects).answer in row["answer"], row


def evaluated(cli, tmp_path, dataset, data, objects, *more):
    run = cli(
        "eval",
        dataset,
        "--data",
        DATA / data,
        "--objects",
        DATA / objects / "objects.json",
        "--policy",
        "geometry",
        "--out",
        tmp_path,
        "--json",
        *more,
    )
    return json.loads(run.out)["geometry"]


@needs_data
def test_vsibench_with_its_annotated_boxes(cli, fake, tmp_path):
    tasks = evaluated(cli, tmp_path, "vsibench", "vsibench", "vsibench")["vsibench"]
    assert tasks["object_rel_direction"] >= 98 and tasks["object_counting"] >= 90


@needs_data
def test_sqa3d_val_with_annotated_boxes(cli, fake, tmp_path):
    metrics = evaluated(cli, tmp_path, "sqa3d", "sqa3d", "vsibench", "--split", "val", "--available-only")
    assert metrics["partial"] and metrics["total"] == 1108
    assert metrics["geometry"]["exact_match"] >= 45 and metrics["geometry"]["total"] >= 300
