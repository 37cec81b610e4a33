import json

import pytest

from spatioroute import SpatialAgent, SpatioRouteError
from spatioroute.mapping.supplied import read_maps
from tests.helpers import ROOM, box


@pytest.fixture
def ask(cli, fake, tmp_path):
    def run(saved, question="How many chairs are there?", *more, scene="room"):
        (tmp_path / "map.json").write_text(json.dumps(saved))
        return cli("ask", question, "--scene", scene, "--objects", tmp_path / "map.json", *more)

    return run


def changed(corner):
    return [found | {"min": corner(*found["min"]), "max": corner(*found["max"])} for found in ROOM]


CENTIMETRES = changed(lambda *place: [100 * value for value in place])


@pytest.mark.parametrize("second", ["Chair.001", "chair 2", "chair_2", "Chair (1)", "OfficeChair2", "chair."])
def test_numbered_objects_are_of_one_kind(ask, second):
    assert ask([box("Chair", 0, 0), box(second, 2, 0)]).out == "two\n"


@pytest.mark.parametrize(
    "saved", [{"objects": ROOM}, {"room": {"Objects": ROOM}}, {"units": "cm", "objects": CENTIMETRES}]
)
def test_a_map_in_a_wrapper_is_read(ask, saved):
    assert ask(saved, "How tall is the door?").out == "2.00 m\n"


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"hall": ROOM}, "has no map of 'demo'. It has: hall"),
        (CENTIMETRES, "cannot be in metres"),
        (changed(lambda *place: [3.28 * value for value in place]), "cannot be in metres"),
        (changed(lambda x, y, z: [x, z, y]), "y seems to be up"),
    ],
)
def test_a_map_that_cannot_be_right_is_refused(ask, saved, cause):
    assert cause in ask(saved, scene="demo").err


def test_a_pose_far_outside_the_map_is_refused(ask):
    assert "from the nearest object" in ask(ROOM, "Which way is the door?", "--pose=250,0,0").err


def test_a_map_belongs_to_one_scene(tmp_path):
    (tmp_path / "map.json").write_text(json.dumps(ROOM))
    agent, asked = SpatialAgent(objects=tmp_path / "map.json"), {"question": "How many chairs are there?"}
    assert agent.invoke(asked | {"scene": "hall"}).answer == "three"
    with pytest.raises(SpatioRouteError, match="is the map of 'hall'"):
        agent.invoke(asked | {"scene": "hlal"})


def test_a_map_file_as_people_save_it(tmp_path):
    (tmp_path / "map.json").write_text(
        "\ufeff" + json.dumps([{"Name": " Couch ", "MIN": [0, 0, 0], "max": ["1", 1, 1]}], indent=1)
    )
    assert read_maps(tmp_path / "map.json").named("sofas") == [0]


@pytest.mark.parametrize(
    "row",
    [
        {"name": "a", "min": [0, 0], "max": [1, 1, 1]},
        {"name": "a", "min": [2, 0, 0], "max": [1, 1, 1]},
        {"min": [0] * 3},
    ],
)
def test_a_bad_object_is_named(tmp_path, row):
    (tmp_path / "map.json").write_text(json.dumps({"hall": [ROOM[0], row]}))
    with pytest.raises(SpatioRouteError, match="hall, object 2"):
        read_maps(tmp_path / "map.json")


def test_a_segmenters_duplicates_and_faint_guesses_are_dropped(tmp_path):
    scored = [("chair", 0, 95), ("office chair", 0.05, 70), ("table", 0.02, 60), ("chair", 2, 90), ("bed", 4, 5)]
    (tmp_path / "map.json").write_text(
        json.dumps([box(name, x, 0) | {"confidence": score} for name, x, score in scored])
    )
    assert [(found.name, found.confidence) for found in read_maps(tmp_path / "map.json").objects] == [
        ("chair", 0.95),
        ("chair", 0.9),
    ]


@pytest.mark.parametrize("scores", [(0.9, 0.9), (0.9, 0.86), (0.95, 1)])
def test_objects_with_high_scores_are_counted(ask, scores):
    assert ask([box("chair", 2 * n, 0) | {"confidence": score} for n, score in enumerate(scores)]).out == "two\n"


def test_yaws_that_could_be_radians_need_their_unit(ask):
    rows = [{"name": "sofa", "center": [0, 0, 0.4], "size": [2, 0.8, 0.8], "yaw": 1.5708}, box("table", 2, 0)]
    question = "How far is the sofa from the table?"
    assert "degrees or radians" in ask(rows, question).err
    assert ask({"angles": "radians", "objects": rows}, question).out == "1.3 m\n"


def test_floors_at_two_levels_make_two_storeys(tmp_path):
    rows = [
        box(name, 0, 0, low=z + low, high=z + high)
        for z in (0, 3)
        for name, low, high in (("floor", -0.1, 0), ("bed", 0, 0.5))
    ]
    (tmp_path / "map.json").write_text(json.dumps(rows))
    assert [storey.ids for storey in read_maps(tmp_path / "map.json").storey_maps] == [
        ["floor 1", "bed 1"],
        ["floor 2", "bed 2"],
    ]
