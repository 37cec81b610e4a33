import json
import shutil

import numpy as np
import pytest

from spatioroute import Scene, SpatialAgent, SpatioRouteError
from spatioroute.mapping.closeups import closeups
from spatioroute.mapping.floor.plan import Cell
from spatioroute.mapping.objects import Object
from spatioroute.scenes.library import DEMO
from tests.helpers import ROOM, box


@pytest.fixture
def corrections(room):
    return room.with_name("room.corrections.txt")


def ask(room, question, **context):
    return SpatialAgent(objects=room).invoke({"scene": "room", "question": question, **context})


def test_each_kind_of_correction_changes_the_answers_and_no_other_id(room, corrections):
    room.write_text(json.dumps({"room": [*ROOM, box("door", -3, 2, high=2)]}))
    corrections.write_text(
        "# Mine\nremove chair 1\nRename the TV to mirror.\nnickname door at -3,2 as the front door\n"
        "add piano at 2, -2 size 1.5 x 0.6 x 1.2\nnickname chair 3 as reading chair\n"
    )
    labels = SpatialAgent(objects=room).rooms.get("room").map().labels
    assert {"chair 2", "chair 3", "mirror", "piano"} <= set(labels) and not {"chair 1", "tv"} & set(labels)
    assert ask(room, "How many chairs are there?").answer == "two"
    assert ask(room, "How tall is the piano?").answer == "1.20 m"
    assert ask(room, "Which way is the front door?", pose=(0, -2, 180)).objects[0]["id"] == "door 2"
    assert ask(room, "How far is the reading chair?", pose=(0, -2, 180)).objects[0]["id"] == "chair 3"
    assert ask(room, "Where am I?", situation="I am at the front door, facing the table.").pose[1] > 1


def test_a_correction_by_place_survives_a_new_mapping(room, corrections):
    written = SpatialAgent(objects=room).rooms.get("room").correct("rename chair 3 to stool")
    assert written == "rename chair at 2.50, 2.50 to stool" == corrections.read_text().strip()
    for remapped in ([box("chair", 2.4, 2.6), *ROOM[:7]], [box("stool", 2.4, 2.6), *ROOM[:7]]):
        room.write_text(json.dumps({"room": remapped}))
        assert SpatialAgent(objects=room).rooms.get("room").map().names == [
            "stool",
            *(thing["name"] for thing in ROOM[:7]),
        ]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("remove piano", "has no 'piano'"),
        ("remove chair 9", "has no 'chair 9'"),
        ("remove chair", "chair 1, chair 2, chair 3"),
        ("paint the door", "reads like"),
        ("add piano at 1, 1 size 150, 60, 120", "in metres"),
    ],
)
def test_a_bad_correction_is_refused_by_line_and_is_never_written(room, corrections, line, said):
    with pytest.raises(SpatioRouteError, match=said):
        SpatialAgent(objects=room).rooms.get("room").correct(line)
    assert not corrections.exists()
    corrections.write_text(f"remove pillow\n\n{line}\n")
    with pytest.raises(SpatioRouteError, match=f"room.corrections.txt, line 3: .*{said}"):
        ask(room, "How many chairs are there?")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_may_be_saved_as_any_editor_does(room, corrections, encoding):
    corrections.write_bytes("rename\tsofa  to “canapé”\r\n".encode(encoding))
    assert "canapé" in SpatialAgent(objects=room).rooms.get("room").map().labels


def test_what_stands_above_another_is_corrected_alone(room):
    room.write_text(
        json.dumps({"room": [box("cabinet", 0, 0), box("cabinet", 0, 0, low=1.5, high=2.1), box("sofa", 3, 0)]})
    )
    opened = SpatialAgent(objects=room).rooms.get("room")
    for line in ("add cabinet at 0, .1 size .3, .3, .3 above 2.3  # On top", "remove cabinet 2"):
        opened.correct(line)
    assert sorted(opened.map().low[:, 2]) == [0, 0, 2.3]


@pytest.mark.weights
def test_an_added_object_is_in_the_way_on_a_scanned_plan(tmp_path):
    opened = SpatialAgent().rooms.get(shutil.copytree(DEMO, tmp_path / "scan"))
    assert opened.map().plan.at(np.array([2, -2])) == Cell.FREE
    opened.correct("add piano at 2, -2 size 1.5, 0.6, 1.2")
    assert opened.map().plan.at(np.array([2, -2])) == Cell.OBSTACLE


def test_a_rescaled_object_keeps_its_outline_and_its_closeup():
    sofa = Object(
        name="sofa", min=(-3.4, -1.3, 0), max=(-2.5, 1, 0.8), frames=tuple(range(48)), polygon=((0, 2), (4, 0))
    )
    larger, scene = sofa.scaled(1.25, estimated=True), Scene(DEMO)
    assert larger.polygon == ((0, 2.5), (5, 0))
    before, after = ([image.size for image in closeups(scene, own, 48, 320).values()] for own in (sofa, larger))
    assert before == after and len(set(before)) > 3
