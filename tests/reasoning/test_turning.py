"""No answer depends on how a room lies in its world."""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatioroute.geometry.boxes import yaw_axes
from spatioroute.language.situation import build_situation
from spatioroute.mapping.supplied import read_maps
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.queries import parse_query
from spatioroute.reasoning.results import Quantity
from tests.helpers import DATA, ask, needs_data

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=12)
MOTIONS = st.tuples(st.floats(-360, 360), st.floats(-50, 50), st.floats(-50, 50), st.floats(-3, 3))
# Each thing's name, centre, size and yaw.
FURNITURE = [
    ("floor", (0, 0, -0.01), (6, 5, 0.02), 0),
    *(("wall", (x, 0, 1.25), (0.1, 5, 2.5), 0) for x in (-3.05, 3.05)),
    *(("wall", (0, y, 1.25), (6, 0.1, 2.5), 0) for y in (-2.55, 2.55)),
    ("sofa", (-1.7, 2, 0.4), (2.2, 0.9, 0.8), 0),
    ("table", (1.2, -0.6, 0.375), (1.6, 0.8, 0.75), 25),
    ("chair", (0.9, 0.2, 0.45), (0.45, 0.45, 0.9), 40),
    ("chair", (-2.4, -1.9, 0.45), (0.5, 0.5, 0.9), -10),
    ("mug", (1.7, -0.4, 0.8), (0.1, 0.1, 0.1), 0),
    ("window", (-1.5, 2.5, 1.6), (1.2, 0.06, 1), 0),
    ("door", (3, 1.2, 1), (0.06, 0.9, 2), 0),
]
QUERIES = [
    *(
        f"distance({first}, {second})"
        for first, second in [('"chair"', '"sofa"'), ("me", '"table"'), ('"door"', '"sofa"')]
    ),
    *(f"{op}({thing})" for op in ("direction", "hour", "length", "where") for thing in ('"sofa"', '"door"', '"table"')),
    *(
        f"count(objects({condition}))"
        for condition in ("bearing(left)", "near(corner)", 'near("wall")', 'within(1 m, "sofa")')
    ),
    *(f'name(objects({relation}("{thing}")))' for relation in ("on", "near", "above") for thing in ("table", "sofa")),
    'is("chair", side(left, "table"))',
    'is("table", between("sofa", "door"))',
    'which(nearest("sofa"), "table", "door")',
]


def move(point, motion):
    return [*(np.array(point[:2]) @ yaw_axes(motion[0]) + motion[1:3]), *(z + motion[3] for z in point[2:])]


def supplied(motion):
    rows = [
        {"name": n, "centre": move(centre, motion), "size": size, "yaw": yaw + motion[0]}
        for n, centre, size, yaw in FURNITURE
    ]
    return {"angles": "degrees", "objects": rows}


def to_roomplan(name, centre, size, yaw, story=0):
    """RoomPlan's world is y-up, and its matrices go column by column."""
    cos, sin = math.cos(math.radians(yaw)), math.sin(math.radians(yaw))
    transform = [cos, 0, -sin, 0, 0, 1, 0, 0, sin, 0, cos, 0, centre[0], centre[2], -centre[1], 1]
    return {"category": {name: {}}, "transform": transform, "dimensions": [size[0], size[2], size[1]], "story": story}


def made_roomplan(motion):
    rows = [to_roomplan(name, move(centre, motion), size, yaw + motion[0]) for name, centre, size, yaw in FURNITURE]
    return {"walls": rows[1:5], "objects": rows[5:], "floors": rows[:1]}


def real_roomplan(motion):
    saved = json.loads(next((DATA / "phone/roomplan").glob("*.json")).read_text())
    world = np.reshape(to_roomplan("", motion[1:], (1, 1, 1), motion[0])["transform"], (4, 4)).T
    for row in (row for key in ("walls", "objects", "doors", "windows", "openings", "floors") for row in saved[key]):
        row["transform"] = (world @ np.reshape(row["transform"], (4, 4)).T).T.ravel().tolist()
    return saved


def read(saved):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "map.json")).write_text(json.dumps(saved))
        return read_maps(file)


def answer_all(write, motion):
    object_map, answers = read(write(motion)), {}
    for asker in (
        (*move((-0.4, -0.3), motion), 70 + motion[0]),
        build_situation(parse_query('sit("sofa"); face("table")').stance),
    ):
        for query in QUERIES:
            try:
                measurement = Evaluator(object_map, asker).answer(parse_query(query).questions[0])
                result = measurement.result
                answers[type(asker), query] = result.value if isinstance(result, Quantity) else measurement.answer
            except Unmeasurable as error:
                answers[type(asker), query] = error.cause
    return answers


@pytest.mark.parametrize("write", [supplied, made_roomplan, pytest.param(real_roomplan, marks=needs_data)])
def test_no_answer_changes_when_the_world_is_turned_and_shifted(write):
    expected = answer_all(write, (0, 0, 0, 0))
    assert sum(isinstance(answer, float) for answer in expected.values()) >= 6

    @seeded
    @given(MOTIONS)
    def check(motion):
        assert answer_all(write, motion) == pytest.approx(expected, abs=0.03)

    check()


def test_a_gap_is_between_the_turned_boxes_and_not_their_bounds():
    planks = [
        {"name": name, "min": [x - 1, y - 1, 0], "max": [x + 1, y + 1, 1], "size": [2.628, 0.2, 1], "yaw": 45}
        for name, x, y in (("sofa", 0, 0), ("bench", 1.414, -1.414))
    ]
    assert ask("How far is the sofa from the bench?", objects=planks).answer == "1.8 m"


@needs_data
def test_the_gap_in_a_real_roomplan_file():
    assert ask("How far is the chair from the sofa?", objects=real_roomplan((0, 0, 0, 0))).answer == "2.8 m"


def test_each_storey_of_a_roomplan_file_is_measured_by_itself():
    rows = [
        to_roomplan(name, (centre[0] * side, centre[1], centre[2] + 2.8 * story), size, yaw, story)
        for story, side in ((0, 1), (1, -1))
        for name, centre, size, yaw in FURNITURE
    ]
    saved = {"walls": rows[1:5], "objects": rows[:1] + rows[5:]}
    below, above = (
        ask("Is the sofa on my left or right?", pose={"x": 0, "y": 0, "heading": 90, "height": z}, objects=saved)
        for z in (1.5, 4.3)
    )
    assert (below.answer, above.answer) == ("left", "right") and "storey 2" in above.notes[0]
    assert ask("Which way is the sofa?", "I am at the table, facing the door.", objects=saved).reason == "no_position"
