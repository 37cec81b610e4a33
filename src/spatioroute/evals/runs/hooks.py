"""What a run records of a researcher's own code, so that it is not resumed after that has changed."""

import inspect
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import spatioroute
from spatioroute.cache import digest

_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]
_INSTALLED.append(Path(spatioroute.__file__).parent)
_PLAIN = (str, int, float, bool, type(None))


def describe_hook(hook: Callable[..., Any]) -> dict[str, str]:
    """Its name, and a checksum of its module, the user's modules that it imports, and the values bound to it."""
    function: Any = hook.func if isinstance(hook, partial) else hook
    owner = getattr(function, "__self__", None if inspect.isroutine(function) else function)
    bound = [getattr(hook, "args", ()), getattr(hook, "keywords", {}), getattr(owner, "__dict__", {})]
    if inspect.isfunction(function):
        closure = inspect.getclosurevars(function)
        # A list or a dict may be a counter or a cache that the hook fills as it runs.
        constants = {name: value for name, value in closure.globals.items() if isinstance(value, (*_PLAIN, tuple))}
        bound += [closure.nonlocals, constants, function.__defaults__, function.__code__.co_consts]
    sources = [Path(file).read_bytes() for file in _own_files(sys.modules.get(function.__module__), set())]
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return {"name": f"{function.__module__}:{name}", "code": digest(sorted(sources), _plain(bound))}


def _own_files(module: ModuleType | None, seen: set[str]) -> set[str]:
    file = getattr(module, "__file__", None)
    if not file or file in seen or not Path(file).is_file():
        return seen
    if not seen or not any(Path(file).is_relative_to(root) for root in _INSTALLED):
        seen.add(file)
        for value in list(vars(module).values()):
            _own_files(inspect.getmodule(value), seen)
    return seen


def _plain(value: Any) -> Any:
    """Without anything whose repr would differ from one process to the next."""
    if isinstance(value, dict):
        return [(_plain(key), _plain(part)) for key, part in value.items()]
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return value if isinstance(value, _PLAIN) else None
