"""A run is not resumed after the product's own rules or weights changed."""

import json
import shutil

import pytest

import spatioroute
from spatioroute import SpatioRouteError, evaluate
from tests.helpers import write_lines


@pytest.fixture
def run(fake, room, tmp_path):
    questions = write_lines(tmp_path / "q.jsonl", [{"scene": "room", "question": "How many chairs?", "answer": 3}])
    return lambda policy: evaluate(questions, policy, objects=room, model="fake", out=tmp_path / "run")[policy]


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A folder that stands in for the installed package, with one file of weights."""
    (tmp_path / "package/mapping").mkdir(parents=True)
    (tmp_path / "package/mapping/priors.safetensors").write_bytes(b"first")
    monkeypatch.setattr(spatioroute, "__file__", str(tmp_path / "package/__init__.py"))
    return tmp_path / "package"


@pytest.mark.parametrize("name", ["mapping/priors.safetensors", "parser.onnx"])
def test_changed_or_added_weights_are_refused_by_name(run, package, name):
    first = [run("geometry"), run("blind")]
    assert run("geometry") == first[0]
    (package / name).write_bytes(b"second")
    with pytest.raises(SpatioRouteError, match=f"method.weights.{name} was"):
        run("geometry")
    assert run("blind") == first[1]  # It reads none of them.


def test_changed_rules_are_refused_by_name(run, monkeypatch):
    run("blind")
    monkeypatch.setattr("spatioroute.prompts.METHOD_VERSION", 1000, raising=False)
    with pytest.raises(SpatioRouteError, match=r"method.prompts was \d+, is now 1000"):
        run("blind")


@pytest.mark.parametrize("forget", [lambda record: record.pop("method", 0), lambda r: r["method"].pop("weights")])
def test_a_run_that_did_not_record_its_method_is_reported_but_not_resumed(run, cli, tmp_path, forget):
    run("geometry")
    shutil.rmtree(tmp_path / "run/geometry/.spatioroute")
    record = json.loads((file := tmp_path / "run/geometry/run.json").read_text())
    forget(record)
    file.write_text(json.dumps(record))
    with pytest.raises(SpatioRouteError, match=r"method(\.weights)? was"):
        run("geometry")
    assert cli("report", tmp_path / "run").code == 0
