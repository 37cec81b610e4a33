"""Errors that a user can act on. The command line prints them without a traceback."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError


class SpatioRouteError(Exception):
    """Bad input or settings; the message names the cause."""


class SetupError(SpatioRouteError):
    """A fault that every question would meet, such as a refused key, so a batch stops at once."""


class NoToolsError(SetupError):
    """A model was offered tools, and its chat template has no place for them."""


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise SetupError(
            f'This needs the "{extra}" extra. In a clone of spatioroute-agent, run: pip install ".[{extra}]"'
        ) from error


def explain(error: "ValidationError") -> str:
    """The first fault in a pydantic error, on one line."""
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    message = first["msg"].removeprefix("Value error, ")
    return f"{where}: {message}" if where else message
