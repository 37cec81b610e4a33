"""A tool-calling agent over the scene tools, for requests that take several steps."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.language_models import BaseChatModel

from spatioroute.agents.spatial import SpatialAgent
from spatioroute.tools import scene_tools

_INSTRUCTIONS = (
    "You help someone find their way in a room. Use the tools to measure; never guess a distance, a direction or a "
    "count. Use ask_scene for colours and other qualities. If a tool reports an error, correct the call. "
    "Finish with a short answer in plain words."
)


def create_assistant(planner: BaseChatModel, agent: SpatialAgent, *, max_steps: int = 12, **options: Any) -> Any:
    """LangChain's agent graph. `planner` is any tool-calling chat model; `options` go to `create_agent`.

    It raises `ModelCallLimitExceededError` if the planner has not finished after `max_steps` calls.
    """
    limit = ModelCallLimitMiddleware[Any, Any](run_limit=max_steps, exit_behavior="error")
    options = {"system_prompt": _INSTRUCTIONS} | options
    return create_agent(planner, scene_tools(agent), middleware=[limit, *options.pop("middleware", ())], **options)
