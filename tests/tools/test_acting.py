import base64
import io
import json
import os
import shutil
import sys

import numpy as np
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from spatioroute import SpatialAgent
from spatioroute.scenes.library import DEMO
from spatioroute.tools.scene_tools import feeding_tools, scene_tools
from tests.helpers import ROOM, ROOT, box, solid
from tests.scenes.exports import FRAMES, SCENE, K, colmap_text


def caller(agent):
    tools = {tool.name: tool for tool in (*scene_tools(agent), *feeding_tools(agent))}
    return lambda tool, **args: tools[tool].invoke({"type": "tool_call", "id": "1", "name": tool, "args": args})


def encoded(image):
    image.save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


@pytest.fixture
def call(tmp_path):
    (tmp_path / "maps.json").write_text(json.dumps({"room": [*ROOM, box("floor", 0, 0, 8, high=0.02)]}))
    return caller(SpatialAgent(data=tmp_path, objects=tmp_path / "maps.json"))


def test_find_takes_a_description_or_a_purpose(call):
    assert call("find_objects", scene="room", description="the chair nearest the sofa").text.startswith("chair ")
    found = call("find_objects", scene="room", description="something to sit on").artifact["objects"]
    assert {thing["id"] for thing in found} == {"sofa 1", "chair 1", "chair 2", "chair 3"}


@pytest.mark.parametrize(
    "pose", [{"x": 2, "y": -2, "heading": 90}, {"position": [2, -2, 0], "orientation": [0, 0, 0.7071, 0.7071]}]
)
def test_a_route_ends_on_free_floor_facing_its_goal(call, pose):
    record = call("plan_route", scene="room", to="the fridge", pose=pose).artifact
    goal = record["goal"]
    gap = np.maximum(np.abs([goal["x"] + 3, goal["y"]]) - 0.3, 0)
    assert record["route"][0] == (2, -2) and 0.15 <= np.hypot(*gap) < 0.7
    assert goal["heading"] == pytest.approx(np.degrees(np.arctan2(-goal["y"], -3 - goal["x"])), abs=1)


def test_a_correction_is_kept_only_inside_the_data_folder(call, tmp_path):
    assert call("correct_map", scene="room", correction="rename chair 3 to stool").status == "success"
    assert (
        call("count_objects", scene="room", name="chair").text == "2" and (tmp_path / "room.corrections.txt").exists()
    )
    assert "can be corrected" in call("correct_map", scene="demo", correction="remove sofa").text


@pytest.mark.weights
def test_list_objects_includes_what_was_found_on_request():
    call = caller(SpatialAgent())
    assert "flowerpot" not in [own["name"] for own in call("list_objects", scene="demo").artifact["objects"]]
    found = call("find_objects", scene="demo", description="flowerpot")
    assert found.status == "success" and found.text.splitlines()[0] in call("list_objects", scene="demo").text


@pytest.mark.parametrize("name", ["../outside", "/tmp/outside", "demo", "link", "notes"])
def test_frames_start_no_scene_under_a_name_that_is_unsafe_or_in_use(tmp_path, name):
    (tmp_path / "data/notes").mkdir(parents=True)
    (tmp_path / "data/notes/mine.txt").write_text("mine")
    (tmp_path / "data/link").symlink_to(tmp_path)
    call = caller(SpatialAgent(data=tmp_path / "data"))
    call("add_frame", scene=name, image=encoded(solid("red")))
    assert call("save_scene", scene=name).status == "error" and not list(tmp_path.glob("**/*.safetensors"))


@pytest.mark.weights
async def test_an_mcp_client_feeds_a_scene_sets_the_pose_and_saves(tmp_path):
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "spatioroute", "mcp", "--data", str(tmp_path)], env=dict(os.environ)
    )
    async with Client(server) as client:
        for index in FRAMES[:6]:
            frame = {
                kind: base64.b64encode((DEMO / path).read_bytes()).decode()
                for kind, path in (("image", f"color/{index}.jpg"), ("depth", f"depth/{index}.png"))
            }
            added = await client.call_tool(
                "add_frame",
                {"scene": "hall", **frame, "pose": SCENE.cameras.poses[index].tolist(), "intrinsics": K.tolist()},
            )
            assert not added.is_error
        assert (
            await client.call_tool(
                "add_frame", {"scene": "hall", "image": encoded(Image.new("RGB", (8, 8))), "depth": "!"}
            )
        ).is_error
        await client.call_tool("set_pose", {"scene": "hall", "pose": {"x": 0, "y": -1.2, "heading": 90}})
        assert (
            "to your left"
            in (await client.call_tool("locate_object", {"scene": "hall", "name": "sofa"})).content[0].text
        )
        assert not (await client.call_tool("save_scene", {"scene": "hall"})).is_error
    assert SpatialAgent(data=tmp_path).invoke({"scene": "hall", "question": "Which way is the sofa?"}).answer == "left"


@pytest.mark.weights
def test_a_saved_scene_keeps_its_corrections_when_it_is_fed_again(tmp_path):
    shutil.copytree(ROOT / "tests/stored/live-1", tmp_path / "hall")
    call = caller(SpatialAgent(data=tmp_path))
    call("correct_map", scene="hall", correction="rename table to piano")
    assert (
        call("set_pose", scene="hall", pose=[0, 0, 0]).status == "success"
        and "piano" in call("list_objects", scene="hall").text
    )


def test_corrections_and_pictures_outside_the_data_folder_are_not_read(tmp_path):
    colmap_text(tmp_path)
    (data := tmp_path / "sparse").joinpath("pictures").mkdir()
    solid("red").save(data / "pictures/0.png")
    (data / "pictures.corrections.txt").symlink_to(tmp_path / "images/0.jpg")
    call = caller(SpatialAgent(data=data))
    assert all("There is no scene" in call("list_objects", scene=name).text for name in ("0", "pictures"))
