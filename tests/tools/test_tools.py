import asyncio
import json
import os
import subprocess
import sys
import threading

import pytest
from langchain.agents.middleware.model_call_limit import ModelCallLimitExceededError
from langchain_openai import ChatOpenAI
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from mcp import Client, StdioServerParameters

from spatioroute import SpatialAgent
from spatioroute.agents.assistant import create_assistant
from spatioroute.tools import scene_tools
from tests.helpers import ROOM, ROOT, FakeModel, box, solid
from tests.scenes.layouts import seven_scenes
from tests.servers import calling, planner, reply, serving

FLOOR = [box("floor", 0, 0, 8, high=0.02)]
ARGUMENTS = {
    "list_scenes": {},
    "ask_scene": {"scene": "demo", "questions": ["How many chairs are there?", "What color is it?"]},
    "list_objects": {"scene": "demo"},
    "locate_object": {"scene": "demo", "name": "the couch", "pose": {"x": 0, "y": 0, "heading": 0}},
    "count_objects": {"scene": "demo", "name": "chairs"},
    "measure_distance": {"scene": "demo", "first": "chair", "second": "tv"},
    "look_at_object": {"scene": "demo", "name": "chair 2", "question": "What color is it?"},
    "find_objects": {"scene": "demo", "description": "the chair next to the table"},
    "plan_route": {"scene": "demo", "to": "something to sit on", "pose": {"x": 2, "y": -2.5, "heading": 0}},
    "query_scene": {"scene": "demo", "query": 'count("chair")'},
    "search_frames": {"scene": "demo", "text": ""},
    "look_at_frame": {"scene": "demo", "frame": 3, "box": [0.1, 0.1, 0.6, 0.6], "labels": True},
    "locate_in_frame": {"scene": "demo", "frame": 3, "box": [0.3, 0.3, 0.6, 0.6]},
    "correct_map": {"scene": "red", "correction": "remove chair 3"},
}


@pytest.fixture
def tools(data, tmp_path):
    (tmp_path / "maps.json").write_text(
        json.dumps(dict.fromkeys(("demo", "red"), [found | {"frames": [7, 3]} for found in ROOM] + FLOOR))
    )
    return {
        tool.name: tool
        for tool in scene_tools(SpatialAgent(model=FakeModel(), data=data, objects=tmp_path / "maps.json"))
    }


def call(tools, tool, **changes):
    return tools[tool].invoke({"type": "tool_call", "id": "1", "name": tool, "args": ARGUMENTS[tool] | changes})


class EachTool:
    @pytest.fixture(params=ARGUMENTS, autouse=True)
    def choose(self, request, tools):
        self.chosen = tools[request.param]

    tool_constructor = property(lambda self: self.chosen)
    tool_invoke_params_example = property(lambda self: ARGUMENTS[self.chosen.name])


class TestUnit(EachTool, ToolsUnitTests):
    pass


class TestIntegration(EachTool, ToolsIntegrationTests):
    pass


def test_short_text_for_the_model_and_the_record_as_artifact(tools):
    assert call(tools, "list_scenes").text.split() == ["blue", "demo", "green", "red"]
    assert call(tools, "locate_object").text.startswith("sofa: 2.2 m away, 90 degrees to your left; 1.60 by")
    assert "to your left" in call(tools, "locate_object", pose=None, situation="I am at the table, facing the TV.").text
    assert call(tools, "count_objects").artifact["count"] == 3
    assert call(tools, "measure_distance").text.startswith("chair 3 to tv: 1.91 m")
    assert [answer["source"] for answer in call(tools, "ask_scene").artifact["answers"]] == ["geometry", "vlm"]
    looked = call(tools, "look_at_object")
    assert looked.artifact["frame"] == 7 and looked.artifact["image"]["base64"] and len(looked.text) < 200


@pytest.mark.parametrize(
    ("tool", "changes", "advice"),
    [
        ("count_objects", {"name": "red chairs"}, "Try ask_scene"),
        ("locate_object", {"pose": None}, "Give a pose"),
        ("locate_object", {"pose": {"x": "far"}}, "x: Input should be a valid number"),
        ("list_objects", {"scene": "blue"}, "has no map of"),
        ("ask_scene", {"questions": [""]}, "empty"),
    ],
)
def test_an_error_is_a_message_that_the_model_can_act_on(tools, tool, changes, advice):
    message = call(tools, tool, **changes)
    assert message.status == "error" and advice in message.text


def test_only_scenes_under_the_given_folder_are_reached(tools, data, tmp_path, monkeypatch):
    secret = tmp_path / "secret.png"
    solid("red").save(secret)
    monkeypatch.chdir(tmp_path)
    (data / "link.png").symlink_to(secret)
    (data / "scans/green/1.png").symlink_to(secret)
    for name in (
        str(secret),
        "../secret.png",
        "secret.png",
        "link.png",
        "green",
        secret.as_uri(),
        "http://127.0.0.1:9/a.mp4",
        "~",
        ".",
        "",
        "x" * 400,
    ):
        message = call(tools, "ask_scene", scene=name)
        assert message.status == "error" and "There is no scene" in message.text, name
    assert "green" not in call(tools, "list_scenes").text and call(tools, "ask_scene", scene="blue").status == "success"


def test_the_agent_finishes_a_task_of_several_steps_from_the_command_line(cli, room):
    with serving(planner("room")) as server:
        run = cli(
            "agent",
            "Find the seat nearest the TV.",
            "--planner",
            "m",
            "--planner-url",
            server.url,
            "--objects",
            room,
            "--scene",
            "room",
        )
    assert run.out.startswith("Go to chair 3: ") and "to your left" in run.out and len(server.bodies) == 3


def test_the_agents_steps_are_bounded():
    with serving(lambda body, number: calling("list_scenes", number)) as server:
        assistant = create_assistant(
            ChatOpenAI(model="m", base_url=server.url, api_key="none"), SpatialAgent(), max_steps=3
        )
        with pytest.raises(ModelCallLimitExceededError):
            assistant.invoke({"messages": [("user", "Go on for ever.")]})
    assert len(server.bodies) == 3


@pytest.mark.weights
async def test_the_official_mcp_client_gets_right_answers_from_a_real_server(data, caplog):
    configured = json.loads((ROOT / "examples/mcp.json").read_text())["mcpServers"]["spatioroute"]
    arguments = ["-m", "spatioroute", *configured["args"][:-1], str(data)]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [
            *ARGUMENTS,
            "add_frame",
            "set_pose",
            "save_scene",
        ]
        asked = await client.call_tool(
            "ask_scene", {"scene": "demo", "questions": ["What color is the sofa?", "How many plants are there?"]}
        )
        assert [answer["answer"] for answer in asked.structured_content["answers"]] == ["red", "three"]
        looked = await client.call_tool("look_at_object", {"scene": "demo", "name": "tv"})
        assert [block.type for block in looked.content] == ["text", "image"]
        assert (await client.call_tool("list_objects", {"scene": "../x"})).is_error
    assert not [
        record for record in caplog.records if record.levelname == "ERROR"
    ]  # As a stray line on stdout would be.


def test_a_scans_shared_file_may_not_link_outside(tools, data, tmp_path):
    (seven_scenes(data / "seq-01") / "camera-intrinsics.txt").rename(tmp_path / "secret.txt")
    (data / "camera-intrinsics.txt").symlink_to(tmp_path / "secret.txt")
    assert "There is no scene" in call(tools, "ask_scene", scene="seq-01", questions=["What color is it?"]).text


def test_distances_among_two_thousand_objects_get_a_short_reply(tmp_path):
    (tmp_path / "maps.json").write_text(json.dumps({"demo": [box("chair", n // 50, n % 50) for n in range(2000)]}))
    tools = {tool.name: tool for tool in scene_tools(SpatialAgent(objects=tmp_path / "maps.json"))}
    message = call(tools, "measure_distance", second="chair")
    assert message.text.endswith("and 3,997,940 more") and len(message.artifact["distances"]) == 60


async def test_mcp_outlasts_hung_calls_and_half_an_emoji(data):
    released, hung = threading.Event(), []

    def respond(body, number):
        if "Hang" in str(body):
            hung.append(number)
            released.wait()
        return reply("red \ud83d")

    def ask(question):
        return client.call_tool("ask_scene", {"scene": "red", "questions": [question]})

    with serving(respond) as server:
        arguments = ["-m", "spatioroute", "mcp", "--data", str(data), "--model", "m", "--base-url", server.url]
        try:
            async with (
                asyncio.timeout(90),
                Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client,
            ):
                assert "red" in (await ask("Color?")).content[0].text
                calls = [asyncio.create_task(ask("Hang?")) for _ in range(8)]
                while len(hung) < 8:
                    await asyncio.sleep(0.05)
                assert "red" in (await client.call_tool("list_scenes", {})).content[0].text
                for task in calls:
                    task.cancel()
                assert not (await ask("Color?")).is_error  # All eight of its places were taken.
        finally:
            released.set()


def test_the_mcp_server_ends_with_its_stdin_though_a_call_hangs(data):
    released, reached = threading.Event(), threading.Event()
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    asking = {"name": "ask_scene", "arguments": {"scene": "red", "questions": ["Color?"]}}
    sent = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": asking},
    ]
    with serving(lambda *_: (reached.set(), released.wait(), reply())[2]) as server:
        command = [sys.executable, "-m", "spatioroute", "mcp", "--data", data, "--model", "m", "--base-url", server.url]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
            try:
                print(
                    *(json.dumps({"jsonrpc": "2.0"} | message) for message in sent),
                    sep="\n",
                    file=process.stdin,
                    flush=True,
                )
                assert reached.wait(60)
                process.stdin.close()
                assert process.wait(30) == 0
            finally:
                released.set()


def test_a_name_counts_its_kinds_even_where_it_is_also_a_label(tmp_path):
    room = [box("chair", 0, 0), box("office chair", 2, 0), box("office chair", 4, 0)]
    (tmp_path / "map.json").write_text(json.dumps({"demo": room}))
    tools = {tool.name: tool for tool in scene_tools(SpatialAgent(objects=tmp_path / "map.json"))}
    assert [call(tools, "count_objects", name=name).content for name in ("chair", "chair 1")] == ["3", "1"]


def test_a_tool_follows_the_askers_moves(tools):
    still = "I am by the table, facing the TV."
    assert "left" in call(tools, "locate_object", pose=None, situation=still).content
    assert "right" in call(tools, "locate_object", pose=None, situation=f"{still} I turn around.").content
