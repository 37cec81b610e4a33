"""Runs every example in the README and the docs, apart from those marked `<!-- needs: ... -->`."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

from spatioroute import Scene
from spatioroute.models.chat import LocalChatModel
from spatioroute.scenes.library import DEMO
from tests.helpers import ROOT, VLM, write_video
from tests.servers import planner, serving

pytestmark = pytest.mark.weights
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- needs: [^>]*-->\n)?```(\w+)\n(.*?)```", re.DOTALL)


@pytest.fixture(autouse=True)
def one_copy_of_the_model(vlm, monkeypatch):
    loaded, load = vlm.engine, LocalChatModel.engine.fget
    monkeypatch.setattr(LocalChatModel, "engine", property(lambda chat: loaded if chat.model == VLM else load(chat)))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("docs") / "room.mp4", list(Scene(DEMO).sample(8).values()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_the_links_lead_somewhere(page, cli, video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(video, tmp_path)
    text = page.read_text()
    for needs, language, code in BLOCK.findall(text):
        if needs:
            continue
        if language == "python":
            exec(code, {"__name__": "example"})
        elif language in ("toml", "csv"):
            (tmp_path / re.search(rf"[\w-]+\.{language}", text)[0]).write_text(code)
        elif language in ("sh", "console"):
            run_commands(cli, code)
    for target in re.findall(r"\]\(((?!http)[^)#]+)", text):
        assert (page.parent / target).exists(), target


def run_commands(cli, code):
    """In a console block, the line after a command is its expected output."""
    lines = code.replace("\\\n", "").splitlines()
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.removeprefix("$ ").startswith("spatioroute-agent"):
            run = cli(*shlex.split(line.removeprefix("$ "))[1:])
            assert run.code == 0, run.err
            assert not line.startswith("$") or run.out.strip() == following


def test_the_patrol_robot_notices_a_change_and_plans_a_route(capsys):
    runpy.run_path(ROOT / "examples/patrol.py")["main"]()
    count, change, route = capsys.readouterr().out.splitlines()
    assert "3 chairs" in count and "A plant has gone" in change and "Stand at" in route


def test_the_assistant_example_with_a_scripted_planner(monkeypatch, capsys):
    with serving(planner("demo")) as server:
        monkeypatch.setenv("OPENAI_API_BASE", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setattr(sys, "argv", ["assistant.py", "openai:scripted"])
        runpy.run_path(ROOT / "examples/assistant.py", run_name="__main__")
    assert re.match(r"Go to chair \d: 2\.\d m away, \d+ degrees to your left", capsys.readouterr().out)


def test_the_wheel_answers_about_the_demo_from_an_empty_folder(tmp_path, monkeypatch):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl")], check=True)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    where = subprocess.check_output(
        [sys.executable, "-c", "import spatioroute; print(spatioroute.__file__)"], text=True
    )
    assert where.startswith(str(tmp_path)) and (tmp_path / "site/spatioroute/evals/report/page.html").exists()
    ask = [tmp_path / "site/bin/spatioroute-agent", "ask", "How many chairs are there?", "--scene", "demo"]
    assert subprocess.check_output(ask, text=True) == "three\n"


def test_no_example_names_a_retired_hosted_model():
    from langchain_google_genai.data._profiles import _PROFILES as GEMINI
    from langchain_openai.data._profiles import _PROFILES as OPENAI

    text = "".join(path.read_text() for path in [*PAGES, *ROOT.glob("examples/*.py")])
    names = set(re.findall(r"(?:openai|gemini):(g[\w.-]+\w)", text))
    assert names and not [name for name in names if (OPENAI | GEMINI).get(name, {"status": "gone"}).get("status")]
