"""`view`."""

import contextlib
import webbrowser
from typing import Annotated

import typer

from spatioroute.cli.console import note, say
from spatioroute.cli.options import Options, SceneOption, shared
from spatioroute.threads import start


@shared("data", "objects", "model", "base_url", "detector", "device", "precision", "frames", "select", "guess", "long")
def view(
    options: Options,
    scene: SceneOption,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Open a local page, on which you stand in the room and ask."""
    from spatioroute import SpatialAgent
    from spatioroute.viewer.server import HOST, listen, serve
    from spatioroute.viewer.visit import Visit

    visit = Visit(SpatialAgent(**options), scene)
    with listen(port) as listener, contextlib.suppress(KeyboardInterrupt):
        say(url := f"http://{HOST}:{listener.getsockname()[1]}/")
        note("Ctrl-C ends.")
        if browser:
            start(lambda: webbrowser.open(url))  # It waits for some browsers to be closed.
        serve(visit, listener)
