import json

import pytest

from spatioroute import SpatioRouteError
from spatioroute.evals.datasets import by_scene, load_dataset, sample
from tests.helpers import write_sqa3d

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


def test_another_encoding_is_refused_with_the_fix(tmp_path):
    with pytest.raises(SpatioRouteError, match="CSV UTF-8"):
        load(tmp_path, CLEAN, encoding="cp1252")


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
