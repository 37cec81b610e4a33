import contextlib
import json
import re
import shutil
import signal
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from spatioroute.scenes.library import DEMO
from tests.helpers import SMALL_VLM, box, solid
from tests.servers import reply, serving

COMMAND = [sys.executable, "-m", "spatioroute"]
HOSTILE = "<img src=x onerror=document.title='hacked'>"
expect.set_options(timeout=90_000)


@contextlib.contextmanager
def viewing(*arguments):
    with subprocess.Popen(
        [*COMMAND, "view", "--port", "0", "--no-browser", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    scan = shutil.copytree(DEMO, tmp_path_factory.mktemp("view") / "room")
    with viewing("--scene", scan, "--model", SMALL_VLM) as url:
        yield url, scan


@pytest.fixture
def demo_page(page, demo):
    page.goto(demo[0])
    expect(page.locator("#room polygon").first).to_be_visible()
    return page


def ask(page, question):
    page.get_by_label("Your question").fill(question)
    page.keyboard.press("Enter")


def on_screen(page, x, y):
    return page.evaluate(
        "([x, y]) => { const p = new DOMPoint(x, -y).matrixTransform(room.getScreenCTM()); return [p.x, p.y]; }", [x, y]
    )


@pytest.mark.weights
def test_drag_to_stand_and_face_then_ask_and_follow_up(demo_page):
    demo_page.mouse.move(*on_screen(demo_page, 0, -1.4))
    demo_page.mouse.down()
    demo_page.mouse.move(*on_screen(demo_page, 0, 0), steps=3)
    demo_page.mouse.up()
    expect(demo_page.locator("#placed")).to_contain_text("You are by the")
    ask(demo_page, "Which way is the sofa?")
    expect(demo_page.locator("#answer")).to_contain_text(re.compile("left.*Measured on the map.*Meant: sofa"))
    assert demo_page.locator("polygon.meant").count() == 1 and demo_page.locator("#room image").count() == 1
    ask(demo_page, "How do I get there?")
    expect(demo_page.locator("#room .route")).to_have_count(1)


@pytest.mark.weights
def test_words_place_the_asker_and_the_keyboard_moves_them(demo_page):
    demo_page.get_by_label("Where are you?").fill("I am at the door, facing the TV.")
    demo_page.keyboard.press("Enter")
    expect(demo_page.locator("#placed")).to_contain_text(re.compile(r"by the door.*\d+% sure"))
    ask(demo_page, "How do I get to the sofa?")
    expect(demo_page.locator("#room .route")).to_have_count(1)
    before = demo_page.evaluate("state.pose")
    for _ in range(12):
        demo_page.get_by_role("application").press("ArrowLeft")
    assert demo_page.evaluate("state.stood") == pytest.approx([*before[:2], before[2] + 180])
    ask(demo_page, "Which way is the sofa?")
    expect(demo_page.locator("#answer")).to_contain_text("right")


@pytest.mark.weights
def test_a_question_about_looks_shows_progress_and_the_frames_looked_at(demo_page):
    ask(demo_page, "What color is the sofa?")
    expect(demo_page.locator("#working")).to_be_visible()
    expect(demo_page.locator("#answer")).to_contain_text("From the frames")
    assert demo_page.locator("#looked img").count() == 8
    expect(demo_page.locator("#working")).to_be_hidden()


@pytest.mark.weights
def test_a_correction_on_the_page_changes_the_next_ask_in_another_process(demo_page, demo):
    demo_page.mouse.click(*on_screen(demo_page, -3, 0))
    expect(demo_page.locator("#views img")).to_have_count(3)
    assert demo_page.inner_text("#object-label") == "sofa"
    demo_page.get_by_role("button", name="Close").click()
    demo_page.get_by_role("button", name="chair 1").press("Enter")
    demo_page.get_by_label("What is it really?").fill(HOSTILE)
    demo_page.keyboard.press("Enter")
    expect(demo_page.locator("#objects")).to_contain_text(HOSTILE)
    demo_page.get_by_role("button", name="chair 2").click()
    demo_page.get_by_role("button", name="Remove it").click()
    expect(demo_page.locator("#about-map")).to_contain_text("remove chair at")
    assert (
        subprocess.check_output([*COMMAND, "ask", "How many chairs are there?", "--scene", demo[1]], text=True)
        == "one\n"
    )
    assert demo_page.title() != "hacked"


@pytest.mark.weights
def test_at_phone_width_and_in_the_dark(demo_page):
    demo_page.set_viewport_size({"width": 390, "height": 800})
    demo_page.emulate_media(color_scheme="dark")
    assert (
        demo_page.evaluate("document.documentElement.scrollWidth") <= 390
        and demo_page.locator("#room").bounding_box()["width"] > 340
    )
    assert demo_page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 27)"


def test_a_scene_with_no_map_shows_its_frames_and_answers(page, tmp_path):
    solid("red").save(tmp_path / "photo.png")
    with (
        serving(lambda body, number: reply(HOSTILE)) as model,
        viewing("--scene", tmp_path / "photo.png", "--model", "m", "--base-url", model.url) as url,
    ):
        page.goto(url)
        expect(page.locator("#about-map")).to_contain_text("There is no map")
        expect(page.locator("#frames img")).to_have_count(1)
        ask(page, "What color is it?")
        expect(page.locator("#answer .said")).to_have_text(HOSTILE)


def test_it_answers_only_its_own_page_about_its_own_scene(tmp_path):
    (tmp_path / "maps.json").write_text(
        json.dumps({"mine": [box("chair", 0, 0)], "other": [box("chair", 0, 0), box("chair", 2, 0)]})
    )
    with (
        viewing("--scene", "mine", "--objects", tmp_path / "maps.json") as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        asked = {"question": "How many chairs are there?", "scene": "other"}
        assert url.startswith("http://127.0.0.1:") and client.post("api/ask", json=asked).json()["answer"] == "one"
        assert client.get("", headers={"Host": "example.test"}).status_code == 403
        for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
            assert client.post("api/correct", json={"id": "chair 1"}, headers={"Origin": origin}).status_code == 403
        assert (
            client.post("api/ask", json={"question": 3}).status_code == 400
            and client.get("maps.json").status_code == 404
        )
        assert not list(tmp_path.glob("*.txt"))
