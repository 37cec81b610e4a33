import json
import runpy
import sqlite3
import subprocess
import sys

import pytest
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from spatioroute import SpatialAgent, SpatioRouteError
from tests.graph.host import THREAD, Errand, Robot, host
from tests.helpers import COLORS, ROOT, FakeModel, solid


def test_interrupt_then_resume_in_a_new_process(data, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
        assert "__interrupt__" in host(data, saver).invoke(
            {"scene": "blue", "battery": 80}, THREAD, context=Robot("r2")
        )
    resumed = subprocess.run(
        [sys.executable, "-m", "tests.graph.host", data, tmp_path / "db"], cwd=ROOT, capture_output=True, text=True
    )
    assert resumed.stdout == "blue 80\n", resumed.stderr


def test_no_checkpoint_holds_an_image(data, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
        graph = host(data, saver)
        for scene in [*COLORS, "demo"] * 13:
            answer = graph.invoke({"scene": scene, "question": "Color?"}, THREAD, context=Robot("r2"))["answer"]
            assert scene in (answer, "demo")
    with sqlite3.connect(tmp_path / "db") as database:
        for table, column in (("checkpoints", "checkpoint"), ("writes", "value")):
            assert 0 < database.execute(f"select max(length({column})) from {table}").fetchone()[0] < 8000


def test_fifty_questions_on_one_thread_leak_nothing(data, room, tmp_path):
    agent = SpatialAgent("geometry", model=FakeModel(), data=data, objects=room, reflect=True)
    varied = [
        {"scene": "room", "question": "Where is the sofa?", "pose": (0, 0, 0)},
        {"scene": "room", "question": "Where is the sofa?"},
        {"scene": "red", "question": "Color?", "situation": "I am up a ladder.", "options": ["red", "blue"]},
        {"scene": "blue", "question": "Color?"},
        {"scene": "green", "question": "And now?", "history": [("Color?", "Blue.")]},
    ]
    with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
        graph = agent.graph.builder.compile(checkpointer=saver)
        for asked in varied * 10:
            assert graph.invoke(asked, THREAD)["record"] | {"seconds": 0} == agent.invoke(asked).model_dump(
                mode="json"
            ) | {"seconds": 0}


def test_a_batch_inside_a_checkpointed_node(data, tmp_path):
    agent = SpatialAgent(model=FakeModel(), data=data)

    def survey(state):
        return {
            "answer": " ".join(
                a.answer for a in agent.batch({"scene": c, "question": "Color?"} for c in [*COLORS, "red"])
            )
        }

    with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
        graph = StateGraph(Errand).add_node(survey).add_edge(START, "survey").compile(checkpointer=saver)
        assert graph.invoke({"battery": 1}, THREAD)["answer"] == "red green blue red"


async def test_streaming_callbacks_and_async_reach_through_a_parent(data):
    usage = UsageMetadataCallbackHandler()
    asked, config = {"scene": "green", "question": "Color?"}, {"callbacks": [usage]}
    events = [
        e async for e in host(data, None).astream(asked, config, stream_mode=["updates", "messages"], subgraphs=True)
    ]
    assert [node for _, mode, update in events if mode == "updates" for node in update][1:-1] == [
        "classify",
        "rule",
        "answer",
        "reflect",
        "extract",
    ]
    assert "green" in [part[0].text for _, mode, part in events if mode == "messages"]
    assert usage.usage_metadata["fake"]["output_tokens"] == 2


def test_langgraph_json_names_a_graph():
    path, name = json.loads((ROOT / "langgraph.json").read_text())["graphs"]["spatioroute"].split(":")
    assert "measure" in runpy.run_path(ROOT / path)[name].nodes


def test_the_served_graph_reaches_only_the_data_folder(fake, data, tmp_path, monkeypatch):
    monkeypatch.setenv("SPATIOROUTE_DATA", str(data))
    graph = runpy.run_path(ROOT / "examples/served.py")["graph"]
    solid("blue").save(tmp_path / "secret.png")
    assert graph.invoke({"scene": "red", "question": "Color?"})["answer"] == "red"
    for name in (str(tmp_path / "secret.png"), "../secret.png"):
        with pytest.raises(SpatioRouteError, match="There is no scene"):
            graph.invoke({"scene": name, "question": "Color?"})


def test_the_graph_has_json_schemas():
    graph = SpatialAgent().graph
    assert {"scene", "question", "messages"} <= graph.get_input_jsonschema()["properties"].keys()
    assert "answer" in graph.get_output_jsonschema()["properties"]
