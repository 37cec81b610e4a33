"""The page changes only the object that was meant, and serves only the user who started it."""

import json
import re
import signal
import socket
import stat
import subprocess
import webbrowser
from concurrent.futures import Future
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx
import pytest
from playwright.sync_api import expect

from spatioroute import SpatialAgent
from tests.helpers import box
from tests.viewer.test_viewer import COMMAND, viewing

OBJECTS = [
    box("rug", 0, 0, 8, high=0.02),
    box("door", 0, -3, high=2),
    box("door to garden", 3, -3, high=2),
    box('55" tv', 3, 0),
    box("chair", -3, 3),
    box("chair", 3, 3),
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    (scene := tmp_path_factory.mktemp("view") / "map.json").write_text(json.dumps(OBJECTS))
    with viewing("--scene", scene) as url:
        yield url, scene


@pytest.fixture
def url(served):
    return served[0]


@pytest.fixture
def scene(served):
    Path(f"{served[1]}.corrections.txt").unlink(missing_ok=True)
    return SpatialAgent().rooms.get(served[1])


def choose(page, label):
    page.get_by_role("button", name=label, exact=True).click()


@pytest.mark.parametrize("taps", [1, 2])
def test_a_tap_on_an_object_opens_its_dialog_and_presses_nothing_in_it(page, url, scene, taps):
    phone = page.context.browser.new_page(viewport={"width": 390, "height": 1000}, has_touch=True, is_mobile=True)
    phone.goto(url)
    choose(phone, "rug")
    button = phone.locator("#remove").bounding_box()
    x, y = button["x"] + button["width"] / 2, button["y"] + button["height"] / 2
    choose(phone, "Close")
    assert phone.evaluate("([x, y]) => document.elementFromPoint(x, y).object.label", [x, y]) == "rug"

    for _ in range(taps):
        phone.touchscreen.tap(x, y)
    phone.evaluate("call('map')")  # Whatever the tap sent has gone out before this.
    assert phone.locator("#object").is_visible() and not scene.corrections.exists()
    phone.locator("#remove").press("Enter")
    expect(phone.locator("#about-map")).to_contain_text("remove rug at")


@pytest.mark.parametrize(
    ("label", "name"), [("door to garden", "gate"), ('55" tv', 'the 65" tv # new.'), ("door", "way to hall")]
)
def test_any_object_can_be_given_any_name(page, url, scene, label, name):
    before = scene.map().labels
    page.goto(url)
    choose(page, label)
    page.get_by_label("What is it really?").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#about-map, #refused").filter(has_text=re.compile("."))).to_have_count(1)
    assert scene.map().labels == [name if own == label else own for own in before]


def test_a_stale_tab_cannot_remove_the_object_that_took_over_an_id(page, url, scene):
    scene.correct("rename chair 1 to stool")
    page.goto(url)
    choose(page, "stool")
    scene.correct("remove stool 1")
    scene.correct("rename chair 2 to stool")
    choose(page, "Remove it from the map")
    expect(page.locator("#about-map, #refused").filter(has_text=re.compile("."))).to_have_count(1)
    assert "stool 1" in scene.map().ids and "has changed" in page.inner_text("#refused")
    expect(page.locator("#objects")).not_to_contain_text("chair")  # The tab has caught up.


def test_nothing_is_served_without_the_token(url, scene):
    address = urlsplit(url)
    token = address.path.strip("/")
    with httpx.Client(base_url=f"http://{address.netloc}", trust_env=False) as client:
        for prefix in ("", f"/{token[:-1]}", f"/{token}x", "/é"):
            refused = [client.get(f"{prefix}/{name}") for name in ("", "script.js", "style.css")]
            refused += [client.post(f"{prefix}/api/{name}", json={}) for name in ("scene", "map", "correct")]
            assert all(reply.status_code == 403 and token not in reply.text for reply in refused)
        reply = client.get(url)
    assert len(token) >= 32 and reply.status_code == 200
    assert reply.headers["Referrer-Policy"] == "same-origin" and "Set-Cookie" not in reply.headers


def test_the_token_is_not_on_the_browsers_command_line(cli, page, url, served, monkeypatch):
    opened = Future()

    def serve(visit, listener, token):
        launcher = Path(url2pathname(urlsplit(opened.result(60)).path))
        assert token not in opened.result() and token in launcher.read_text()
        assert stat.S_IMODE(launcher.parent.stat().st_mode) == 0o700
        # This command's server is not running, so the launcher is pointed at one that is.
        launcher.write_text(re.sub(rf"http://[^/]+/{token}/", url, launcher.read_text()))
        page.goto(opened.result())
        expect(page.locator("#objects")).to_contain_text("rug")

    monkeypatch.setattr(webbrowser, "open", opened.set_result)
    monkeypatch.setattr("spatioroute.viewer.server.serve", serve)
    assert cli("view", "--scene", served[1]).code == 0
    assert not Path(url2pathname(urlsplit(opened.result()).path)).exists()


def test_a_client_that_drops_in_mid_request_leaves_no_traceback(served):
    command = [*COMMAND, "view", "--no-browser", "--scene", served[1]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = urlsplit(url := server.stdout.readline().strip())
            for name, length in (("ask", 100), ("map", 1)):  # One is cut short, and one does not wait for its reply.
                with socket.create_connection((address.hostname, address.port)) as client:
                    head = f"POST {address.path}api/{name} HTTP/1.1\r\nHost: {address.netloc}\r\n"
                    client.sendall(f"{head}Content-Length: {length}\r\n\r\n{{".encode())
                    assert httpx.get(url, trust_env=False).status_code == 200
            assert httpx.post(f"{url}api/map", trust_env=False).status_code == 200
        finally:
            server.send_signal(signal.SIGINT)
        assert server.communicate()[1].count("\n") == 1  # It says only how to end it.
