import functools
import io
import json
import os
import shutil
import signal
import sys
from types import SimpleNamespace

import pytest

from spatioroute.errors import SetupError
from tests.helpers import COLORS, DATA, ROOM, VLM, FakeModel, solid, write_sqa3d

os.environ |= {"LANGSMITH_TRACING": "false", "HF_HUB_DISABLE_TELEMETRY": "1", "RAY_USAGE_STATS_ENABLED": "0"}
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell has its background jobs ignore Ctrl-C.
os.environ.pop("SPATIOROUTE_DATA", None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("data") and not DATA.exists():
        pytest.skip("the shared test data is absent")


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Never the user's own cache. Tests share it, so that the demo is encoded and mapped once."""
    os.environ["SPATIOROUTE_CACHE"] = str(folder := tmp_path_factory.mktemp("cache"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))  # Nor their corrections to the demo.
    return folder


@pytest.fixture
def scripted(monkeypatch):
    """Every agent's detector replays the demo's recorded detections, and no matcher checks them."""
    from tests.detections import ScriptedDetector

    monkeypatch.setattr("spatioroute.models.roles.Detector", ScriptedDetector)
    monkeypatch.setattr("spatioroute.models.roles.Matcher", lambda *_: None)


@pytest.fixture(autouse=True)
def no_search(request, monkeypatch):
    """A test with no detector of its own has none for the `look` node either, which then shows the even frames."""

    def refuse(*_):
        raise SetupError("There is no detector.")

    if "scripted" not in request.fixturenames and not request.node.get_closest_marker("weights"):
        monkeypatch.setattr("spatioroute.graph.looking._search", refuse)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPATIOROUTE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model of a family."""
    from tests.tiny import save

    return functools.cache(lambda family: save(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="session")
def vlm():
    from spatioroute.models.chat import LocalChatModel

    return LocalChatModel(model=VLM)


@pytest.fixture
def fake(monkeypatch):
    """A fake model, which also stands in for any model that a command names."""
    model = FakeModel()
    monkeypatch.setattr(
        "spatioroute.models.chat.LocalChatModel._complete", lambda _, requests: model._complete(requests)
    )
    monkeypatch.setattr("spatioroute.models.runtime.hub.revision", lambda name: "fake")
    return model


@pytest.fixture
def room(tmp_path):
    path = tmp_path / "objects.json"
    path.write_text(json.dumps({"room": ROOM}))
    return path


@pytest.fixture
def data(tmp_path):
    """Three scenes named by their colour, and SQA3D files with four questions on each."""
    folder = tmp_path / "my data"
    for color in COLORS:
        (folder / "scans" / color).mkdir(parents=True)
        solid(color).save(folder / "scans" / color / "0.png")
    asked = [("What color is it?", None), ("Which color is it?", None), ("Is it big?", "yes"), ("How many?", "two")]
    rows = [(color, question, answer or color) for question, answer in asked for color in COLORS]
    write_sqa3d(folder, [(220602000000 + number, *row) for number, row in enumerate(rows)])
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the real command line in this process."""
    from spatioroute.cli import main

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["spatioroute-agent", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        code = ended.value.code
        return SimpleNamespace(
            code=1 if isinstance(code, str) else code, out=out, err=err + (code if isinstance(code, str) else "")
        )

    return run


@pytest.fixture
def page():
    """A page in Chromium. A script's error, or a request to anywhere else, fails the test."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        opened, trouble = browser.new_page(viewport={"width": 1200, "height": 900}), []
        opened.on("pageerror", lambda error: trouble.append(error))
        opened.on(
            "request", lambda r: r.url.startswith(("file:", "data:", "http://127.0.0.1:")) or trouble.append(r.url)
        )
        yield opened
        assert not trouble
