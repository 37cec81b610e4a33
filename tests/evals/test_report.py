import json
import shutil

import pytest

from tests.helpers import see_color

HOSTILE = "</script><img src=x onerror=document.title='hacked'> | {{7*7}}"


@pytest.fixture
def run(cli, fake, data, tmp_path):
    fake.say = lambda request: see_color(request) if request.frames else HOSTILE
    cli(
        "eval",
        "sqa3d",
        "--data",
        data,
        "--out",
        tmp_path / "run",
        "--model",
        "fake",
        "--policy",
        "blind",
        "--policy",
        "route-r",
    )
    return tmp_path / "run"


def test_tables_changes_and_the_paired_test(cli, run):
    (summary,) = json.loads(cli("report", run, "--reference", "blind", "--json").out)
    routed = summary["runs"]["route-r"]
    assert routed["scores"]["What"]["value"] == 100 and routed["change"]["Overall"] == {
        "value": 50,
        "low": 50,
        "high": 50,
    }
    assert routed["p_value"] == 0.25
    assert "| route-r | 100.0 [100.0, 100.0] |" in cli("report", run, "--markdown").out
    assert "Change from route-r" in cli("report", run / "blind", run / "route-r").out
    assert "No run is called" in cli("report", run, "--reference", "cot").err


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_filters_shows_frames_and_keeps_text_as_text(cli, run, tmp_path):
    from playwright.sync_api import sync_playwright

    assert cli("report", run, "--html", tmp_path / "report.html").code == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page, trouble = browser.new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator(".bar").count() == 2 and page.locator("details").count() == 12
        page.select_option("[name=result]", "right")
        assert page.locator("details").count() == 6
        page.select_option("[name=type]", "Which")
        page.check("[name=disagree]")
        assert page.locator("details").count() == 3
        page.locator("summary").first.click()
        page.wait_for_selector("details img")
        assert page.locator("details img").count() == 1 and HOSTILE in page.locator("details").first.inner_text()
        assert page.title() != "hacked" and not trouble
