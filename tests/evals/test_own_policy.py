"""A researcher's own ideas, through `eval` and `report`."""

import json
import shutil
import sys

import pytest

from spatioroute import Policy, Scene, SpatialAgent, SpatioRouteError, evaluate
from spatioroute.prompts.wording import Prompts
from tests.helpers import COLORS, ROOT, FakeModel, solid, write_lines

ASKED = {"scene": Scene([solid(color) for color in COLORS]), "question": "Is it {situation}?", "situation": "I sit."}


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield shutil.copy(ROOT / "examples/own_policy.py", tmp_path)
    for name in ("own_policy", "helper"):
        sys.modules.pop(name, None)


def test_the_example_runs_beside_a_built_in_policy_and_is_reported(cli, fake, data, own_folder):
    command = ("eval", "sqa3d", "--data", data, "--model", "fake", "--out", "run")
    assert cli(*command, "--policy", "route-r", "--policy", "own_policy:by_topic").code == 0
    assert sum(prompt.startswith("Count each object once") for prompt in fake.prompts) == 3
    (summary,) = json.loads(cli("report", "run", "--json").out)
    assert summary["runs"]["by-topic"]["change"]["Overall"]["value"] == 0


@pytest.mark.parametrize("importing", ["import helper as h; TEXT = h.TEXT", "from helper import TEXT"])
def test_a_run_is_not_resumed_after_a_module_that_its_policy_imports_changed(
    cli, fake, data, own_folder, tmp_path, importing
):
    (tmp_path / "own_policy.py").write_text(
        f"import spatioroute\n{importing}\nmine = spatioroute.Policy(routing=lambda a: TEXT)"
    )
    codes = []
    for text in ("Look.", "Look.", "Listen."):
        (tmp_path / "helper.py").write_text(f"TEXT = {text!r}")
        run = cli("eval", "sqa3d", "--data", data, "--model", "fake", "--out", "run", "--policy", "own_policy:mine")
        codes.append(run.code)
        del sys.modules["own_policy"], sys.modules["helper"]
    assert codes == [0, 0, 1] and "policy.routing.code was" in run.err and (tmp_path / "run/mine").is_dir()


def test_a_hooks_values_are_not_recorded_and_its_policys_version_is(fake, data, tmp_path):
    calls = [0]

    def route(asked):
        calls.append(1)
        return "Look."

    def run(**fields):
        return evaluate("sqa3d", Policy(name="mine", routing=route, **fields), data=data, model="fake", out=tmp_path)

    assert run() == run() and len(calls) == 13
    with pytest.raises(SpatioRouteError, match=r"policy\.version was None, is now 2"):
        run(version=2)


def ask(**fields):
    return SpatialAgent(Policy(**fields), model=FakeModel()).invoke(ASKED)


def test_each_hook():
    assert ask(routing=lambda asked: f"{asked.situation} {asked.question}").prompt.startswith(
        "I sit. Is it {situation}?\n"
    )
    assert ask(classifier=lambda asked: "Can").prompt.startswith(Prompts().scene_understanding)
    assert ask(select=lambda scene, count: [len(scene) - 2]).answer == "green"
    assert ask(after={"answer": lambda state: {"finding": state["finding"] | {"text": "mine"}}}).answer == "mine"
    assert ask(after={"extract": lambda state: {"answer": "mine"}}).answer == "mine"
    assert ask(prompts={"short": "Be brief."}).prompt.endswith("Be brief.") and ask().prompt.endswith(Prompts().short)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"routing": lambda asked: None}, "instruction as text"),
        ({"classifier": lambda asked: "Colour"}, "routes only"),
        ({"select": lambda scene, count: [7]}, "indices below 3"),
        ({"after": {"answer": lambda state: {"answer": "red"}}}, "changing 'answer' has no effect"),
        ({"after": {"rule": lambda state: {"frames": [1]}}}, "changing 'frames' has no effect"),
        ({"after": {"anwser": print}}, "has no node 'anwser'"),
    ],
)
def test_a_faulty_hook_is_named(fields, message):
    with pytest.raises(SpatioRouteError, match=message):
        ask(**fields)


def test_another_systems_predictions_join_the_report_even_on_one_scene(cli, fake, data, tmp_path):
    questions = write_lines(
        data / "q.jsonl", [{"id": n, "scene": "red", "question": f"Color {n}?", "answer": "red"} for n in range(40)]
    )
    theirs = write_lines(
        tmp_path / "theirs.jsonl", [{"question_id": n, "text": "blue" if n % 2 else "Red."} for n in range(40)]
    )
    cli("eval", questions, "--model", "fake", "--out", tmp_path / "run")
    run = cli("report", tmp_path / "run", theirs, "--json", "--html", tmp_path / "page.html")
    other = json.loads(run.out)[0]["runs"]["theirs"]
    assert (
        30 < other["scores"]["Overall"]["low"] < other["scores"]["Overall"]["value"] == 50 and other["p_value"] < 0.01
    )


def test_a_hook_that_failed_is_located_and_can_be_mended(fake, data, tmp_path):
    def run(routing):
        return evaluate("sqa3d", Policy(name="mine", routing=routing), data=data, model="fake", out=tmp_path)["mine"]

    assert run(lambda asked: {}["How"])["failed"] == 12
    assert "KeyError: 'How' (test_own_policy.py, line" in (tmp_path / "mine/failures.jsonl").read_text()
    assert run(lambda asked: "Look.")["failed"] == 0
