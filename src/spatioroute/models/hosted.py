"""Calls a chat model that is not ours: frames go as JPEG, a bounded number of requests at a time."""

import threading
import time
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from spatioroute.cache import Memo
from spatioroute.errors import SetupError, SpatioRouteError
from spatioroute.models.clients import FEWER_IMAGES, explain
from spatioroute.models.replies import THINKING_TOKENS, Reply, judge
from spatioroute.scenes.frames import Frame
from spatioroute.threads import CancelledError, holding, result_of, start

_FAULT_SECONDS = 2  # For this long, a fault of the setup also turns away the requests that are queued behind it.


class Remote:
    def __init__(self, chat: BaseChatModel, name: str, concurrency: int, base_url: str | None = None) -> None:
        self._chat, self.name, self._base_url = chat, name, base_url
        self._slots = threading.BoundedSemaphore(concurrency)
        self._scenes: Memo[tuple[threading.Lock, threading.Event]] = Memo(64)
        self._fault: tuple[SetupError, float] | None = None
        self._reached = False
        self._most_pixels = 0  # That the server has been seen to take in whole.
        self._thinks: bool | None = None  # None until a reply shows it.

    def __call__(self, messages: list[BaseMessage], max_tokens: int) -> Reply:
        frames = tuple(block["file_id"] for block in _images(messages))
        turn, started = self._scenes.get(frames, lambda: (threading.Lock(), threading.Event()))
        # A scene's first request goes alone, so that the others find it in the server's prefix cache.
        with holding(turn):
            if not started.is_set():
                started.set()
                return self._ask(messages, max_tokens)
        return self._ask(messages, max_tokens)

    def _ask(self, messages: list[BaseMessage], max_tokens: int) -> Reply:
        had_room = bool(self._thinks)
        message = self._send(messages, max_tokens + THINKING_TOKENS * had_room)
        self._reached = True
        reply = judge(message, opens_thinking=had_room)
        if not self._base_url:
            return reply.usable(self.name)
        self._check_sees_every_image(messages, message)
        # Thoughts need not carry a tag, so the first reply that is cut off is also tried with room for them.
        if not had_room and (reply.status == "thinking" or (reply.status == "cut" and self._thinks is None)):
            longer = judge(self._send(messages, max_tokens + THINKING_TOKENS))
            self._thinks = bool(reply.reasoning or longer.reasoning or "thinking" in (reply.status, longer.status))
            reply = longer if self._thinks else reply
        return reply.usable(self.name)

    def _send(self, messages: list[BaseMessage], max_tokens: int) -> AIMessage:
        # Servers know `max_tokens`. Providers' reasoning models would spend so small an allowance unseen.
        options: dict[str, Any] = {"extra_body": {"max_tokens": max_tokens}} if self._base_url else {}
        with holding(self._slots):
            if self._fault and time.monotonic() < self._fault[1]:
                raise self._fault[0]
            try:
                return result_of(start(lambda: self._chat.invoke(list(map(_with_images, messages)), **options)))
            except CancelledError:
                raise
            except Exception as error:  # noqa: BLE001 - each client has error types of its own.
                # Not chained: the client's own message can quote the key.
                raise self._noted(explain(error, self._chat, self.name, self._base_url, self._reached)) from None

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
            raise self._noted(SetupError(f"{self.name} looks at only some of the {len(images)} frames. {FEWER_IMAGES}"))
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
