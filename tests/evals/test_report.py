import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from spatioroute.evals.report.comparison import Comparison
from tests.helpers import ROOM, read_lines, see_color, write_lines

HOSTILE = "</script><img src=x onerror=document.title='hacked'> | {{7*7}}"


@pytest.fixture
def evaluate(cli, fake, data, tmp_path):
    return lambda out, *more: cli("eval", "sqa3d", "--data", data, "--out", tmp_path / out, "--model", "fake", *more)


@pytest.fixture
def run(evaluate, fake, tmp_path):
    fake.say = lambda request: see_color(request) if request.frames else HOSTILE
    evaluate("run", "--policy", "blind", "--policy", "route-r")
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


@pytest.fixture
def report(cli, page, tmp_path):
    def opened(*runs):
        assert cli("report", *runs, "--html", tmp_path / "report.html").code == 0
        page.goto((tmp_path / "report.html").as_uri())
        return page

    return opened


@pytest.fixture
def measured(cli, fake, tmp_path):
    """A real run of geometry, with an answer from each source."""
    (tmp_path / "maps.json").write_text(json.dumps({"demo": ROOM}))
    asked = [
        {"question": "Which way is the sofa?", "pose": [0, -2, 0], "answer": "right"},
        {"question": "How many chairs are there?", "answer": "three"},
        {"question": "Is the door open?", "answer": "no"},
        {"question": "What is the lamp made of?", "options": ["brass", "paper"], "answer": "B"},
    ]
    write_lines(tmp_path / "q.jsonl", [{"scene": "demo", **row} for row in asked * 30])
    assert (
        cli(
            "eval",
            tmp_path / "q.jsonl",
            "--objects",
            tmp_path / "maps.json",
            "--policy",
            "geometry",
            "--model",
            "fake",
            "--out",
            tmp_path / "measured",
        ).code
        == 0
    )
    return tmp_path / "measured"


def test_the_page_filters_shows_frames_and_keeps_text_as_text(report, run):
    page = report(run)
    assert page.locator(".overall .bar").count() == 2 and page.locator("details").count() == 12
    page.select_option("[name=result]", "right")
    assert page.locator("details").count() == 6
    page.select_option("[name=type]", "Which")
    page.check("[name=disagree]")
    assert page.locator("details").count() == 3
    page.locator("summary").first.click()
    expect(page.locator("details img")).to_have_count(1)
    assert HOSTILE in page.locator("details").first.inner_text() and page.title() != "hacked"
    page.locator("details img").click()
    assert page.locator("dialog img").bounding_box()["width"] > 700


def test_it_charts_and_counts_by_type_and_says_what_its_words_mean(report, run):
    page = report(run)
    assert (
        page.locator(".by-type .bar").count() == 8
        and page.locator(".by-type h3").first.inner_text() == "What 3 questions"
    )
    assert "which is not significant" in page.inner_text("body") and "Lenient scores ask only" in page.inner_text(
        "body"
    )


def test_a_row_says_who_answered_and_why_and_draws_what_was_measured(report, measured):
    page = report(measured)
    page.select_option("[name=result]", "wrong")
    page.select_option("[name=source]", "geometry")
    assert page.inner_text("output") == "30 of 120" and "left geometry" in page.inner_text("summary")
    page.click("summary")
    expect(page.locator("details .asker")).to_have_count(1)
    assert page.locator("details text.meant").text_content() == "sofa"
    page.select_option("[name=source]", "vlm")
    page.select_option("[name=reason]", "not_spatial")
    page.fill("[name=search]", "lamp")
    assert "VLM, not spatial" in page.inner_text("summary") and "B. paper" in page.inner_text("summary")


def test_filters_are_in_the_address_and_back_restores_them(report, run):
    page = report(run)
    page.select_option("[name=type]", "Which")
    page.select_option("[name=scene]", "red")
    sent = page.url
    page.go_back()
    expect(page.locator("details")).to_have_count(3)
    assert (page.input_value("[name=type]"), page.input_value("[name=scene]")) == ("Which", "")
    page.goto("about:blank")
    page.goto(sent)
    assert page.locator("details").count() == 1 and page.input_value("[name=scene]") == "red"


@pytest.mark.parametrize(
    ("words", "count"), [("degrees left", 30), ("THREE demo", 30), ("brass", 30), ("sofa chairs", 0)]
)
def test_search_covers_answers_references_and_evidence(report, measured, words, count):
    page = report(measured)
    page.fill("[name=search]", words)
    assert page.inner_text("output") == f"{count} of 120"


def test_an_interrupted_run_is_not_a_worse_one(cli, report, run):
    predictions = run / "route-r/predictions.jsonl"
    write_lines(predictions, [row for row in read_lines(predictions) if "color" in row["question"]])
    (run / "route-r/metrics.json").unlink()
    metrics = json.loads(cli("report", run, "--json").out)[0]["runs"]["route-r"]["metrics"]
    assert (metrics["exact_match"], metrics["lenient"]["substring"], metrics["missing"]) == (100, 100, 6)
    page = report(run)
    assert page.locator(".overall .bar.unfinished").get_attribute("width") == "100.0%"
    assert "unfinished: 6 of 12" in page.inner_text(".overall")
    page.select_option("[name=result]", "not run")
    assert page.locator("details").count() == 6


def test_partial_credit_is_not_shown_as_wrong(report, run, monkeypatch):
    monkeypatch.setattr(Comparison, "credits", lambda self, entry, items: np.full(len(items), 0.6))
    page = report(run)
    assert "(60%)" in page.inner_text(".chip.partly") and not page.locator(".chip.wrong").count()


def test_it_holds_up_narrow_with_long_names_and_in_print(report, run, tmp_path):
    long = shutil.copytree(run / "blind", tmp_path / ("a_very_long_name_" * 6))
    page = report(run, long)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator(".overall .track").first.bounding_box()["width"] > 100
    page.evaluate("document.querySelector('.scroll').scrollLeft = 300")
    assert page.locator("th[scope=row]").first.bounding_box()["x"] >= 0
    page.emulate_media(media="print")
    assert page.locator(".overall rect.bar").first.is_visible()


def test_show_more_keeps_the_keyboards_place(report, measured):
    page = report(measured)
    for shown in (50, 100):
        page.locator(".more").press("Enter")
        expect(page.locator("summary").nth(shown)).to_be_focused()


def test_a_report_says_what_else_differs_and_when_scenes_are_too_few(cli, evaluate, run, tmp_path):
    evaluate("warm", "--temperature", 0.7, "--frames", 1)
    text = cli("report", run / "route-r", tmp_path / "warm", "--markdown").out
    assert "in: temperature, frames." in text and "With only 3 scenes" in text
