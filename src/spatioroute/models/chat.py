"""The local engine as a LangChain chat model."""

import base64
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, PrivateAttr

from spatioroute.cache import Cache
from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_json
from spatioroute.models.request import Completion, Request, Turn
from spatioroute.models.runtime import Precision, hub, worker
from spatioroute.models.tool_calls import split_calls
from spatioroute.scenes.frames import Frame, to_image
from spatioroute.threads import cancelled, in_thread

if TYPE_CHECKING:
    from spatioroute.models.engine.engine import Engine

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "AIMessageChunk": "assistant"}
_CALLS = ("tool_call", "tool_call_chunk", "invalid_tool_call", "tool_use")  # The last is Anthropic's.


class LocalChatModel(BaseChatModel):
    """A transformers model, loaded on first use. Images are base64 blocks, or a `Frame`'s file_id."""

    model: str
    device: str | None = None
    precision: Precision = "auto"
    temperature: float = 0
    seed: int = 0
    max_tokens: int = 256
    stop: list[str] | None = None

    store: Cache | None = Field(None, exclude=True)  # Of encoded scenes. `cache` is LangChain's, of replies.

    _engine: "Engine | None" = PrivateAttr(None)

    @property
    def engine(self) -> "Engine":
        def load() -> "Engine":
            from spatioroute.models.engine.engine import Engine

            self._engine = self._engine or Engine(self.model, self.device, self.precision, self.store)
            return self._engine

        return worker.run(load)

    @property
    def takes_images(self) -> bool:
        return "vision_config" in read_json(hub.config_file(self.model))

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | bool | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """They are offered through the model's own chat template. `tool_choice` is a name, "any", "auto" or "none"."""
        schemas = [convert_to_openai_tool(tool) for tool in tools]
        choice = {None: "auto", False: "auto", True: "any", "required": "any"}.get(tool_choice, tool_choice)
        if choice not in ("auto", "any", "none", *(schema["function"]["name"] for schema in schemas)):
            raise SpatioRouteError(f"tool_choice names no tool: {tool_choice!r}.")
        return self.bind(tools=schemas, tool_choice=choice, **kwargs)

    def describe(self) -> dict[str, Any]:
        """What identifies it in a run's record. It loads no weights."""
        from spatioroute.models.runtime.hardware import pick_device, precision_name

        device = pick_device(self.device)
        return {
            "name": str(Path(self.model).resolve()) if Path(self.model).is_dir() else self.model,
            "revision": hub.revision(self.model),
            "device": device.type,
            "precision": precision_name(device, self.precision),
        }

    @property
    def _llm_type(self) -> str:
        return "spatioroute-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return self.model_dump(include={"model", "precision", "temperature", "seed", "max_tokens"})

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        message = message_chunk_to_message(self._reply(messages, stop, kwargs))
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, *args: Any, **kwargs: Any) -> ChatResult:
        return await in_thread(lambda: self._generate(*args, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        # One chunk: a batch's answers finish together.
        yield ChatGenerationChunk(message=self._reply(messages, stop, kwargs))

    def _reply(self, messages: list[BaseMessage], stop: list[str] | None, options: dict[str, Any]) -> AIMessageChunk:
        choice = options.get("tool_choice", "auto")
        tools = None if choice == "none" else options.get("tools")
        request = Request(
            tuple(_turn(message) for message in messages),
            options.get("max_tokens", self.max_tokens),
            options.get("temperature", self.temperature),
            options.get("seed", self.seed),
            tuple(stop or self.stop or ()),
            cancelled.get(),
            json.dumps(tools) if tools else "",
            choice if tools and choice != "auto" else "",
        )
        done: Completion = worker.submit(self._complete, request)
        read, written = done.prompt_tokens, len(done.tokens)
        text, calls = split_calls(done.text) if tools else (done.text, [])
        return AIMessageChunk(
            content=text,
            tool_call_chunks=calls,
            additional_kwargs={"reasoning_content": done.reasoning} if done.reasoning else {},
            response_metadata={"model_name": self.model, "finish_reason": done.finish},
            usage_metadata={"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
            chunk_position="last",
        )

    def _complete(self, requests: list[Request]) -> list[Any]:
        return self.engine.complete(requests)


def _turn(message: BaseMessage) -> Turn:
    if message.type not in _ROLES:
        raise SpatioRouteError(f"The local chat model takes no {message.type} messages.")
    parts = tuple(_part(block) for block in message.content_blocks if not _is_call(block))
    calls = [
        {"type": "function", "id": call["id"], "function": {"name": call["name"], "arguments": call["args"]}}
        for call in getattr(message, "tool_calls", ())
    ]
    return Turn(_ROLES[message.type], parts or ("",), json.dumps(calls) if calls else "")


def _is_call(block: Mapping[str, Any]) -> bool:
    return block.get("value", block).get("type") in _CALLS


def _part(block: Mapping[str, Any]) -> str | Frame:
    if block["type"] in ("text", "reasoning"):
        return str(block.get("text", ""))
    if block["type"] == "image" and "file_id" in block:
        return Frame.find(block["file_id"])
    if block["type"] == "image" and "base64" in block:
        return Frame.of(to_image(io.BytesIO(base64.b64decode(block["base64"]))))
    raise SpatioRouteError("The local chat model takes text and base64 images. It fetches no URL.")
