"""Arguments as models really write them, and MCP clients that go away."""

import json
import subprocess
import sys

import pytest

from spatioroute import SpatialAgent
from spatioroute.tools import scene_tools
from tests.helpers import FakeModel


@pytest.fixture(params=["invoke", "ainvoke"])
def call(request, room):
    tools = {tool.name: tool for tool in scene_tools(SpatialAgent(model=FakeModel(), objects=room))}

    async def run(tool, **arguments):
        tool_call = {"type": "tool_call", "id": "1", "name": tool, "args": arguments}
        return tools[tool].invoke(tool_call) if request.param == "invoke" else await tools[tool].ainvoke(tool_call)

    return run


async def test_an_unknown_argument_is_an_error_that_lists_the_real_ones(call):
    message = await call("count_objects", scene="room", name="chair", width=2)
    assert message.status == "error" and "'width'" in message.text and "scene, name" in message.text
    message = await call("list_scenes", folder="other")
    assert message.status == "error" and "'folder'" in message.text


@pytest.mark.parametrize("pose", [{"x": 0, "y": 0, "heading": 0}, [0, 0, 0]])
async def test_a_list_or_a_pose_may_be_json_text(call, pose):
    message = await call("ask_scene", scene="room", questions='["Where is the sofa?"]', pose=json.dumps(pose))
    assert message.status == "success" and message.artifact["answers"][0]["answer"] == "left"


async def test_text_that_looks_like_json_stays_text(call):
    message = await call("ask_scene", scene="room", questions=["How many chairs?"], situation="[]", pose="null")
    assert message.status == "success"


@pytest.mark.parametrize("pose", ["[0, 0,", "[" * 10_000, '"here"'], ids=["cut", "deep", "string"])
async def test_broken_json_is_a_bad_argument(call, pose):
    message = await call("locate_object", scene="room", name="sofa", pose=pose)
    assert message.status == "error" and "Bad argument, pose" in message.text


def send(process, **message):
    process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def test_mcp_reads_the_same_arguments_and_ends_quietly_when_its_client_drops(room):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    locate = {"scene": "room", "name": "sofa", "pose": "[0, 0, 0]"}
    command = [sys.executable, "-m", "spatioroute", "mcp", "--objects", room]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        try:
            send(process, id=1, method="initialize", params=hello)
            process.stdout.readline()
            send(process, method="notifications/initialized")
            replies = []
            for number, arguments in enumerate([locate, locate | {"width": 2}], 2):
                send(process, id=number, method="tools/call", params={"name": "locate_object", "arguments": arguments})
                replies.append(json.loads(process.stdout.readline())["result"]["content"][0]["text"])
            process.stdout.close()
            send(process, id=4, method="tools/call", params={"name": "locate_object", "arguments": locate})
            send(process, id=5, method="ping")
            process.stdin.write(b'{"jsonrpc": "2.0", "id": 6, "meth')
            process.stdin.close()
            assert (process.stderr.read().decode(), process.wait(60)) == ("", 0)
        finally:
            process.kill()
    assert "to your left" in replies[0] and "'width'" in replies[1]
