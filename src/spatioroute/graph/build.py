"""Builds the graph that a policy describes, with only the nodes that it needs."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import Any, Protocol, cast

from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from spatioroute.errors import SpatioRouteError
from spatioroute.graph.nodes import Nodes
from spatioroute.graph.policy import Policy
from spatioroute.graph.state import Input, Output, State
from spatioroute.threads import in_thread

Graph = CompiledStateGraph[State, Any, Input, Output]

_BLOCKING = {"parse", "measure", "look", "synthesize", "answer", "reflect", "plan"}


class Planner(Protocol):
    def plan(self, state: State) -> State: ...

    def tools(self, state: State) -> State: ...


def build_graph(nodes: Nodes, planner: Planner | None = None) -> Graph:
    """Return a policy's graph. One that plans needs a `planner`, whose tools lie above this package."""
    # Models are bound in the nodes, not passed as context: a subgraph is handed its parent's context.
    policy = nodes.policy
    routing = "route" if callable(policy.routing) else policy.routing
    optional = dict.fromkeys(("parse", "measure", "look"), policy.geometry) | {"reflect": policy.reflect}
    usual = ("classify", "parse", "measure", "look", routing, "answer", "reflect", "extract")
    own = ["classify", "plan", "extract"] if planner else [step for step in usual if optional.get(step, True)]
    if unknown := policy.after.keys() - set(own):
        raise SpatioRouteError(f"{policy.name} has no node {min(unknown)!r} to follow. It has: {', '.join(own)}.")
    builder, steps = StateGraph(State, input_schema=Input, output_schema=Output), [START]
    for step in own:
        node = planner.plan if planner and step == "plan" else getattr(nodes, step)
        builder.add_node(step, _awaitable(node) if step in _BLOCKING else node, metadata=_shown(step, routing, policy))
        steps.append(step)
        if step in policy.after:
            builder.add_node(f"after_{step}", RunnableLambda(_checked(step, policy.after[step])), input_schema=State)
            steps.append(f"after_{step}")
    for step, following in pairwise([*steps, END]):
        if planner and following == "extract":
            builder.add_node("tools", _awaitable(planner.tools)).add_edge("tools", "plan")
            builder.add_conditional_edges(step, _sureness, {"sure": "extract", "unsure": "tools"})
        elif following == "look" and policy.clarify:
            builder.add_node("clarify", _awaitable(nodes.clarify)).add_edge("clarify", "measure")
            builder.add_conditional_edges(step, _sureness, {"sure": "extract", "unsure": following, "asks": "clarify"})
        elif following in ("look", routing) and policy.geometry:
            builder.add_conditional_edges(step, _sureness, {"sure": "extract", "unsure": following})
        else:
            builder.add_edge(step, following)
    return builder.compile(name="spatioroute")


def _awaitable(node: Callable[[State], State]) -> RunnableLambda[State, State]:
    """LangGraph would run it in a pool of a few threads, so that only a few questions could wait together."""

    async def run(state: State) -> State:
        return await in_thread(partial(node, state))

    return RunnableLambda(node, run, name=node.__name__)


def _checked(step: str, hook: Callable[..., Any]) -> Callable[[State, RunnableConfig], State]:
    """Return a node that runs a hook on a copy of the state, and refuses the changes that would not be applied."""
    outputs = {"answer", "record"}
    usable = outputs if step == "extract" else State.__annotations__.keys() - Output.__annotations__.keys()

    def run(state: State, config: RunnableConfig) -> State:
        given = cast(State, {key: value for key, value in state.items() if key != "messages"})
        changes: State = RunnableLambda(hook).invoke(deepcopy(given), config) or State()
        if unused := changes.keys() - usable:
            raise SpatioRouteError(
                f"After {step}, changing {min(unused)!r} has no effect. These do: {', '.join(sorted(usable))}."
            )
        if changes.get("asked", state["asked"]).get("scene") != state["asked"]["scene"]:
            raise SpatioRouteError(
                f"After {step}, a hook cannot change asked['scene']. Name the other scene in the question itself."
            )
        if "answer" in changes:
            return changes | State(record=changes.get("record", state["record"]) | {"answer": changes["answer"]})
        return changes

    return run


def _sureness(state: State) -> str:
    return "asks" if state["doubt"] else "sure" if "source" in state["finding"] else "unsure"


def _shown(step: str, routing: str, policy: Policy) -> dict[str, Any] | None:
    """What tells policies with the same nodes apart, in a drawing or a trace."""
    if step == routing:
        return {"situation": policy.situation}
    if step == "answer":
        frames = f"{policy.frames} {getattr(policy.select, '__name__', policy.select)}" if policy.frames else "none"
        return {"frames": frames} | ({"poses": True} if policy.poses else {})
    return None
