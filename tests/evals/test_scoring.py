import json
import shutil
from collections import Counter

import numpy as np
import pytest

from spatioroute.evals.benchmarks.datasets import BENCHMARKS, load_dataset
from spatioroute.evals.item import Item
from spatioroute.evals.metrics import score
from spatioroute.evals.report.statistics import Resampler
from spatioroute.evals.scoring import matching
from spatioroute.evals.scoring.prose import read_answer
from spatioroute.prompts.extract import short_answer
from tests.helpers import DATA, needs_data, read_lines, write_lines
from tests.servers import free_port

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="pycocoevalcap needs Java")


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("  The  TV. ", "tv"),
        ("Chair1, letf", "chair, left"),
        ("3 oclock", "three o'clock"),
        ("None", "zero"),
        ("21", "21"),
        ("2.5 m.", "2.5 m"),
        ("backwards!", "backward"),
    ],
)
def test_cleaning(text, cleaned):
    assert matching.clean(text) == cleaned


def test_neither_fault_of_leos_scorer():
    assert not matching.refined("", ["chair"]) and not matching.refined("?", ["chair"])
    assert matching.exact("chair", ["chairs", "chair"])


def test_mean_relative_accuracy():
    assert [matching.relative_accuracy(text, 100) for text in ("100 cm", "about 78", "151", "unknown")] == [
        1,
        0.6,
        0,
        0,
    ]


def test_a_tie_with_a_threshold_goes_as_in_vsibenchs_own_code():
    assert matching.relative_accuracy("9", 10) == 0.9


def test_vsibench_averages_the_direction_levels_first():
    kinds = ["object_rel_direction_easy"] * 3 + ["object_rel_direction_hard", "object_counting"]
    items = [
        Item(n, "s", "?", "", ["2" if n == 4 else "A"], kind, [] if n == 4 else ["x", "y"])
        for n, kind in enumerate(kinds)
    ]
    said = {str(n): {"answer": answer, "text": answer} for n, answer in enumerate(["A", "A", "A", "B", "two"])}
    assert score(BENCHMARKS["vsibench"], items, said)["vsibench"] == {
        "overall": 75,
        "object_counting": 100,
        "object_rel_direction": 50,
    }
    assert Resampler(BENCHMARKS["vsibench"], items).estimate(np.array([1, 1, 1, 0, 1]))["Overall"]["value"] == 75


def test_intervals_resample_scenes_not_questions():
    items = [Item(n, f"scene{n // 100}", "?", "", ["a"], "What") for n in range(1000)]
    resampler, by_scene = Resampler(BENCHMARKS["sqa3d"], items), np.repeat([0.0, 1] * 5, 100)
    wide, narrow = (resampler.estimate(credits)["Overall"] for credits in (by_scene, np.tile([0.0, 1], 500)))
    assert wide["low"] <= 25 and wide["high"] >= 75 and narrow == {"value": 50, "low": 50, "high": 50}
    assert resampler.p_value(np.ones(1000)) == 2 / 2**10 and resampler.p_value(by_scene - 0.5) == 1


def test_score_counts_missing_predictions_as_wrong(cli, data, tmp_path):
    (tmp_path / "p.json").write_text(
        json.dumps([{"question_id": "220602000000", "text": "It is red.", "answer": "ignored"}], indent=1)
    )
    metrics = json.loads(cli("score", "sqa3d", tmp_path / "p.json", "--data", data, "--json").out)
    assert (metrics["total"], metrics["missing"], round(metrics["exact_match"], 1)) == (12, 11, 8.3)


@pytest.mark.parametrize(("ids", "message"), [([220602000000] * 2, "line 2, repeats"), ([5], "not in this dataset")])
def test_score_refuses_repeated_and_foreign_ids(cli, data, tmp_path, ids, message):
    path = write_lines(tmp_path / "p.jsonl", [{"question_id": number, "text": "red"} for number in ids])
    assert message in cli("score", "sqa3d", path, "--data", data).err


@needs_data
def test_another_scorers_figures_are_reproduced():
    rows = read_lines(DATA / "predictions/llava-3d_scored_424.jsonl")
    assert [matching.clean(row["text"]) for row in rows] == [row["cleaned"].lower() for row in rows]
    figures = [
        round(100 * np.mean([rule(row["text"], [row["gold"]]) for row in rows]), 4)
        for rule in (matching.exact, matching.refined)
    ]
    assert figures == [30.1887, 36.3208]


@needs_data
def test_gold_empty_and_hedged_answers_on_sqa3d_val():
    items = load_dataset("sqa3d", DATA / "sqa3d", "val").items

    def scored(say):
        return score(
            BENCHMARKS["sqa3d"],
            items,
            {i.key: {"text": say(i), "answer": read_answer(i.question, say(i))} for i in items},
        )

    gold, empty = scored(lambda item: item.answers[0]), scored(lambda item: "")
    assert gold["total"] == 3261 and gold["exact_match"] >= 99.5
    assert [empty["exact_match"], *empty["lenient"].values()] == [0, 0, 0]
    common = [answer for answer, _ in Counter(item.answers[0] for item in items).most_common(39)]
    for hedge in (" ".join(common), ", ".join(common), "It is " + " or ".join(common)):
        hedged = scored(lambda item, hedge=hedge: hedge)
        assert hedged["lenient"]["substring"] > 50 and hedged["exact_match"] < 30


@needs_data
def test_i_do_not_know_scores_nothing_by_any_rule(cli, tmp_path):
    items = load_dataset("sqa3d", DATA / "sqa3d", "val").items
    path = write_lines(tmp_path / "p.jsonl", [{"question_id": i.question_id, "text": "I do not know."} for i in items])
    metrics = json.loads(cli("score", "sqa3d", path, "--data", DATA / "sqa3d", "--split", "val", "--json").out)
    assert [metrics["exact_match"], *metrics["lenient"].values()] == [0, 0, 0]


@needs_data
def test_unwrapping_alone_keeps_sqa3d_vals_references():
    items = load_dataset("sqa3d", DATA / "sqa3d", "val").items
    assert np.mean([matching.exact(short_answer(i.question, i.answers[0]), i.answers) for i in items]) >= 0.995


@needs_data
@needs_java
def test_scanqa_equals_pycocoevalcap(cli, monkeypatch):
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.meteor.meteor import Meteor
    from pycocoevalcap.rouge.rouge import Rouge
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")  # So that SPICE downloads nothing.
    path = DATA / "predictions/llava-3d_scanqa_val_part.jsonl"
    ours = json.loads(cli("score", "scanqa", path, "--data", DATA / "scanqa", "--json").out)["scanqa"]
    said = {row["question_id"]: row["text"] for row in read_lines(path)}
    golds = {
        row["question_id"]: row["answers"] for row in json.loads((DATA / "scanqa/ScanQA_v1.0_val.json").read_text())
    }
    references = PTBTokenizer().tokenize(
        {key: [{"caption": answer} for answer in answers] for key, answers in golds.items()}
    )
    outputs = PTBTokenizer().tokenize({key: [{"caption": said.get(key, "")}] for key in golds})
    bleu, *others = (scorer().compute_score(references, outputs)[0] for scorer in (Bleu, Rouge, Meteor, Cider))
    names = ["BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "ROUGE-L", "METEOR", "CIDEr"]
    assert [ours[name] for name in names] == pytest.approx([100 * value for value in (*bleu, *others)], abs=1e-3)
    assert (ours["SPICE"] is None) == ("SPICE" in ours["missing"])


def test_without_java_the_missing_metrics_are_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    metrics = score(
        BENCHMARKS["scanqa"], [Item(1, "s", "?", "", ["2"], "How many")], {"1": {"answer": "two", "text": "two"}}
    )["scanqa"]
    assert metrics["EM@1"] == 100 and metrics["METEOR"] is None and "Java" in metrics["missing"]["METEOR"]
