"""What a run records of a researcher's own code, so that it is not resumed after that has changed."""

import ast
import contextlib
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import resolve_name
from pathlib import Path

import spatioroute
from spatioroute.cache import digest

_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]
_INSTALLED.append(Path(spatioroute.__file__).parent)


def describe_hook(hook: Callable[..., object]) -> dict[str, str]:
    """Return the hook's `name`, and as `code` a checksum of its module and of the user's modules that this imports."""
    function = hook.func if isinstance(hook, partial) else hook
    module = getattr(function, "__module__", None) or type(function).__module__
    name = getattr(function, "__qualname__", type(function).__qualname__)
    sources: dict[Path, bytes] = {}
    _collect_sources(module, sources)
    return {"name": f"{module}:{name}", "code": digest(*sorted(sources.values()))}


def _collect_sources(name: str, sources: dict[Path, bytes]) -> None:
    """Add a loaded module's source to `sources`, and that of its imports. Only the first may be an installed one."""
    module = sys.modules.get(name)
    file = Path(getattr(module, "__file__", None) or "")
    if not file.is_file() or file in sources or (sources and any(map(file.is_relative_to, _INSTALLED))):
        return
    sources[file] = file.read_bytes()
    with contextlib.suppress(SyntaxError, ValueError, ImportError):  # It is compiled, or was edited since it loaded.
        for imported in _find_imports(ast.parse(sources[file]), getattr(module, "__package__", None)):
            _collect_sources(imported, sources)


def _find_imports(node: ast.AST, package: str | None) -> Iterator[str]:
    """Yield the names that a module imports as it loads. What a function imports may not be loaded yet."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield (parent := resolve_name("." * node.level + (node.module or ""), package))
        yield from (f"{parent}.{alias.name}" for alias in node.names)
    elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        for child in ast.iter_child_nodes(node):
            yield from _find_imports(child, package)
