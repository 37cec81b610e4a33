"""LangChain's tool-calling agent over the scene tools. The `agent` policy runs its two nodes."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelCallLimitMiddleware, ModelRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, HumanMessage, ToolMessage

from spatioroute.models.chat import LocalChatModel
from spatioroute.tools import scene_tools

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent

_MOST_PICTURES = 6  # Only the latest are sent again.


class ShowPictures(AgentMiddleware[Any, Any]):
    """Shows the planner the tools' pictures. They follow in a user's turn, since few servers take one from a tool."""

    def __init__(self, planner: BaseChatModel) -> None:
        # None until a reply shows it, since a server does not say what its model takes.
        self._sees: bool | None = (planner.profile or {}).get("image_inputs")
        self._local = planner if isinstance(planner, LocalChatModel) else None

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        if shown := self._add_pictures(request):
            try:
                response, self._sees = handler(shown), True
                return response
            except Exception as error:  # noqa: BLE001 - each client has error types of its own.
                self._note_refusal(error)
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        if shown := self._add_pictures(request):
            try:
                response, self._sees = await handler(shown), True
                return response
            except Exception as error:  # noqa: BLE001 - each client has error types of its own.
                self._note_refusal(error)
        return await handler(request)

    def _note_refusal(self, error: Exception) -> None:
        """Take a server's refusal of the first picture to mean that its model has no eyes. Raise any other error."""
        if self._sees or getattr(error, "status_code", None) not in (400, 404, 415, 422, 500):
            raise error
        self._sees = False

    def _add_pictures(self, request: ModelRequest[Any]) -> ModelRequest[Any] | None:
        """Return the request with its pictures, or None if it has none or the planner takes none."""
        pictured = [own for own in request.messages if isinstance(own, ToolMessage) and "image" in (own.artifact or {})]
        if not pictured or self._sees is False or (self._local and not self._local.takes_images):
            return None
        messages, blocks = list[AnyMessage](), list[Any]()
        for message, following in zip(request.messages, [*request.messages[1:], None], strict=True):
            messages.append(message)
            if any(message is own for own in pictured[-_MOST_PICTURES:]) and isinstance(message, ToolMessage):
                caption = f"The picture from {message.name}: {str(message.text)[:60]}"
                blocks += [{"type": "text", "text": caption}, {"type": "image", **message.artifact["image"]}]
            if blocks and not isinstance(following, ToolMessage):
                messages.append(HumanMessage(blocks))
                blocks = []
        return request.override(messages=messages)


def create_assistant(planner: BaseChatModel, agent: "SpatialAgent", *, max_steps: int = 12, **options: Any) -> Any:
    """Return LangChain's agent graph. `planner` is any tool-calling chat model, and `options` go to `create_agent`.

    It raises `ModelCallLimitExceededError` if the planner has not finished after `max_steps` calls.
    """
    middleware = [ModelCallLimitMiddleware[Any, Any](run_limit=max_steps, exit_behavior="error"), ShowPictures(planner)]
    options = {"system_prompt": agent.prompts.planner} | options
    return create_agent(
        planner, scene_tools(agent), middleware=[*middleware, *options.pop("middleware", ())], **options
    )
