"""A foreign parent graph, with its own state, context and checkpointer. Run as a script, it resumes."""

import sys
from dataclasses import dataclass
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from spatioroute import SpatialAgent
from tests.helpers import FakeModel

THREAD = {"configurable": {"thread_id": "one"}}


class Errand(TypedDict, total=False):
    scene: str
    question: str
    answer: str
    battery: int


@dataclass
class Robot:
    name: str


def host(data, checkpointer):
    builder = StateGraph(Errand, context_schema=Robot)
    builder.add_node("listen", lambda state: {"question": state.get("question") or interrupt("What shall I ask?")})
    builder.add_node("look", SpatialAgent("route-r", model=FakeModel(), data=data, reflect=True).graph)
    builder.add_edge(START, "listen").add_edge("listen", "look")
    return builder.compile(checkpointer=checkpointer)


if __name__ == "__main__":
    with SqliteSaver.from_conn_string(sys.argv[2]) as saver:
        final = host(sys.argv[1], saver).invoke(Command(resume="What color is it?"), THREAD, context=Robot("r2"))
    print(final["answer"], final["battery"])
