import csv
import io
import json

import pytest

from spatioroute.evals.benchmarks.datasets import load_dataset
from spatioroute.evals.metrics import score
from spatioroute.evals.report.exports import write_latex
from spatioroute.evals.report.tables import Table
from tests.helpers import DATA, needs_data, read_lines, write_lines
from tests.servers import reply, serving

ROWS = [
    {"scene": "red", "question": "What color is it?", "answer": "red", "type": "=1+1"},
    {"scene": "red", "question": "What shade is it?", "answer": "crimson", "type": "=1+1"},
    {"scene": "blue", "question": "What shade is it?", "answer": "navy", "type": "50% & more"},
    {"scene": "green", "question": "What shade is it?", "answer": "pink", "type": "50% & more"},
]


def judge(broken):
    def respond(body, number):
        (reference,) = json.loads(
            body["messages"][-1]["content"][0]["text"]
            if isinstance(body["messages"][-1]["content"], list)
            else body["messages"][-1]["content"]
        )["references"]
        return reply(
            "It is 4 times too dark."
            if reference in broken
            else {"crimson": "5", "navy": "Mark: 3."}.get(reference, "1")
        )

    return respond


def test_marks_are_cached_resumed_and_never_zero_for_a_failure(cli, fake, data, empty_cache, tmp_path):
    file, broken = write_lines(data / "mine.jsonl", ROWS), {"navy"}
    with serving(judge(broken)) as server:
        command = ("eval", file, "--judge", "j", "--judge-url", server.url, "--json", "--out")
        first = cli(*command, tmp_path / "run")
        judged = json.loads(first.out)["route-r"]["judge"]
        assert first.code == 1 and (judged["score"], judged["unmarked"]) == (pytest.approx(66.6667), 1)
        assert "66.7" in cli("report", tmp_path / "run", "--markdown").out.split("\n\n")[1]
        broken.clear()
        second = cli(*command, tmp_path / "run")
        assert not second.code and json.loads(second.out)["route-r"]["judge"]["score"] == 62.5
        assert len(server.bodies) == 4  # The exact match needs no judge, and only the failure is asked again.
        predictions = tmp_path / "run/route-r/predictions.jsonl"
        scored = cli("score", file, predictions, "--judge", "j", "--judge-url", server.url, "--json")
        assert json.loads(scored.out)["judge"]["score"] == 62.5 and len(server.bodies) == 4
    records = read_lines(tmp_path / "run/route-r/judgements.jsonl")
    assert [row.get("mark") for row in records] == [5, 5, None, 1, 3] and records[0]["judge"]["name"] == "j"
    rows = list(csv.DictReader(io.StringIO(cli("report", tmp_path / "run", "--csv").out)))
    assert [(row["type"], float(row["score"])) for row in rows] == [
        ("50% & more", 25),
        ("'=1+1", 100),
        ("Overall", 62.5),
    ]
    assert (
        rows[0]["metric"] == "score by the judge j"
        and r"50\% \& more" in cli("report", tmp_path / "run", "--latex").out
    )


def test_names_stay_text_in_latex():
    latex = write_latex(Table("a_b", ["Run", "$x^2$"], [[r"[1]\input{x}", "~"]]))
    assert r"{[}1{]}\textbackslash{}input\{x\} & \textasciitilde{} \\" in latex and r"\caption{a\_b.}" in latex


def test_beacon3d_scores_objects_whose_three_answers_are_right(tmp_path):
    rows = [
        {
            "question_id": f"scene0001_00_{thing}_{number}_class_0",
            "scene_id": "scene0001_00",
            "question": "?",
            "answers": ["a"],
        }
        for thing in (7, 8, 9)
        for number in range(3)
    ]
    (tmp_path / "scannet_qa.json").write_text(json.dumps(rows))
    dataset, marks = load_dataset("beacon3d", tmp_path), (5, 4, 4, 5, 5, 3, 5, 5, None)
    said = {
        item.key: {"answer": "b", "text": "b"} | ({"mark": mark} if mark else {})
        for item, mark in zip(dataset.items, marks, strict=True)
    }
    assert score(dataset.benchmark, dataset.items, said, judge={"name": "j"})["beacon3d"] == {
        "objects all right, judged": 50
    }


@needs_data
def test_the_published_files_are_read():
    openeqa, beacon3d = (load_dataset(name, DATA / name).items for name in ("openeqa", "beacon3d"))
    assert len(openeqa) == 1156 and sum(item.scene == "scene0598_01" for item in openeqa) == 13
    assert max(len(item.answers) for item in openeqa) > 1 and len({item.type for item in openeqa}) == 7
    assert len(beacon3d) == 330 and sum(item.type == "appearance" for item in beacon3d) == 94
