import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image

from spatioroute import SpatialAgent
from spatioroute.scenes.library import DEMO
from spatioroute.tools import scene_tools
from tests.helpers import FakeModel


@pytest.fixture
def call(scripted, tmp_path):
    shutil.copytree(DEMO, tmp_path / "lounge")
    tools = {tool.name: tool for tool in scene_tools(SpatialAgent(model=FakeModel(), data=tmp_path))}

    def run(tool, **arguments):
        return tools[tool].invoke(
            {"type": "tool_call", "id": "1", "name": tool, "args": {"scene": "lounge", **arguments}}
        )

    return run


def picture(message):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(message.artifact["image"]["base64"]))), int)


def is_marked(message):
    return (np.abs(picture(message) - (255, 0, 255)).max(axis=2) < 90).sum() > 100


def test_a_thing_is_found_in_the_frames_and_placed_in_the_room(call):
    best, *others = call("search_frames", text="sofa").artifact["frames"]
    assert best["score"] >= max(own["score"] for own in others)
    located = call("locate_in_frame", frame=best["frame"], box=best["box"])
    (found,), (sofa,) = located.artifact["objects"], call("find_objects", description="sofa").artifact["objects"]
    assert np.linalg.norm(np.add(found["min"], found["max"]) - sofa["min"] - sofa["max"]) / 2 < 0.5
    assert "Nearest on the map: sofa 0.0 m" in located.text
    assert (
        "It is on your left" in call("locate_in_frame", frame=best["frame"], box=best["box"], pose=[0, -1.2, 90]).text
    )
    assert call("search_frames", text="harp").artifact["frames"] == []


def test_a_located_thing_can_be_added_to_the_map(call):
    best = call("search_frames", text="door").artifact["frames"][0]
    added = call("locate_in_frame", frame=best["frame"], box=[0.45, 0.45, 0.55, 0.55], name="thermostat")
    assert added.artifact["objects"][0]["id"] == "thermostat 1"
    assert call("query_scene", query='count("thermostat")').artifact["text"] == "1"


def test_a_frame_is_shown_whole_enlarged_or_labelled(call):
    frame = call("look_at_object", name="sofa").artifact["frame"]
    plain, labelled = call("look_at_frame", frame=frame), call("look_at_frame", frame=frame, labels=True)
    assert not is_marked(plain) and is_marked(labelled) and "sofa" in labelled.text
    part = call("look_at_frame", frame=frame, box=[0, 0, 0.25, 0.5], question="What color is it?")
    assert picture(part).shape[:2] == (768, 512) and part.artifact["answers"][0]["source"] == "vlm"


def test_an_object_is_marked_and_has_other_views(call):
    first, second = (call("look_at_object", name="sofa", view=view) for view in (1, 2))
    assert is_marked(first) and first.artifact["frame"] != second.artifact["frame"]


def test_a_line_tells_what_a_planner_needs(call):
    line = call("find_objects", description="sofa").text
    assert all(words in line for words in ("m tall", "on the floor", "mean colour red", "% sure"))


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("look_at_frame", {"frame": 999}, "The scene has 0 to"),
        ("look_at_frame", {"frame": 1, "box": [10, 20, 300, 400]}, "fractions from 0 to 1"),
        ("look_at_object", {"name": "sofa", "view": 99}, "views of sofa"),
        ("query_scene", {"query": "count(chair"}, '"help" lists every operator'),
        ("query_scene", {"query": 'at("sofa")'}, "Add what to measure"),
    ],
)
def test_a_bad_call_is_told_what_to_do(call, tool, arguments, advice):
    message = call(tool, **arguments)
    assert message.status == "error" and advice in message.text


def test_a_query_is_measured_and_never_left_to_the_vlm(call):
    assert call("query_scene", query='direction("sofa")', pose=[0, -1.2, 90]).artifact["answer"] == "left"
    assert call("query_scene", query='color("sofa")').artifact["source"] == "none"
    assert "nearest(objects, number?)" in call("query_scene", query="help").text
