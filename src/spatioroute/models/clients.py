"""LangChain's clients for hosted and served models, and what their errors mean."""

import base64
import os
import re
from typing import Any, cast
from urllib.parse import parse_qsl, unquote, urlsplit

from langchain_core.language_models import BaseChatModel

from spatioroute.errors import SetupError, SpatioRouteError, require
from spatioroute.models.settings import Settings, is_hosted
from spatioroute.threads import check_cancelled

SERVER_KEY = "SPATIOROUTE_API_KEY"
_SECOND_KEYS = {role: f"SPATIOROUTE_{role.upper()}_API_KEY" for role in ("planner", "reader", "judge")}
FEWER_IMAGES = (
    "Lower --frames, or raise the server's limit (vLLM: --limit-mm-per-prompt; Ollama: OLLAMA_CONTEXT_LENGTH)."
)

_RETRIES = 4
_KEY_VARIABLES = ("OPENAI_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY", SERVER_KEY, *_SECOND_KEYS.values())
_SHORTEST_SECRET = 4  # A shorter value in a URL is a version or a flag, and hiding it would garble messages.
_IMAGE_CAP = re.compile(
    r"(at most|too many|maximum|more than|only|limit|exceed).{0,60}image|image.{0,60}(limit|exceed)", re.I
)
_NO_CREDIT = re.compile(r"insufficient_quota|billing_hard_limit|PerDay")  # OpenAI's codes, and Google's daily quota.
_UNSUPPORTED = re.compile(r"(?i)(?=.*\b(?:unsupported|not support))(?=.*\b(temperature|seed)\b)")


def connect(name: str, settings: Settings, base_url: str | None, key_variable: str = SERVER_KEY) -> BaseChatModel:
    """The client for openai:NAME, gemini:NAME, or any NAME at an OpenAI-compatible `base_url`."""
    provider, _, model = name.partition(":") if is_hosted(name) else ("", "", name)
    options = {"model": model, "max_retries": _RETRIES, "timeout": settings.timeout} | sampling(settings, base_url)
    if base_url and provider == "gemini":
        raise SetupError(f"{name} is sent to Google, not to a URL. Give the server's own name for its model.")
    if provider == "gemini":
        gemini = require("langchain_google_genai", "gemini").ChatGoogleGenerativeAI
        return cast(BaseChatModel, gemini(api_key=_key("GOOGLE_API_KEY", "GEMINI_API_KEY"), **options))
    if base_url:  # OpenAI's key never goes to whatever server is at a URL.
        options |= {"api_key": os.environ.get(key_variable) or "none", **_server(base_url)}
    else:
        options["api_key"] = _key("OPENAI_API_KEY")
    if "seed" in options:  # Only Chat Completions takes one.
        options["use_responses_api"] = False
    openai = require("langchain_openai", "openai").ChatOpenAI
    hooks = {"request": [lambda _: check_cancelled()], "response": [_give_up_without_credit]}
    http_client = require("openai", "openai").DefaultHttpxClient(event_hooks=hooks)
    return cast(BaseChatModel, openai(http_client=http_client, **options))


def sampling(settings: Settings, base_url: str | None) -> dict[str, Any]:
    """A provider is sent only what the user set, since its reasoning models refuse the rest."""
    return settings.model_dump(include={"temperature", "seed"}, exclude_unset=not base_url)


def second_key(role: str, url: str | None, base_url: str | None) -> str:
    """Return the variable that holds the key of a role's server. A key goes to one server only."""
    own, shared = (
        _SECOND_KEYS.get(role, SERVER_KEY),
        base_url is None or urlsplit(base_url)[:2] == urlsplit(url or "")[:2],
    )
    return SERVER_KEY if shared and own not in os.environ else own


def public_url(url: str) -> str:
    """Without the credentials that a URL may carry."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def explain(
    error: Exception, chat: BaseChatModel, name: str, base_url: str | None, reached: bool = False
) -> SpatioRouteError:
    """A client's error as ours, with no secret in it. `reached` says that the server has answered before."""
    status = getattr(error, "status_code", None) or getattr(error.__cause__, "code", None)
    # The client leaves a body out of its message once `_give_up_without_credit` has read it.
    body = getattr(getattr(error, "response", None), "text", "") if status == 429 else ""
    said = redact(" ".join(f"{error} {body}".split()), chat, base_url)
    detail = said[:300]
    if status in (401, 403) or "API key not valid" in said:
        provider_key = "GOOGLE_API_KEY" if name.startswith("gemini") else "OPENAI_API_KEY"
        key = " or ".join([SERVER_KEY, *_SECOND_KEYS.values()]) if base_url else provider_key
        return SetupError(f"{name} refused the API key (HTTP {status}). Check {key}.")
    if status == 402 or _NO_CREDIT.search(said):
        return SetupError(f"The account for {name} has no quota left. It said: {detail}")
    if status == 400 and (setting := _UNSUPPORTED.match(detail)):
        return SetupError(f"{name} does not take --{setting[1].lower()}. It said: {detail}")
    if status != 429 and _IMAGE_CAP.search(detail):
        return SetupError(f"{name} refused this many images. {FEWER_IMAGES} It said: {detail}")
    where = f" at {public_url(base_url)}" if base_url else ""
    never_there = not reached and "Connect" in type(error).__name__
    kind = SetupError if status == 404 or never_there else SpatioRouteError
    return kind(f"{name}{where} failed: {type(error).__name__}: {detail}")


def redact(text: str, chat: BaseChatModel, base_url: str | None) -> str:
    """Servers echo what they were sent, in any of the forms that it was sent in."""
    secrets = [os.environ.get(variable, "") for variable in _KEY_VARIABLES]
    secrets += [value.get_secret_value() for value in vars(chat).values() if hasattr(value, "get_secret_value")]
    url = urlsplit(base_url or str(getattr(chat, "openai_api_base", None) or ""))
    written = [url.username or "", url.password or "", *(part.partition("=")[2] for part in url.query.split("&"))]
    secrets += [*written, *map(unquote, written), *(value for _, value in parse_qsl(url.query))]
    secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET and secret != "none"]
    if url.username or url.password:
        login = f"{url.username or ''}:{url.password or ''}"
        secrets += [login, base64.b64encode(unquote(login).encode()).decode()]
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[key]")
    return text.encode(errors="replace").decode()


def _server(base_url: str) -> dict[str, Any]:
    try:
        url = urlsplit(base_url)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise SetupError("A server's URL must be like http://localhost:8000/v1, with any password percent-encoded.")
    # The client appends its paths to the whole URL, so a query must be given apart.
    return {"base_url": url._replace(query="").geturl(), "default_query": dict(parse_qsl(url.query)) or None}


def _give_up_without_credit(response: Any) -> None:
    """OpenAI's client retries every 429, though waiting brings no credit."""
    if response.status_code == 429 and _NO_CREDIT.search(response.read().decode(errors="replace")):
        response.headers["x-should-retry"] = "false"


def _key(*variables: str) -> str:
    if key := next(filter(None, map(os.environ.get, variables)), None):
        return key
    raise SetupError(f"Set {variables[0]} to use this model.")
