"""Calls a chat model that is not ours: frames go as JPEG, a bounded number of requests at a time."""

import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig

from spatioroute.cache import Cache
from spatioroute.errors import SetupError, SpatioRouteError
from spatioroute.models.clients import FEWER_IMAGES, explain, public_url
from spatioroute.models.replies import THINKING_TOKENS, judge
from spatioroute.scenes.frames import Frame
from spatioroute.threads import CancelledError, abandonable, holding, result_of, start

Reply = TypeVar("Reply")

_FAULT_SECONDS = 2  # For this long, a fault of the setup also turns away the requests that are queued behind it.


class HostedModel(Runnable[list[BaseMessage], AIMessage]):
    """It is called as `LocalChatModel` is. `sent` is the sampling that the client was set up with."""

    def __init__(
        self, chat: BaseChatModel, model: str, concurrency: int, cache: Cache, base_url: str | None = None, **sent: Any
    ) -> None:
        self.client, self.model, self._cache, self._base_url, self._sent = chat, model, cache, base_url, sent
        self._slots = threading.BoundedSemaphore(concurrency)
        self._fault: tuple[SetupError, float] | None = None
        self._reached = False
        self._most_pixels = 0  # That the server has been seen to take in whole.
        self._thinks: bool | None = None  # None until a reply shows it.

    def describe(self) -> dict[str, Any]:
        return {"name": self.model, "base_url": self._base_url and public_url(self._base_url), "sent": self._sent}

    def invoke(self, input: list[BaseMessage], config: RunnableConfig | None = None, **kwargs: Any) -> AIMessage:
        def ask() -> AIMessage:
            return self._ask(input, kwargs["max_tokens"])

        def go_first() -> None:
            first.append(start(ask))
            with contextlib.suppress(SpatioRouteError):
                result_of(first[0])

        # A scene's first request goes alone, so that the others find it in the server's prefix cache.
        first: list[Future[AIMessage]] = []
        self._cache.get((self, *(block["file_id"] for block in _images(input))), go_first)
        return result_of(first[0]) if first else ask()

    def call_tool(self, tool: dict[str, Any], messages: list[BaseMessage]) -> AIMessage:
        """Return the model's reply. It is told to call `tool`, unless its client has no tools."""
        try:
            caller = self.client.bind_tools([tool], tool_choice=tool["name"])
        except NotImplementedError:
            caller = self.client
        return self.call(lambda: caller.invoke(messages))

    def _ask(self, messages: list[BaseMessage], max_tokens: int) -> AIMessage:
        had_room = bool(self._thinks)
        message = self._send(messages, max_tokens + THINKING_TOKENS * had_room)
        self._reached = True
        if not self._base_url:
            return message
        self._check_sees_every_image(messages, message)
        reply = judge(message)
        if had_room and reply.status == "cut" and not reply.reasoning:  # Its thoughts never reached their closing tag.
            return message.model_copy(update={"content": f"<think>{reply.text}"})
        # Thoughts need not carry a tag, so the first reply that is cut off is also tried with room for them.
        if not had_room and (reply.status == "thinking" or (reply.status == "cut" and self._thinks is None)):
            roomy = self._send(messages, max_tokens + THINKING_TOKENS)
            self._thinks = any(tried.reasoning or tried.status == "thinking" for tried in (reply, judge(roomy)))
            return roomy if self._thinks else message
        return message

    def _send(self, messages: list[BaseMessage], max_tokens: int) -> AIMessage:
        # Servers know `max_tokens`. Providers' reasoning models would spend so small an allowance unseen.
        options: dict[str, Any] = {"extra_body": {"max_tokens": max_tokens}} if self._base_url else {}
        return self.call(lambda: self.client.invoke(list(map(_with_images, messages)), **options))

    def call(self, request: Callable[[], Reply]) -> Reply:
        """Make a request of `client`, when a slot is free. Its errors become ours."""
        with holding(self._slots):
            if self._fault and time.monotonic() < self._fault[1]:
                raise self._fault[0]
            try:
                return abandonable(request)
            except CancelledError:
                raise
            except Exception as error:  # noqa: BLE001 - each client has error types of its own.
                # Not chained: the client's own message can quote the key.
                raise self._noted(explain(error, self.client, self.model, self._base_url, self._reached)) from None

    def _noted(self, error: SpatioRouteError) -> SpatioRouteError:
        if isinstance(error, SetupError):
            self._fault = error, time.monotonic() + _FAULT_SECONDS
        return error

    def _check_sees_every_image(self, messages: list[BaseMessage], reply: AIMessage) -> None:
        """Some servers silently drop the oldest images. Then leaving the first one out saves them no tokens."""
        images = _images(messages)
        pixels = sum(image.width * image.height for image in (Frame.find(i["file_id"]).image for i in images))
        counted = _input_tokens(reply)
        # A count under one token a word is a placeholder, and tells nothing.
        if len(images) < 2 or pixels <= self._most_pixels or counted <= sum(len(m.text.split()) for m in messages):
            return

        def tokens_without(dropped: list[dict[str, Any]]) -> int:
            return _input_tokens(self._send([_without(message, dropped) for message in messages], 1))

        saved = counted - tokens_without(images[:1])
        if saved < (tokens_without(images[1:]) - tokens_without(images)) / 2:
            raise self._noted(
                SetupError(f"{self.model} looks at only some of the {len(images)} frames. {FEWER_IMAGES}")
            )
        self._most_pixels = pixels


def _input_tokens(reply: AIMessage) -> int:
    return reply.usage_metadata["input_tokens"] if reply.usage_metadata else 0


def _blocks(message: BaseMessage) -> list[dict[str, Any]]:
    return [block for block in message.content if isinstance(block, dict)]


def _images(messages: list[BaseMessage]) -> list[dict[str, Any]]:
    return [block for message in messages for block in _blocks(message) if "file_id" in block]


def _without(message: BaseMessage, dropped: list[dict[str, Any]]) -> BaseMessage:
    kept = [block for block in _blocks(message) if all(block is not other for other in dropped)]
    return HumanMessage([*kept]) if kept else message


def _with_images(message: BaseMessage) -> BaseMessage:
    def expanded(block: dict[str, Any]) -> dict[str, Any]:
        if "file_id" not in block:
            return block
        return {"type": "image", "base64": Frame.find(block["file_id"]).jpeg, "mime_type": "image/jpeg"}

    return HumanMessage([expanded(block) for block in _blocks(message)]) if _blocks(message) else message
