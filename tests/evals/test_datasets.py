import json

import pytest

from spatioroute import SpatioRouteError
from spatioroute.evals.benchmarks.datasets import by_scene, load_dataset, sample
from tests.helpers import write_lines, write_sqa3d

CLEAN = 'scene,question,situation,answer\nred,"Is it red, or café?",I am here.,red\nblue,How many?,,2\n'


def load(folder, text, name="q.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return load_dataset(str(folder / name), None).checksum


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\nScene;QUESTION; Situation ;Answer\n;;;\nred;Is it red, or café?;I am here.;red\n\nblue;How many?;;2\n;;;\n",
        "My questions\n\nanswer\tscene\tquestion\tsituation\tnotes\nred\tred\tIs it red, or café?\tI am here.\tx\n2\tblue\tHow many?\n",
    ],
)
def test_a_csv_as_people_save_it(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


def test_json_lines_equal_csv(tmp_path):
    rows = [
        {"Scene": "red", "question": "Is it red, or café?", "situation": "I am here.", "answer": ["red"]},
        {"scene": "blue", "question": "How many?", "situation": None, "answer": 2},
    ]
    assert load(tmp_path, "\r\n\r\n".join(map(json.dumps, rows)), "q.jsonl") == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,scene,question\n1,a,b\n1,a,c\n", "line 3, repeats the id 1"),
        ("scene,question\na,Is it red, or blue?\n", "line 2, has more cells"),
        ("scene,question\na,\n", "line 2, has an empty question"),
        ('scene,question\na,"open\nb,c\n', "not valid CSV"),
        ("room,query\na,b\n", "needs a header"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, message):
    with pytest.raises(SpatioRouteError, match=message):
        load(tmp_path, text)


def test_a_csv_as_excel_saves_it_by_default_and_as_unicode_text(tmp_path):
    tabs = "scene\tquestion\tsituation\tanswer\r\nred\tIs it red, or café?\tI am here.\tred\r\nblue\tHow many?\t\t2\r\n"
    assert load(tmp_path, CLEAN, encoding="cp1252") == load(tmp_path, tabs, "q.txt", "utf-16") == load(tmp_path, CLEAN)


def test_utf_8_is_never_taken_for_another_encoding(tmp_path):
    (tmp_path / "q.csv").write_text(CLEAN.replace("I am here.", "慈垒辑敢" * 5), encoding="utf-8")
    assert load_dataset(str(tmp_path / "q.csv"), None).items[0].situation == "慈垒辑敢" * 5


def items_of(folder, *rows):
    return load_dataset(
        str(write_lines(folder / "q.jsonl", [{"scene": "a", "question": "Is it?"} | row for row in rows])), None
    ).items


@pytest.mark.parametrize(
    ("given", "read"),
    [(True, "yes"), ("FALSE", "no"), (3.0, "3"), ("3.0", "3"), ([{"answer": "right"}], "right"), ("['left']", "left")],
)
def test_references_as_programs_write_them(tmp_path, given, read):
    assert items_of(tmp_path, {"answer": given})[0].answers == [read]


def test_ids_that_a_spreadsheet_made_decimal_still_match(cli, tmp_path):
    (tmp_path / "q.csv").write_text("id,scene,question,answer\n1.0,a,Is it on?,TRUE\n2.0,a,How many?,3.0\n")
    said = write_lines(tmp_path / "p.jsonl", [{"question_id": 1, "text": True}, {"question_id": "2", "text": 3.0}])
    assert json.loads(cli("score", tmp_path / "q.csv", said, "--json").out)["exact_match"] == 100


def test_pose_options_and_type_are_used(cli, room, tmp_path):
    (tmp_path / "q.csv").write_text(
        'scene,question,pose,options,type,answer\nroom,Where is the door?,"0,0,0",left|right,Bearing,right\n'
    )
    run = cli(
        "eval", tmp_path / "q.csv", "--policy", "geometry", "--objects", room, "--out", tmp_path / "run", "--json"
    )
    assert json.loads(run.out)["geometry"]["geometry"]["by_type"] == {"Bearing": {"total": 1, "exact_match": 100}}


def test_a_column_is_read_or_named(tmp_path, caplog):
    assert (
        items_of(tmp_path, {"Situations": "Here.", "remark": "x"})[0].situation == "Here." and "remark" in caplog.text
    )
    with pytest.raises(SpatioRouteError, match=r'"situaton"\. Rename it to "situation"'):
        items_of(tmp_path, {"situaton": "Here."})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (list.pop, "item 2, id 2, has no annotation"),
        (lambda rows: rows.append(rows[0] | {"question_id": 9}), "item 3, id 9, matches no question"),
    ],
)
def test_annotations_must_match_the_questions(tmp_path, change, message):
    path = (
        write_sqa3d(tmp_path, [(1, "a", "Q?", "x"), (2, "a", "R?", "y")])
        / "v1_balanced_sqa_annotations_test_scannetv2.json"
    )
    labels = json.loads(path.read_text())
    change(labels["annotations"])
    path.write_text(json.dumps(labels))
    with pytest.raises(SpatioRouteError, match=message):
        load_dataset("sqa3d", tmp_path)


def test_a_limit_is_repeatable_and_keeps_scenes_together(data):
    items = load_dataset("sqa3d", data).items
    assert sample(items, 6) == sample(items, 7)[:6]
    assert list(map(len, by_scene(sample(items, 6)).values())) == [4, 2]


def test_several_references_may_be_parted_by_bars(tmp_path):
    (tmp_path / "q.csv").write_text("scene,question,answer\ndemo,What color is it?,brown | wood\n")
    assert load_dataset(str(tmp_path / "q.csv"), None).items[0].answers == ["brown", "wood"]
