import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from spatioroute.errors import SetupError, require
from tests.helpers import see_color, solid, text_of, write_video

KEYS = {"answer", "text", "question_type", "policy", "prompt", "model", "frames", "source", "seconds"}


def test_an_id_under_data_in_sqa3ds_layout(cli, fake, tmp_path):
    (tmp_path / "video").mkdir()
    write_video(tmp_path / "video/scene0000_00.mp4", [solid("green")] * 20)
    answer = json.loads(cli("ask", "What color?", "--scene", "scene0000_00", "--data", tmp_path, "--json").out)
    assert answer.keys() >= KEYS and (answer["answer"], answer["policy"], len(answer["frames"])) == (
        "green",
        "geometry",
        8,
    )


def test_a_pipe_is_batched_with_one_line_out_for_each_question(cli, fake, data):
    fake.say = lambda request: RuntimeError("boom") if "Bad" in text_of(request) else see_color(request)
    run = cli(
        "ask",
        "--scene",
        "red",
        "--data",
        data,
        stdin="\ufeffWhat color is the wall?\r\n\r\nIs the paint Bad?\r\nWhat color is the rug?\r\n",
    )
    assert (run.out, run.code, len(fake.batches)) == ("red\n\nred\n", 1, 1) and "boom" in run.err


def test_a_live_pipe_is_answered_before_it_closes(room):
    command = [sys.executable, "-m", "spatioroute", "ask", "--scene", "room", "--objects", room]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print("How many chairs are there?", file=process.stdin, flush=True)
        assert process.stdout.readline() == "three\n"


def test_a_long_conversation_remembers(cli, fake, data, monkeypatch):
    monkeypatch.setattr("spatioroute.cli.ask._is_interactive", lambda: True)
    run = cli(
        "ask", "--scene", "red", "--data", data, "--long", stdin="What is here?\n/at I am by the door.\nAnd now?\n"
    )
    assert run.out == "red\nred\n" and "What is here?" in fake.prompts[1] and "by the door" in fake.prompts[1]


def test_a_prompts_file_replaces_wording(cli, fake, data, tmp_path):
    (tmp_path / "p.toml").write_text('details_scene = "Look hard. {question}"\nshort = "Be brief."')
    cli("ask", "What color?", "--scene", "red", "--data", data, "--prompts", tmp_path / "p.toml")
    assert fake.prompts == ["Look hard. What color?\nBe brief."]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Color?", "--scene", "~nowhere"], "Give a path"),
        (["  ", "--scene", "demo"], "empty"),
        (["Color?", "--scene", "demo", "--policy", "best"], "Unknown policy"),
        (["Color?", "--scene", "demo", "--pose", "1,2"], "x, y and heading"),
        (["Color?", "--scene", "demo", "--pose", "1,2,nan"], "finite"),
        (["Color?", "--scene", "demo", "--select", "best"], "select"),
        (["Color?", "--scene", "demo", "--model", "not a/model/name"], "Cannot load the model"),
        (["Color?", "--scene", "demo", "--base-url", "http://127.0.0.1:9"], "needs --model"),
        (["Color?", "--scene", "demo", "--device", "abacus"], "cannot be used"),
    ],
)
def test_a_mistake_gets_one_clear_message(cli, arguments, message):
    run = cli("ask", *arguments)
    assert run.code == 1 and not run.out and message in run.err and run.err.count("Error") == 1


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [(["--help"], ("numpy", "langgraph", "pydantic")), (["graph", "--policy", "route-l"], ("torch",))],
)
def test_light_commands_import_nothing_heavy(arguments, heavy):
    command = [sys.executable, "-m", "spatioroute", *arguments]
    run = subprocess.run(
        command, capture_output=True, text=True, check=True, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert not set(heavy) & {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(SetupError, match=r'pip install "\.\[ray\]"'):
        require("not_installed", "ray")


def test_the_cache_is_shown_and_cleared(cli, empty_cache):
    from spatioroute.cache import Disk

    Disk().store("a", b"data")
    assert "1 entries" in cli("cache").out and "0 entries" in cli("cache", "--clear").out


def test_the_version(cli):
    assert cli("--version").out == f"{version('spatioroute-agent')}\n"
