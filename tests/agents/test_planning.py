"""The `agent` policy, with a scripted planner behind an OpenAI-style server."""

import json

import pytest

from spatioroute import SpatialAgent
from spatioroute.errors import SpatioRouteError
from tests.helpers import FakeModel, read_lines, write_lines
from tests.servers import calling, images_in, refusal, reply, serving


def planning(server, **options):
    return SpatialAgent("agent", planner="m", planner_url=server.url, model=FakeModel(), **options)


def results_in(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


def pictures_in(body):
    return images_in({"messages": [own for own in body["messages"] if isinstance(own["content"], list)]})


def count_with_a_slip(body, number):
    """It counts what the question names, with a broken query at first."""
    asked = next(message["content"] for message in body["messages"] if message["role"] == "user")
    scene, name, results = (
        json.loads(asked.splitlines()[0])["scene"],
        asked.split("How many ")[1].split()[0],
        results_in(body),
    )
    if len(results) < 2:
        return calling("query_scene", number, scene=scene, query=f'count("{name}"' + ")" * len(results))
    return reply(f"I counted them.\n**Answer:** {results[-1].partition('.')[0]}", tokens=100)


def test_the_graph_plans_and_calls_tools():
    nodes = SpatialAgent("agent", planner="m", planner_url="http://127.0.0.1:9/v1").graph.get_graph()
    assert {(edge.source, edge.target) for edge in nodes.edges} >= {
        ("plan", "tools"),
        ("tools", "plan"),
        ("plan", "extract"),
    }


def test_an_error_goes_back_to_the_planner_and_the_work_is_recorded(room):
    with serving(count_with_a_slip) as server:
        answer = planning(server, objects=room).invoke({"scene": "room", "question": "How many chairs are there?"})
    assert (answer.answer, answer.sentence, answer.source, answer.model) == ("three", "I counted them.", "agent", "m")
    assert [(call["step"], call["tool"], call["failed"]) for call in answer.tool_calls] == [
        (1, "query_scene", True),
        (2, "query_scene", False),
    ]
    assert answer.steps == 3 and answer.tokens == {"input": 102, "output": 3}


def test_the_tools_take_the_askers_place_and_may_call_the_graph(room):
    def respond(body, number):
        if results := results_in(body):
            return reply(results[0])
        return calling("ask_scene", number, scene="room", questions=["Which way is the sofa?", "What color is it?"])

    with serving(respond) as server:
        questions = [{"scene": "room", "question": "Sofa?", "pose": (2, 1, heading)} for heading in (0, 180)]
        first, second = planning(server, objects=room).batch(questions)
    assert "left." in first.text and "right." in second.text


def test_running_out_of_steps_is_a_failure():
    with (
        serving(lambda body, number: calling("list_scenes", number)) as server,
        pytest.raises(SpatioRouteError, match="after 3 steps"),
    ):
        planning(server, max_steps=3).invoke({"scene": "demo", "question": "Go on for ever."})
    assert len(server.bodies) == 3


@pytest.mark.parametrize("sees", [True, False])
def test_a_planner_gets_the_pictures_if_it_takes_them(sees):
    def respond(body, number):
        if pictures_in(body) and not sees:
            return refusal(400, "This model does not support image input.")
        if len(results_in(body)) < 2:
            return calling("look_at_frame", number, scene="demo", frame=number)
        return reply(f"Answer: {len(pictures_in(body))}")

    with serving(respond) as server:
        answer = planning(server).invoke({"scene": "demo", "question": "How many pictures?"})
    assert (
        answer.answer == ("two" if sees else "zero") and len(server.bodies) == 3 + (not sees) and answer.frames[0] == 1
    )


def test_eval_runs_resumes_and_reports_it(cli, room, tmp_path):
    rows = [
        {"scene": "room", "question": f"How many {name} are there?", "answer": count}
        for name, count in (("chairs", 3), ("sofas", 1))
    ]
    file, broken = write_lines(tmp_path / "questions.jsonl", rows), [True]

    def respond(body, number):
        assert "correct_map" not in [tool["function"]["name"] for tool in body["tools"]]
        return (
            calling("list_scenes", number)
            if broken[0] and "sofas" in str(body["messages"])
            else count_with_a_slip(body, number)
        )

    with serving(respond) as server:
        command = ("eval", file, "--policy", "agent", "--planner", "m", "--planner-url", server.url, "--objects", room)
        command += ("--model", "v", "--base-url", server.url, "--max-steps", 4, "--out", tmp_path / "run")
        first = cli(*command)
        assert first.code == 1 and "had not finished after 4 steps" in first.err
        broken[0], asked = False, len(server.bodies)
        metrics = json.loads(cli(*command, "--json").out)["agent"]
        assert len(server.bodies) == asked + 3 and metrics["exact_match"] == 100
    assert metrics["agent"] == {"steps": 3, "tool_calls": 2, "tool_errors": 1, "input_tokens": 102, "output_tokens": 3}
    assert len(read_lines(tmp_path / "run/agent/predictions.jsonl")) == 2
    report = cli("report", tmp_path / "run", "--markdown", "--html", tmp_path / "report.html")
    assert "| agent | 3.0 | 2.0 | 1.0 | 102.0 | 3.0 |" in report.out and "Model of agent: m" in report.out
