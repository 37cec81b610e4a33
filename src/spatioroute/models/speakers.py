"""The model that fills a role in the graph, whether local, hosted, or the caller's own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from spatioroute.errors import SetupError
from spatioroute.models.chat import LocalChatModel
from spatioroute.models.clients import connect, is_hosted, public_url, sampling
from spatioroute.models.hosted import Remote
from spatioroute.models.replies import Reply, judge
from spatioroute.models.settings import Settings


class Speaker(Protocol):
    @property
    def name(self) -> str: ...

    def __call__(self, messages: list[BaseMessage], max_tokens: int) -> Reply: ...


@dataclass(frozen=True)
class Local:
    chat: LocalChatModel

    @property
    def name(self) -> str:
        return self.chat.model

    def __call__(self, messages: list[BaseMessage], max_tokens: int) -> Reply:
        return judge(self.chat.invoke(messages, max_tokens=max_tokens)).usable(self.name)


def speaker(role: str, settings: Settings, given: BaseChatModel | None = None) -> Speaker:
    if isinstance(given, LocalChatModel):
        return Local(given)
    if given is not None:
        name = getattr(given, "model_name", None) or getattr(given, "model", None) or type(given).__name__
        return Remote(given, str(name), settings.concurrency)
    base_url = settings.base_url if role == "model" else None
    if base_url and not settings.model:
        raise SetupError("--base-url needs --model: the name that the server gives its model.")
    name = settings.name_of(role)
    if base_url or is_hosted(name):
        return Remote(connect(name, settings, base_url), name, settings.concurrency, base_url)
    options = settings.model_dump(include={"device", "precision", "temperature", "seed"})
    return Local(LocalChatModel(model=name, **options))


def describe(model: Speaker, settings: Settings) -> dict[str, Any]:
    """What identifies a model in a run's record. It loads no weights."""
    if not isinstance(model, Local):
        url = settings.base_url and public_url(settings.base_url)
        return {"name": model.name, "base_url": url, "sent": sampling(settings, url)}
    from spatioroute.models.runtime.hardware import pick_device, precision_name
    from spatioroute.models.runtime.hub import revision

    device = pick_device(model.chat.device)
    name = str(Path(model.name).resolve()) if Path(model.name).is_dir() else model.name
    precision = precision_name(device, model.chat.precision)
    return {"name": name, "revision": revision(model.name), "device": device.type, "precision": precision}
