"""Hosted and served models, through LangChain's own clients."""

import os
import re
import threading
import time
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from spatioroute.errors import SetupError, SpatioRouteError, require
from spatioroute.models.settings import Settings
from spatioroute.scenes.cache import Memo
from spatioroute.scenes.frames import Frame

_RETRIES = 4
_KEY_VARIABLES = ("OPENAI_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY", "SPATIOROUTE_API_KEY")
_IMAGE_CAP = re.compile(
    r"(at most|too many|maximum|more than|only|limit|exceed).{0,60}image|image.{0,60}(limit|exceed)", re.I
)
_FEWER_IMAGES = "Lower --frames, or raise the server's image limit (in vLLM: --limit-mm-per-prompt)."


def is_hosted(name: str) -> bool:
    return name.startswith(("openai:", "gemini:"))


def connect(name: str, settings: Settings, base_url: str | None) -> BaseChatModel:
    """The client for openai:NAME, gemini:NAME, or any NAME at an OpenAI-compatible `base_url`."""
    provider, _, model = name.partition(":") if is_hosted(name) else ("", "", name)
    options = {
        "model": model,
        "temperature": settings.temperature,
        "max_retries": _RETRIES,
        "timeout": settings.timeout,
    }
    if base_url and provider == "gemini":
        raise SetupError(f"{name} is sent to Google, not to a URL. Give the server's own name for its model.")
    if provider == "gemini":
        gemini = require("langchain_google_genai", "gemini").ChatGoogleGenerativeAI
        client: BaseChatModel = gemini(api_key=_key("GOOGLE_API_KEY", "GEMINI_API_KEY"), **options)
    else:
        # OpenAI's key never goes to whatever server is at a URL.
        key = (os.environ.get("SPATIOROUTE_API_KEY") or "none") if base_url else _key("OPENAI_API_KEY")
        openai = require("langchain_openai", "openai").ChatOpenAI
        client = openai(api_key=key, base_url=base_url, seed=settings.seed, **options)
    return client


def public_url(url: str) -> str:
    """Without the credentials that a URL may carry."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class Remote:
    """Calls a chat model that is not ours: frames go as JPEG, a bounded number of requests at a time."""

    def __init__(self, chat: BaseChatModel, name: str, concurrency: int, base_url: str | None = None) -> None:
        self._chat, self.name, self._base_url = chat, name, base_url
        self._slots = threading.BoundedSemaphore(concurrency)
        self._scenes: Memo[tuple[threading.Lock, threading.Event]] = Memo(64)
        self._fault: tuple[SetupError, float] | None = None
        self._unchecked = base_url is not None
        self._reached = False

    def __call__(self, messages: list[BaseMessage], max_tokens: int) -> AIMessage:
        frames = tuple(block["file_id"] for message in messages for block in _blocks(message) if "file_id" in block)
        turn, started = self._scenes.get(frames, lambda: (threading.Lock(), threading.Event()))
        # A scene's first request goes alone, so that the others find it in the server's prefix cache.
        with turn:
            if not started.is_set():
                started.set()
                return self._ask(messages, max_tokens, len(frames))
        return self._ask(messages, max_tokens, len(frames))

    def _ask(self, messages: list[BaseMessage], max_tokens: int, images: int) -> AIMessage:
        reply = self._send(messages, max_tokens)
        self._reached = True
        if self._unchecked and images > 1:
            self._check_sees_every_image(messages, reply)
            self._unchecked = False
        if not reply.text.strip():
            reason = reply.response_metadata.get("finish_reason", "none given")
            raise SpatioRouteError(f"{self.name} sent an empty reply (finish reason: {reason}).")
        return reply

    def _send(self, messages: list[BaseMessage], max_tokens: int) -> AIMessage:
        # Servers know `max_tokens`. Providers' reasoning models would spend so small an allowance unseen.
        options: dict[str, Any] = {"extra_body": {"max_tokens": max_tokens}} if self._base_url else {}
        with self._slots:
            if self._fault and time.monotonic() < self._fault[1]:
                raise self._fault[0]
            try:
                return self._chat.invoke([_with_images(message) for message in messages], **options)
            except Exception as error:  # noqa: BLE001 - each client has error types of its own.
                # Not chained: the client's own message can quote the key.
                raise self._noted(self.explain(error)) from None

    def _noted(self, error: SpatioRouteError) -> SpatioRouteError:
        """A fault of the setup also turns away the requests that are queued behind it."""
        if isinstance(error, SetupError):
            self._fault = error, time.monotonic() + 2
        return error

    def explain(self, error: Exception) -> SpatioRouteError:
        status = getattr(error, "status_code", None) or getattr(error.__cause__, "code", None)
        detail = self._redact(" ".join(str(error).split()))[:300]
        if status in (401, 403) or "API key not valid" in detail:
            return SetupError(f"{self.name} refused the API key (HTTP {status}). Check {' or '.join(self._keys())}.")
        if status != 429 and _IMAGE_CAP.search(detail):
            return SetupError(f"{self.name} refused this many images. {_FEWER_IMAGES} It said: {detail}")
        where = f" at {public_url(self._base_url)}" if self._base_url else ""
        never_there = not self._reached and "Connect" in type(error).__name__
        kind = SetupError if status == 404 or never_there else SpatioRouteError
        return kind(f"{self.name}{where} failed: {type(error).__name__}: {detail}")

    def _keys(self) -> tuple[str, ...]:
        if self._base_url:
            return ("SPATIOROUTE_API_KEY",)
        return ("GOOGLE_API_KEY",) if self.name.startswith("gemini") else ("OPENAI_API_KEY",)

    def _redact(self, text: str) -> str:
        secrets = [os.environ.get(variable) for variable in _KEY_VARIABLES]
        secrets += [
            value.get_secret_value() for value in vars(self._chat).values() if hasattr(value, "get_secret_value")
        ]
        for secret in [*secrets, urlsplit(self._base_url or "").password]:
            if secret and secret != "none":
                text = text.replace(secret, "[key]")
        return text

    def _check_sees_every_image(self, messages: list[BaseMessage], reply: AIMessage) -> None:
        """Some servers silently keep only the last image. Their token counts give it away."""

        def tokens_with(images: int) -> int:
            return _input_tokens(self._send([_keeping(message, images) for message in messages], 1))

        counted = _input_tokens(reply)
        # A count under one token a word is a placeholder, and tells nothing.
        if counted > sum(len(m.text.split()) for m in messages) and tokens_with(1) >= counted > tokens_with(0):
            raise self._noted(SetupError(f"{self.name} looks at only one of the images sent. {_FEWER_IMAGES}"))


def _key(*variables: str) -> str:
    if key := next(filter(None, map(os.environ.get, variables)), None):
        return key
    raise SetupError(f"Set {variables[0]} to use this model.")


def _input_tokens(reply: AIMessage) -> int:
    return reply.usage_metadata["input_tokens"] if reply.usage_metadata else 0


def _blocks(message: BaseMessage) -> list[dict[str, Any]]:
    return [block for block in message.content if isinstance(block, dict)]


def _keeping(message: BaseMessage, images: int) -> BaseMessage:
    dropped = [block for block in _blocks(message) if "file_id" in block][::-1][images:]
    return HumanMessage([b for b in _blocks(message) if all(b is not d for d in dropped)]) if dropped else message


def _with_images(message: BaseMessage) -> BaseMessage:
    def expanded(block: dict[str, Any]) -> dict[str, Any]:
        if "file_id" not in block:
            return block
        return {"type": "image", "base64": Frame.find(block["file_id"]).jpeg, "mime_type": "image/jpeg"}

    return HumanMessage([expanded(block) for block in _blocks(message)]) if _blocks(message) else message
