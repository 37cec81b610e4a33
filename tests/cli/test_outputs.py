"""No command replaces or deletes a file that it did not write, or that was edited since."""

import json

import pytest

from tests.helpers import ROOM, solid, write_lines


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_keyframes_never_replace_their_own_source(cli, tmp_path, force):
    (tmp_path / "frames").mkdir()
    for number in range(6):
        solid((40 * number, 0, 0)).save(tmp_path / f"frames/{number:07}.png")
    before = contents(tmp_path)
    run = cli("keyframes", "--scene", tmp_path / "frames", "--frames", 3, "--out", tmp_path, *force)
    assert "is an input" in run.err and contents(tmp_path) == before


def test_an_edited_keyframe_is_not_deleted_with_the_rest(cli, tmp_path):
    cli("keyframes", "--scene", "demo", "--frames", 3, "--out", tmp_path)
    (tmp_path / "frames/0000024.png").write_text("my drawing")
    assert cli("keyframes", "--scene", "demo", "--frames", 2, "--out", tmp_path).code == 0
    assert (tmp_path / "frames/0000024.png").read_text() == "my drawing"


def test_a_map_is_replaced_until_it_is_edited_and_then_only_by_force(cli, room, tmp_path):
    command, listing = (
        ("map", "--scene", "room", "--objects", room, "--out", tmp_path / "map"),
        tmp_path / "map/objects.json",
    )
    assert [cli(*command).code for _ in range(2)] == [0, 0]
    listing.write_text("[]")
    assert "was edited" in cli(*command).err and listing.read_text() == "[]"
    assert cli(*command, "--force").code == 0 and len(json.loads(listing.read_text())) == len(ROOM)


@pytest.mark.parametrize("name", ["questions.jsonl", "metrics.json"])
def test_eval_leaves_a_users_file_in_its_folder(cli, fake, tmp_path, name):
    (tmp_path / "blind").mkdir()
    mine = write_lines(tmp_path / "blind" / name, [{"scene": "a", "question": "Why?"}])
    assert cli("eval", mine, "--policy", "blind", "--model", "fake", "--out", tmp_path).code == 1
    assert mine.read_text() == '{"scene": "a", "question": "Why?"}\n'


def test_a_picture_or_a_page_replaces_no_file(cli, fake, room, data, tmp_path):
    photo = data / "scans/red/0.png"
    cli("eval", "sqa3d", "--data", data, "--model", "fake", "--out", tmp_path / "run")
    before = contents(tmp_path)
    assert "already exists" in cli("ask", "How many chairs?", "--scene", "room", "--objects", room, "--show", photo).err
    assert "is an input" in cli("report", tmp_path / "run", "--html", tmp_path / "run/route-r/predictions.jsonl").err
    assert contents(tmp_path) == before


def test_escape_codes_in_ids_and_file_names_stay_text(cli, fake, tmp_path):
    code = "\x1b]0;owned\x07"
    rows = [{"id": code, "scene": "a", "question": "Why?", "answer": "x", "type": code}]
    runs = [
        cli("score", write_lines(tmp_path / "twice.jsonl", rows * 2), tmp_path / "absent"),
        cli(
            "eval",
            write_lines(tmp_path / f"{code}.jsonl", rows),
            "--policy",
            "blind",
            "--model",
            "fake",
            "--out",
            tmp_path,
        ),
        cli("report", tmp_path, "--markdown"),
        cli("keyframes", "--scene", "demo", "--frames", 1, "--out", tmp_path / code),
    ]
    assert all("owned" in run.out + run.err and "\x1b" not in run.out + run.err for run in runs)


def test_dollar_signs_in_a_picture_stay_text(cli, room, tmp_path):
    situation = "I hold $5^ and _$ of change."
    run = cli(
        "ask",
        "How many chairs?",
        "--scene",
        "room",
        "--objects",
        room,
        "--situation",
        situation,
        "--show",
        tmp_path / "a.png",
    )
    assert run.out == "three\n" and (tmp_path / "a.png").exists()
