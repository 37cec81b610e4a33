"""Builds the graph that a policy describes, with only the nodes that it needs."""

from itertools import pairwise
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from spatioroute.graph.nodes import Nodes
from spatioroute.graph.policy import Policy
from spatioroute.graph.state import Input, Output, State
from spatioroute.graph.workspace import Workspace
from spatioroute.prompts.wording import Prompts

Graph = CompiledStateGraph[State, Any, Input, Output]


def build_graph(policy: Policy, prompts: Prompts, workspace: Workspace) -> Graph:
    # Models are bound here, not passed as context: a subgraph is handed its parent's context.
    nodes = Nodes(policy, prompts, workspace)
    steps = [
        "classify",
        *["measure"] * policy.geometry,
        policy.routing,
        "answer",
        *["reflect"] * policy.reflect,
        "extract",
    ]
    builder = StateGraph(State, input_schema=Input, output_schema=Output)
    for step in steps:
        builder.add_node(step, getattr(nodes, step), metadata=_shown(step, policy))
    for step, following in pairwise([START, *steps, END]):
        if step == "measure":
            builder.add_conditional_edges(step, _sureness, {"sure": "extract", "unsure": following})
        else:
            builder.add_edge(step, following)
    return builder.compile(name="spatioroute")


def _sureness(state: State) -> str:
    return "sure" if "source" in state["record"] else "unsure"


def _shown(step: str, policy: Policy) -> dict[str, Any] | None:
    """What tells policies with the same nodes apart, in a drawing or a trace."""
    if step == policy.routing:
        return {"situation": policy.situation}
    if step == "answer":
        frames = f"{policy.frames} {policy.select}" if policy.frames else "none"
        return {"frames": frames} | ({"poses": True} if policy.poses else {})
    return None
