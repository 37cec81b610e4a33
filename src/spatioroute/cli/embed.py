"""`agent` and `mcp`."""

from typing import Annotated

import typer

from spatioroute.cli.console import note, progress, say
from spatioroute.cli.options import Options, Situation, shared
from spatioroute.errors import SpatioRouteError, require

_OPTIONS = ("data", "objects", "model", "base_url", "detector", "matcher", "device", "precision", "frames", "select")


@shared(*_OPTIONS)
def agent(
    options: Options,
    request: Annotated[
        str, typer.Argument(help='Such as "Find the seat nearest the TV, and tell me how to get there."')
    ],
    planner: Annotated[
        str | None,
        typer.Option(
            help="A tool-calling model: a Hugging Face name, openai:NAME, gemini:NAME, or a name at --planner-url."
        ),
    ] = None,
    planner_url: Annotated[
        str | None, typer.Option(help="An OpenAI-compatible server that serves the planner.")
    ] = None,
    scene: Annotated[str | None, typer.Option(help="The scene that the request is about.")] = None,
    situation: Situation = "",
    max_steps: Annotated[int, typer.Option(min=1, max=200, help="The most calls to the planner.")] = 12,
) -> None:
    """Carry out a request of several steps, with a tool-calling model."""
    from langchain.agents.middleware.model_call_limit import ModelCallLimitExceededError

    from spatioroute import SpatialAgent
    from spatioroute.agents.assistant import create_assistant
    from spatioroute.models.clients import connect, explain, is_hosted, second_key
    from spatioroute.models.replies import judge
    from spatioroute.models.settings import Settings

    if planner_url and not planner:
        raise SpatioRouteError("--planner-url needs --planner: the name that the server gives its model.")
    planner = planner or Settings(device=options.get("device")).name_of("planner")
    remote = bool(planner_url) or is_hosted(planner)
    spatial = SpatialAgent(**options, planner=None if remote else planner)
    room = spatial.rooms.get(scene) if scene else None
    opened = room and (room.live.scene if room.live else room.scene)  # The user named it, so the tools may reach it.
    context = [f"The scene is {spatial.add_scene(opened) if opened else scene!r}." if scene else "", situation]
    if remote:
        chat = connect(
            planner, spatial.models.settings, planner_url, second_key("planner", planner_url, options.get("base_url"))
        )
    else:
        chat = spatial.models.local(planner)
    assistant = create_assistant(chat, spatial, max_steps=max_steps)
    with progress():
        try:
            for state in assistant.stream(
                {"messages": [("user", " ".join([*context, request]).strip())]}, stream_mode="values"
            ):
                for call in getattr(state["messages"][-1], "tool_calls", ()):
                    note(f"  {call['name']}({call['args']})")
        except ModelCallLimitExceededError:
            raise SpatioRouteError(
                f"The planner had not finished after {max_steps} steps. Raise --max-steps."
            ) from None
        except SpatioRouteError:
            raise
        except Exception as error:  # noqa: BLE001 - each client has error types of its own.
            raise explain(error, chat, planner, planner_url) from None
    reply = judge(state["messages"][-1]).usable(planner)
    say(reply.text)
    if reply.status == "cut":
        note("Note: The planner's reply was cut off at its token limit.")


@shared(*_OPTIONS)
def mcp(options: Options) -> None:
    """Serve the tools over MCP's stdio. Callers reach only the demo and the scenes under --data."""
    import asyncio

    from spatioroute import SpatialAgent
    from spatioroute.tools.scene_tools import feeding_tools, scene_tools

    require("mcp", "mcp")
    from spatioroute.agents.mcp_server import serve

    with progress():
        spatial = SpatialAgent(**options)
        asyncio.run(serve([*scene_tools(spatial), *feeding_tools(spatial)]))
