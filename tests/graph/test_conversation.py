import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from spatioroute import Policy, Scene, SpatialAgent
from spatioroute.errors import SpatioRouteError
from tests.helpers import COLORS, FakeModel, solid

THREAD = {"configurable": {"thread_id": "one"}}


def host(room, checkpointer, state=MessagesState, **options):
    graph = SpatialAgent(objects=room, scene="room", model=FakeModel(), **options).graph
    return StateGraph(state).add_node("spatial", graph).add_edge(START, "spatial").compile(checkpointer=checkpointer)


def say(graph, text):
    return graph.invoke({"messages": [("user", text)]}, THREAD)


def test_a_conversation_follows_on_and_outlasts_a_restart_in_the_middle_of_a_question(room, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        (asked,) = say(host(room, saver, clarify=True), "Which way is the sofa?")["__interrupt__"]
    assert asked.value["question"].startswith("Where are you")
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        graph = host(room, saver, clarify=True)
        resumed = graph.invoke(Command(resume="at the table, facing the TV"), THREAD)
        followed, turned = say(graph, "How far is it?"), say(graph, "I turn around. Which way is the sofa?")
    first, far, second = (
        state["messages"][-1].response_metadata["spatioroute"]["answer"] for state in (resumed, followed, turned)
    )
    assert {first, second} in ({"left", "right"}, {"forward", "backward"}) and far.endswith(" m")
    assert "sofa" in followed["messages"][-1].text and [own.type for own in turned["messages"]] == ["human", "ai"] * 3


@pytest.mark.parametrize("reply", ["chair 3", "3", "the third one", "the one nearest to the TV"])
def test_it_asks_which_one_and_goes_on_with_that(room, reply):
    graph = host(room, InMemorySaver(), clarify=True)
    (asked,) = say(graph, "How far is the chair from the sofa?")["__interrupt__"]
    assert asked.value["choices"] == ["chair 1", "chair 2", "chair 3"]
    assert "chair 3" in graph.invoke(Command(resume=reply), THREAD)["messages"][-1].text
    assert "__interrupt__" not in say(graph, "How tall is it?")


def test_it_gives_up_asking_and_invoke_never_asks(room):
    graph = host(room, InMemorySaver(), clarify=True)
    say(graph, "Which way is the sofa?")
    ends = ["__interrupt__" not in graph.invoke(Command(resume="no idea"), THREAD) for _ in range(3)]
    assert ends == [False, False, True]
    agent = SpatialAgent(objects=room, clarify=True)
    assert agent.invoke({"scene": "room", "question": "Which way is the sofa?"}).reason == "no_position"


def test_with_a_question_a_hosts_messages_are_left_alone(room):
    class Log(TypedDict):
        messages: Annotated[list, operator.add]
        question: str
        answer: str

    for messages in (["started"], [{"topic": "/odom"}], []):
        final = host(room, None, Log).invoke({"messages": messages, "question": "How many chairs are there?"})
        assert (final["messages"], final["answer"]) == (messages, "three")


def test_messages_must_end_with_the_users(room):
    with pytest.raises(SpatioRouteError, match="end with the user's"):
        host(room, None).invoke({"messages": [("ai", "Hello.")]})


def test_a_policy_chooses_frames_for_each_question_and_the_same_choice_is_read_once(monkeypatch):
    scene, model, reads = Scene([solid(color) for color in COLORS]), FakeModel(), []
    monkeypatch.setattr(
        scene, "read", lambda indices, side, read=scene.read: reads.append(indices) or read(indices, side)
    )
    policy = Policy(frames_for=lambda asked, scene: [len(scene) - 1] if "last" in asked.question else [0])
    questions = ["What is the last color?", "What is the first color?", "Which color came last?"]
    answers = SpatialAgent(policy, model=model).batch({"scene": scene, "question": own} for own in questions)
    assert [(answer.answer, answer.frames) for answer in answers] == [("blue", [2]), ("red", [0]), ("blue", [2])]
    assert sorted(reads) == [[0], [2]]
