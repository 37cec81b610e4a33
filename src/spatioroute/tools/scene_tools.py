"""The tools, as LangChain takes them. MCP serves the same ones."""

import contextlib
import functools
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import ValidationError
from pydantic_core import from_json

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.mapping.reconstruction.sfm import ReconstructionError
from spatioroute.threads import in_thread
from spatioroute.tools.arguments import Reply
from spatioroute.tools.feeding import Feeding
from spatioroute.tools.seeing import Seeing
from spatioroute.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent


def scene_tools(agent: "SpatialAgent") -> list[BaseTool]:
    """Tools that reach the demo, the scenes under the agent's `data`, and those added with `add_scene`."""
    if agent.rooms.supplied and not agent.policy.planning:  # A policy is asked about one scene at a time.
        agent.rooms.supplied.require_ids()
    box, eyes = Toolbox(agent), Seeing(agent)
    reading = (
        box.list_scenes,
        box.ask_scene,
        box.list_objects,
        box.locate_object,
        box.count_objects,
        box.measure_distance,
        eyes.look_at_object,
        box.find_objects,
        box.plan_route,
        box.query_scene,
        eyes.search_frames,
        eyes.look_at_frame,
    )
    edits = agent.policy.edits
    editing = [_tool(eyes.locate_in_frame, read_only=not edits), *[_tool(box.correct_map, read_only=False)] * edits]
    return [*(_tool(method, read_only=True) for method in reading), *editing]


def feeding_tools(agent: "SpatialAgent") -> list[BaseTool]:
    """For a robot in another process. A planner has no frames to give."""
    feeding = Feeding(agent)
    return [_tool(method, read_only=False) for method in (feeding.add_frame, feeding.set_pose, feeding.save_scene)]


class _CheckedTool(StructuredTool):
    """Refuses an argument that it lacks, which LangChain would drop, and reads lists and poses sent as JSON text."""

    # LangChain skips the schema's validators for a tool with no arguments, so the check cannot be one of those.
    def _to_args_and_kwargs(
        self, tool_input: str | dict[str, Any], tool_call_id: str | None
    ) -> tuple[tuple[str, ...], dict[str, Any]]:
        if isinstance(tool_input, dict):
            schemas = self.args
            if unknown := [repr(name) for name in tool_input if name not in schemas]:
                raise ToolException(
                    f"{self.name} has no argument {', '.join(unknown)}. Its arguments: {', '.join(schemas) or 'none'}."
                )
            tool_input = {name: _decode_json(value, schemas[name]) for name, value in tool_input.items()}
        return super()._to_args_and_kwargs(tool_input, tool_call_id)


def _decode_json(value: Any, schema: dict[str, Any]) -> Any:
    """Return what JSON text stands for, if the argument's schema takes no text. Any other value is returned as is."""
    if isinstance(value, str) and all(form.get("type") != "string" for form in schema.get("anyOf", [schema])):
        with contextlib.suppress(ValueError, TypeError):  # Validation will name the argument.
            return from_json(value)
    return value


def _tool(method: Callable[..., Reply], read_only: bool) -> BaseTool:
    return _CheckedTool.from_function(
        _reporting(method),
        coroutine=_cancellable(_reporting(method)),
        response_format="content_and_artifact",
        handle_tool_error=True,
        handle_validation_error=_bad_arguments,
        metadata={"read_only": read_only},
    )


def _reporting(method: Callable[..., Reply]) -> Callable[..., Reply]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Reply:
        try:
            return method(*args, **kwargs)
        except ReconstructionError as error:
            raise ToolException(f"This scene has no map, but search_frames and look_at_frame work. {error}") from error
        except (SpatioRouteError, OSError) as error:
            raise ToolException(str(error)) from error

    return call


def _cancellable(method: Callable[..., Reply]) -> Callable[..., Awaitable[Reply]]:
    async def call(**arguments: Any) -> Reply:
        return await in_thread(functools.partial(method, **arguments))

    return call


def _bad_arguments(error: Any) -> str:
    return f"Bad argument, {explain(error) if isinstance(error, ValidationError) else error}."
