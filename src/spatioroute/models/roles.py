"""The one owner of an agent's models. Each is made when it is first asked for, and loads when it is first called."""

import threading
from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage

from spatioroute.cache import Cache
from spatioroute.errors import NoToolsError, SetupError
from spatioroute.models.chat import LocalChatModel
from spatioroute.models.clients import connect, sampling, second_key
from spatioroute.models.hosted import HostedModel
from spatioroute.models.settings import Settings, is_hosted
from spatioroute.models.vision.detector import Detector
from spatioroute.models.vision.embedder import Embedder
from spatioroute.models.vision.matcher import Matcher

_CALL_TOKENS = 200
ChatModel = LocalChatModel | HostedModel


class Models:
    """`given` holds the caller's own chat models, by role: model, router, reader, planner or judge."""

    def __init__(self, settings: Settings, cache: Cache, given: Mapping[str, BaseChatModel] | None = None) -> None:
        self.settings, self.cache, self._given = settings, cache, given or {}
        self.embedder = Embedder(settings, cache)
        self.matcher = None if settings.matcher == "none" else Matcher(settings, cache)
        self._chats: dict[str, ChatModel] = {}
        self._detector: Detector | None = None
        self._lock = threading.Lock()

    @property
    def detector(self) -> Detector:
        with self._lock:  # Two would each load the weights.
            self._detector = self._detector or Detector(self.settings, self.cache)
            return self._detector

    def chat(self, role: str) -> ChatModel:
        """Return a role's chat model. Threads that race to make it all get the same one."""
        return self._chats.get(role) or self._chats.setdefault(role, self._make(role))

    def has(self, role: str) -> bool:
        """Return whether a role that has no default was given a model."""
        return bool(role in self._given or getattr(self.settings, role) or getattr(self.settings, f"{role}_url"))

    def call_tool(self, role: str, tool: dict[str, Any], messages: list[BaseMessage]) -> AIMessage:
        """Return the reply of a role's model, which is told to call one tool if it can call any."""
        model = self.chat(role)
        if isinstance(model, HostedModel):
            return model.call_tool(tool, messages)
        try:
            return model.bind_tools([tool], tool_choice=tool["name"]).invoke(messages, max_tokens=_CALL_TOKENS)
        except NoToolsError:
            return model.invoke(messages, max_tokens=_CALL_TOKENS)

    def _make(self, role: str) -> ChatModel:
        settings, given = self.settings, self._given.get(role)
        if isinstance(given, LocalChatModel):
            return given
        if given is not None:
            name = getattr(given, "model_name", None) or getattr(given, "model", None) or type(given).__name__
            return HostedModel(given, str(name), settings.concurrency, self.cache)
        url = getattr(settings, "base_url" if role == "model" else f"{role}_url", None)
        if url and not getattr(settings, role):
            raise SetupError(f"A server's URL needs --{role}: the name that the server gives its model.")
        name = settings.name_of(role)
        if url or is_hosted(name):
            client = connect(name, settings, url, second_key(role, url, settings.base_url))
            return HostedModel(client, name, settings.concurrency, self.cache, url, **sampling(settings, url))
        return self.local(name)

    def local(self, name: str) -> LocalChatModel:
        options = self.settings.model_dump(include={"device", "precision", "temperature", "seed"})
        return LocalChatModel(model=name, store=self.cache, **options)
