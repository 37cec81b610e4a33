import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from spatioroute.evals.runs.folder import Run
from spatioroute.models.runtime import hardware
from tests.helpers import ROOM, ROOT, read_lines, see_color, solid, text_of, write_sqa3d


@pytest.fixture
def evaluate(cli, fake, data, tmp_path):
    return lambda *more: cli("eval", "sqa3d", "--data", data, "--out", tmp_path / "run", "--model", "fake", *more)


def answers(folder):
    return sorted((row["question_id"], row["text"]) for row in read_lines(folder / "predictions.jsonl"))


def test_policies_take_each_scene_in_turn_and_a_finished_run_asks_nothing(evaluate, fake, tmp_path):
    assert evaluate("--policy", "baseline", "--policy", "route-r").code == 0
    assert [(see_color(batch[0]), len(batch)) for batch in fake.batches] == [
        (c, 4) for c in ("red", "green", "blue") for _ in range(2)
    ]
    metrics = json.loads((tmp_path / "run/route-r/metrics.json").read_text())
    assert (metrics["total"], metrics["failed"], metrics["exact_match"], metrics["partial"]) == (12, 0, 50, False)
    assert evaluate("--policy", "route-r").code == 0 and len(fake.batches) == 6


def test_other_settings_in_the_same_folder_are_refused_by_name(evaluate):
    evaluate()
    run = evaluate("--frames", 4, "--seed", 1)
    assert run.code == 1 and "policy.frames was 8, is now 4" in run.err and "seed was 0, is now 1" in run.err


def test_a_second_process_is_refused(evaluate, tmp_path):
    with Run(tmp_path / "run/route-r").locked():
        assert "Another process" in evaluate().err


def test_failures_stay_in_the_denominator_and_are_retried(evaluate, fake, tmp_path):
    fake.say = lambda request: RuntimeError("429") if "Which" in text_of(request) else see_color(request)
    run = evaluate("--json")
    assert run.code == 1 and "3 questions failed" in run.err and len(answers(tmp_path / "run/route-r")) == 9
    assert json.loads(run.out)["route-r"]["exact_match"] == 25
    fake.say = see_color
    run = evaluate("--json")
    assert (
        run.code == 0
        and json.loads(run.out)["route-r"]["exact_match"] == 50
        and len(answers(tmp_path / "run/route-r")) == 12
    )


def test_missing_scenes_are_found_before_any_model_runs(evaluate, fake, data):
    shutil.rmtree(data / "scans/green")
    assert "--available-only" in evaluate().err and not fake.batches
    metrics = json.loads(evaluate("--available-only", "--json").out)["route-r"]
    assert metrics["partial"] and metrics["total"] == 8


def test_one_scenes_map_does_not_answer_for_many(evaluate, tmp_path):
    (tmp_path / "map.json").write_text(json.dumps(ROOM))
    assert "which scene it maps" in evaluate("--policy", "geometry", "--objects", tmp_path / "map.json").err


def test_blind_needs_no_scenes(evaluate, data):
    shutil.rmtree(data / "scans")
    assert evaluate("--policy", "blind").code == 0


def test_a_full_disk_loses_nothing_already_written(evaluate, tmp_path, monkeypatch):
    append, calls = Run.append, []

    def fills_up(run, predictions, failures):
        calls.append(1)
        append(run, predictions, failures)
        if len(calls) == 2:
            os.truncate(run.folder / "predictions.jsonl", (run.folder / "predictions.jsonl").stat().st_size - 700)
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Run, "append", fills_up)
    assert "No space left" in evaluate().err
    kept = (tmp_path / "run/route-r/predictions.jsonl").read_text().rpartition("\n")[0]
    assert (
        evaluate().code == 0
        and len(dict(answers(tmp_path / "run/route-r"))) == len(answers(tmp_path / "run/route-r")) == 12
    )
    assert (tmp_path / "run/route-r/predictions.jsonl").read_text().startswith(kept)


def test_hints_come_from_another_split_and_the_run_says_so(evaluate, fake, data):
    assert "must not come from" in evaluate("--hints", "test").err
    write_sqa3d(data, [(1, "hall", "What is it?", "ottoman")], "train")
    run = evaluate("--policy", "spatial-prompting", "--policy", "route-r", "--select", "uniform")
    assert ["What: ottoman" in text_of(batch[0]) for batch in fake.batches] == [True, False] * 3
    assert "spatial-prompting used labels" in run.out


def test_a_question_file_finds_scenes_beside_it_and_needs_no_answers(cli, fake, data, tmp_path):
    (data / "q.csv").write_text("scene,question,answer\nred,Color?,red\nscans/blue,Color?,\n")
    metrics = json.loads(cli("eval", data / "q.csv", "--out", tmp_path / "run", "--model", "fake", "--json").out)[
        "route-r"
    ]
    assert (metrics["total"], metrics["scored"], metrics["exact_match"]) == (2, 1, 100)


@pytest.fixture(scope="module")
def slow(tiny, tmp_path_factory):
    """A command that runs a tiny real model on twelve scenes, and what it answers when left alone."""
    data = tmp_path_factory.mktemp("slow")
    for number in range(12):
        solid((20 * number, 0, 200)).save(data / f"{number}.png")
    write_sqa3d(data, [(n, f"{n % 12}.png", f"What is {n}?", "x") for n in range(48)])
    command = [
        sys.executable,
        "-m",
        "spatioroute",
        "eval",
        "sqa3d",
        "--data",
        data,
        "--model",
        tiny("smolvlm"),
        "--temperature",
        "0.7",
        "--out",
    ]
    subprocess.run([*command, data / "alone"], check=True, cwd=ROOT)
    return command, answers(data / "alone/route-r")


def wait_for_output(process, path):
    while not (path.exists() and path.stat().st_size):
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.slow
def test_a_killed_run_with_a_torn_line_resumes_to_the_same_answers(slow, tmp_path):
    (command, expected), path = slow, tmp_path / "route-r/predictions.jsonl"
    with subprocess.Popen([*command, tmp_path]) as process:
        wait_for_output(process, path)
        process.send_signal(signal.SIGKILL)
    os.truncate(path, path.stat().st_size - 30)
    assert path.read_text().count("\n") < 47
    subprocess.run([*command, tmp_path], check=True)
    assert answers(path.parent) == expected


@pytest.mark.slow
def test_two_ray_workers_equal_one_process_even_when_one_is_killed(slow, tmp_path):
    (command, expected), path = slow, tmp_path / "route-r/predictions.jsonl"
    with subprocess.Popen([*command, tmp_path, "--workers", "2"]) as process:
        wait_for_output(process, path)
        family = psutil.Process(process.pid).children(recursive=True)
        listening = {c.laddr.ip for child in family for c in child.net_connections() if c.status == "LISTEN"}
        workers = [child for child in family if "_Worker" in " ".join(child.cmdline())]
        workers[0].kill()
    assert len(workers) == 2 and process.returncode == 0 and answers(path.parent) == expected
    assert listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_a_run_is_not_resumed_on_a_scene_that_was_replaced(evaluate, data):
    evaluate()
    shutil.copytree(data / "scans", data / "copy")
    assert evaluate("--scenes", data / "copy").code == 0
    solid("blue").save(data / "scans/red/0.png")
    assert "The files of red have changed" in evaluate().err


def test_a_scene_that_only_failed_may_be_mended(evaluate, data):
    (data / "scans/red/0.png").write_text("broken")
    assert evaluate().code == 1
    solid("red").save(data / "scans/red/0.png")
    assert evaluate().code == 0


@pytest.mark.slow
def test_a_run_on_ray_records_what_its_workers_ran(cli, tiny, data, tmp_path, monkeypatch):
    theirs = hardware.cpu_has_bf16()
    monkeypatch.setattr(hardware, "cpu_has_bf16", lambda: not theirs)  # In this process alone.
    cli(
        "eval",
        "sqa3d",
        "--data",
        data,
        "--model",
        tiny("smolvlm"),
        "--device",
        "cpu",
        "--workers",
        2,
        "--limit",
        1,
        "--out",
        tmp_path,
    )
    assert json.loads((tmp_path / "route-r/run.json").read_text())["model"]["precision"] == (
        "bf16" if theirs else "fp32"
    )


def test_a_run_is_not_resumed_after_a_map_was_corrected(evaluate, data, tmp_path):
    (tmp_path / "maps.json").write_text(json.dumps(dict.fromkeys(("red", "green", "blue"), ROOM)))
    options = ("--policy", "geometry", "--objects", tmp_path / "maps.json")
    assert evaluate(*options).code == 0
    (data / "scans/red.corrections.txt").write_text("remove chair 2")
    assert "corrections was None" in evaluate(*options).err
