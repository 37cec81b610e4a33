"""`view`."""

import contextlib
import secrets
import tempfile
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from spatioroute.cli.console import note, say
from spatioroute.cli.options import PLANNING, POLICY_NAMES, Options, SceneOption, shared
from spatioroute.threads import start


@shared(
    "data",
    "objects",
    "model",
    "base_url",
    "detector",
    "matcher",
    "device",
    "precision",
    "frames",
    "select",
    "guess",
    "long",
    *PLANNING,
)
def view(
    options: Options,
    scene: SceneOption,
    policy: Annotated[str | None, typer.Option(help=f"{POLICY_NAMES}.  [default: geometry]")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Open a local page, on which you stand in the room and ask."""
    from spatioroute import SpatialAgent
    from spatioroute.viewer.server import HOST, listen, serve
    from spatioroute.viewer.visit import Visit

    visit = Visit(SpatialAgent(policy, **options), scene)
    token = secrets.token_hex(16)
    with listen(port) as listener, tempfile.TemporaryDirectory() as private, contextlib.suppress(KeyboardInterrupt):
        say(url := f"http://{HOST}:{listener.getsockname()[1]}/{token}/")
        note("If no page opens, paste that address into a browser. Ctrl-C ends.")
        if browser:
            # Any user can read a browser's command line, so it is given a private file that leads to the address.
            launcher = Path(private, "view.html")
            launcher.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">')
            start(lambda: webbrowser.open(launcher.as_uri()))  # It waits for some browsers to be closed.
        serve(visit, listener, token)
