from itertools import pairwise

import numpy as np
import pytest

from tests.helpers import ROOM, ask, box


def slab(name, left, bottom, right, top, high=2.5):
    return {"name": name, "min": [left, bottom, 0], "max": [right, top, high]}


# A bedroom to the west of a wall at x = 4, and a bathroom to its east. The door between them is at the north end.
WALLS = [
    slab("wall", *corners)
    for corners in ((0, -0.1, 6, 0), (0, 4, 6, 4.1), (-0.1, 0, 0, 4), (6, 0, 6.1, 4), (3.95, 0, 4.05, 4))
]
DOOR = slab("door", 3.95, 2.9, 4.05, 3.7, 2)
SHUT = [
    slab("floor", 0, 0, 6, 4, 0.02),
    *WALLS,
    slab("bed", 0.1, 0.1, 1.6, 2.1, 0.6),
    box("toilet", 5, 0.5),
    box("backpack", 3, 2, 0.3, high=0.4),
    slab("desk", 2.5, 3.4, 3.5, 3.95, 0.75),
]
FLAT = [*SHUT, DOOR]


def test_a_route_goes_through_the_doorway_and_round_what_is_in_the_way():
    answer = ask("How do I get to the toilet?", pose=(3, 0.6, 90), objects=FLAT)
    points = np.concatenate([np.linspace(start, end, 200) for start, end in pairwise(answer.route)])
    crossing = points[np.abs(points[:, 0] - 4) < 0.05, 1]
    assert answer.source == "geometry" and "through the doorway" in answer.sentence and answer.answer == "forward"
    assert 3 < crossing.min() <= crossing.max() < 3.6 and np.abs(points - [3, 2]).max(axis=1).min() > 0.28
    assert answer.route[0] == (3, 0.6) and np.hypot(*np.subtract(answer.route[-1], (5, 0.5))) < 0.9


def test_a_route_may_start_on_furniture_or_at_a_named_place():
    assert ask("Guide me to the desk", pose=(0.8, 1, 180), objects=FLAT).answer in ("backward", "right")
    assert len(ask("From the bed, how would I walk to the toilet?", objects=FLAT).route) > 2


@pytest.mark.parametrize("question", ["How do I get from my bed to the toilet?", "Route from bed to toilet"])
def test_a_route_starts_where_it_is_said_to(question):
    assert ask(question, pose=(3, 3, 0), objects=FLAT).route[0] == pytest.approx((0.85, 1.1))


def test_a_place_that_cannot_be_reached_says_so():
    answer = ask("How do I get to the toilet?", pose=(2, 1, 90), objects=SHUT)
    assert answer.answer == "unknown" and "no clear way" in answer.sentence and answer.route is None


def test_a_map_with_no_floor_gives_the_direction_and_no_route():
    answer = ask("How do I get to the sofa?", pose=(2, 1, 0), objects=ROOM)
    assert answer.answer == "left" and "cannot give a route" in answer.sentence and answer.route is None


def test_walls_block_sight_and_reach_but_a_doorway_does_not():
    hidden = ask("Can I see the toilet?", pose=(3, 0.5, 0), objects=FLAT)
    assert hidden.sentence == "No, the toilet is not in view: it is behind a wall."
    assert ask("Can I reach the toilet?", pose=(3.7, 0.5, 0), objects=[*FLAT, box("toilet", 4.4, 0.5)]).answer == "no"
    assert ask("Can I see the sink?", pose=(3, 3.2, 0), objects=[*FLAT, box("sink", 5.5, 3.3)]).answer == "yes"


@pytest.mark.parametrize(
    ("question", "pose", "expected"),
    [
        ("What is in my way?", (3, 0.6, 90), "backpack"),
        ("What is in my way?", (2.2, 0.6, 90), "nothing"),
        ("Is anything in my way to the desk?", (3, 0.6, 0), "yes"),
        ("What's blocking the way to the toilet?", (3, 0.5, 0), "wall"),
        ("Is the backpack in my way?", (3, 0.6, 90), "yes"),
        ("Is the toilet in my way to the desk?", (3, 0.6, 90), "no"),
        ("Is my path to the desk clear?", (3, 0.6, 90), "no"),
        ("How far is it to walk to the toilet?", (3, 0.6, 90), "5.7 m"),
        ("How do I get to the desk without passing the backpack?", (3, 0.6, 90), "unknown"),
        ("Take me to the living room", (3, 0.6, 90), "unknown"),
        ("Take me to the bathroom", (3, 0.6, 90), "forward"),
        ("How big is the bathroom?", None, "8.4 square metres"),
        ("How big is this room in square feet?", (5, 3, 0), "90 square feet"),
        ("Would a 2 m by 90 cm sofa fit by the bed?", None, "yes"),
        ("Would a 3 m tall wardrobe fit in this room?", None, "unknown"),
        ("Would a 9 m sofa fit between the bed and the desk?", None, "no"),
        ("Would the bed fit between the toilet and the wall?", None, "unknown"),
        ("How big is this room?", None, "unknown"),
        ("How long is the room?", (2, 3, 0), "4.1 m"),
        ("How high is the ceiling?", None, "unknown"),
        ("Will the desk fit through the door?", None, "yes"),
        ("Would a 2 m sofa fit by the bed?", None, "yes"),
        ("Would a 7 m sofa fit by the bed?", None, "no"),
        ("Would the bed fit between the desk and the backpack?", None, "no"),
    ],
)
def test_the_floor_is_measured(question, pose, expected):
    assert ask(question, pose=pose, objects=FLAT).answer == expected


def test_a_wide_thing_does_not_go_through_a_door():
    assert (
        ask("Will the wardrobe go through the door?", objects=[*FLAT, slab("wardrobe", 0.1, 2.6, 1.3, 3.9, 2)]).answer
        == "no"
    )


@pytest.mark.parametrize("question", ["What is in my way?", "Can I walk forward?"])
def test_floor_that_was_not_seen_is_not_called_clear(question):
    answer = ask(question, pose=(1.7, 1, 0), objects=[slab("floor", 0, 0, 2, 2, 0.02), box("chair", 0.4, 0.4)])
    assert answer.answer == "unknown" and "not seen" in answer.sentence
