"""Scoring a user's own file of questions."""

import json

import pytest

from spatioroute import evaluate
from spatioroute.evals.benchmarks.datasets import BENCHMARKS, benchmark_named
from spatioroute.evals.item import Item
from spatioroute.evals.metrics import score
from tests.helpers import write_lines


def scores(benchmark, answer, reference):
    items = [Item(1, "room", "How far?", "", [reference], "How")]
    metrics = score(benchmark, items, {"1": {"answer": answer, "text": answer}})
    return [100 * benchmark.credit(items[0], {"answer": answer}), metrics["exact_match"], *metrics["lenient"].values()]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("0.80 m", "0.8 m"),
        (".8m", "0.8 metres"),
        ("2.0 m", "two meters"),
        ("80 cm", "0.8 m"),
        ("1,200", "1200"),
        ("twenty five", "25"),
        ("1.50 m by 2.00 m", "1.5 m by 2 m"),
        ("90.0 degrees", "90°"),
        ("3.50 feet", "3.5 ft"),
    ],
)
def test_a_quantity_matches_however_it_is_written(one, other):
    own = benchmark_named("questions.csv")
    assert scores(own, one, other) == scores(own, other, one) == [100] * 4


@pytest.mark.parametrize(
    ("one", "other"),
    [("0.8 m", "0.08 m"), ("80 m", "8 m"), ("0.8 m", "0.8 cm"), ("0.81 m", "0.8 m"), ("-2 m", "2 m"), ("100", "1")],
)
def test_other_quantities_do_not_match(one, other):
    assert scores(benchmark_named("questions.csv"), one, other)[:2] == [0, 0]


def test_a_benchmark_keeps_its_published_rule():
    assert scores(BENCHMARKS["sqa3d"], "0.80 m", "0.8 m") == [0] * 4


def test_a_type_named_overall_has_its_own_score(cli, fake, data, tmp_path):
    kinds = [("Overall", "blue"), ("Overall (type)", "red"), ("Color", "red"), ("Color", "red")]
    rows = [{"scene": "red", "question": "Color?", "type": kind, "answer": answer} for kind, answer in kinds]
    evaluate(write_lines(data / "q.jsonl", rows), model="fake", out=tmp_path / "run")
    (summary,) = json.loads(cli("report", tmp_path / "run", "--json").out)
    cells = summary["runs"]["route-r"]["scores"]
    assert [(cells[name]["value"], summary["counts"][name]) for name in summary["columns"]] == [
        (100, 2),
        (0, 1),
        (100, 1),
        (75, 4),
    ]
    assert cells["Overall"]["value"] == 75
