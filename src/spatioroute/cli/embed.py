"""`agent` and `mcp`."""

from typing import Annotated

import typer

from spatioroute.cli.console import note, note_tool_calls, progress, say
from spatioroute.cli.options import PLANNING, Options, Situation, shared
from spatioroute.errors import require

_OPTIONS = ("data", "objects", "model", "base_url", "detector", "matcher", "device", "precision", "frames", "select")


@shared(*_OPTIONS, *PLANNING)
def agent(
    options: Options,
    request: Annotated[
        str, typer.Argument(help='Such as "Find the seat nearest the TV, and tell me how to get there."')
    ],
    scene: Annotated[str, typer.Option(help="The scene that the request is about. It may name another.")] = "demo",
    situation: Situation = "",
) -> None:
    """Carry out a request of several steps, with a tool-calling model. It is `ask --policy agent --long`."""
    from spatioroute import SpatialAgent

    with progress():
        answer = SpatialAgent("agent", **options).invoke({"scene": scene, "question": request, "situation": situation})
    note_tool_calls(answer.tool_calls)
    say(answer.sentence)
    for remark in answer.notes:
        note(f"Note: {remark}")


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
