"""What a run records of a researcher's own code, so that it is not resumed after that has changed."""

import inspect
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

import spatioroute
from spatioroute.cache import digest

_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]
_INSTALLED.append(Path(spatioroute.__file__).parent)
_PLAIN = (str, int, float, bool, type(None))
_DEEPEST = 8  # Values may hold themselves.
_scratch: dict[int, Any] = {}  # Globals that began empty: a hook's own counters and caches, and not its settings.


def describe_hook(hook: Callable[..., Any]) -> dict[str, str]:
    """Its name, and a checksum of its module, the user's modules that it imports, and the values bound to it."""
    function: Any = hook.func if isinstance(hook, partial) else hook
    owner = getattr(function, "__self__", None if inspect.isroutine(function) else function)
    bound = [getattr(hook, "args", ()), getattr(hook, "keywords", {}), getattr(owner, "__dict__", {})]
    if inspect.isfunction(function):
        closure = inspect.getclosurevars(function)
        for value in closure.globals.values():
            if isinstance(value, list | dict | set) and not value:
                _scratch[id(value)] = value
        constants = {name: value for name, value in closure.globals.items() if id(value) not in _scratch}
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


def _plain(value: Any, depth: int = 0) -> Any:
    """Without anything whose repr would differ from one process to the next."""
    if isinstance(value, _PLAIN):
        return value
    if depth > _DEEPEST or isinstance(value, type | ModuleType):
        return None
    if hasattr(value, "state_dict"):  # A torch module.
        value = value.state_dict()
    elif is_dataclass(value) or isinstance(value, Namespace | SimpleNamespace):
        value = getattr(value, "__dict__", {})
    if isinstance(value, dict):
        return [(_plain(key, depth + 1), _plain(part, depth + 1)) for key, part in value.items()]
    if isinstance(value, list | tuple | set | frozenset):
        parts = [_plain(part, depth + 1) for part in value]
        return parts if isinstance(value, list | tuple) else sorted(parts, key=repr)
    if hasattr(value, "detach"):  # A tensor.
        value = value.detach().float().cpu().numpy()
    return digest(value.tobytes()) if isinstance(value, np.ndarray | np.generic) and value.dtype != object else None
