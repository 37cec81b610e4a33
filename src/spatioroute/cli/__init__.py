"""The command line: parse, call, show. Heavy imports stay inside the commands, so that help is instant."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from spatioroute.cli import ask, embed, evaluate, scenes, view
from spatioroute.cli.console import say, warnings_shown
from spatioroute.errors import SpatioRouteError
from spatioroute.files import printable

_ALLOCATIONS_A_COLLECTION = 50_000

app = typer.Typer(
    help="Ask questions about a room from a video of it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
COMMANDS: dict[str, Callable[..., None]] = {
    "ask": ask.ask,
    "view": view.view,
    "graph": ask.graph,
    "eval": evaluate.evaluate,
    "score": evaluate.score,
    "report": evaluate.report,
    "keyframes": scenes.keyframes,
    "reconstruct": scenes.reconstruct,
    "map": scenes.draw,
    "cache": scenes.cache,
    "agent": embed.agent,
    "mcp": embed.mcp,
}
for name, command in COMMANDS.items():
    app.command(name)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(version("spatioroute-agent"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    # Importing torch makes a million lasting objects. Collecting among them, then and at exit, would take 3 seconds.
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    atexit.register(gc.freeze)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        with warnings_shown():
            app()
    except SpatioRouteError as error:
        sys.exit(printable(f"Error: {error}"))
    except OSError as error:  # A full disk, or a folder that cannot be written.
        sys.exit(printable(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}."))
