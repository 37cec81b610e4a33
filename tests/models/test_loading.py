"""Downloads that stop, chat templates that raise, and default models that must share a GPU."""

import json
import shutil
from fnmatch import fnmatch
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch

from spatioroute.errors import SetupError, SpatioRouteError
from spatioroute.models.engine.engine import Engine
from spatioroute.models.request import Completion, Request, Turn
from spatioroute.models.runtime import hub
from spatioroute.models.settings import Settings

COMMIT = "1" * 40


@pytest.mark.parametrize(("stem", "suffix"), [("model", "safetensors"), ("pytorch_model", "bin")])
def test_a_download_that_stopped_after_one_shard_resumes(tmp_path, monkeypatch, stem, suffix):
    shards = [f"{stem}-0000{number}-of-00002.{suffix}" for number in (1, 2)]
    files = dict.fromkeys(["config.json", "tokenizer_config.json", *shards], "{}")
    files[f"{stem}.{suffix}.index.json"] = json.dumps({"weight_map": dict(zip("ab", shards, strict=True))})
    folder, unreachable, listings = tmp_path / "models--some--model/snapshots" / COMMIT, {shards[1]}, []
    folder.mkdir(parents=True)
    (folder.parents[1] / "refs").mkdir()
    (folder.parents[1] / "refs/main").write_text(COMMIT)
    snapshot_download = huggingface_hub.snapshot_download

    def list_files(name, dry_run=False, **options):
        if not dry_run:
            return snapshot_download(name, **options | {"local_files_only": True})
        listings.append(name)
        return [SimpleNamespace(filename=f) for f in files if any(fnmatch(f, p) for p in options["allow_patterns"])]

    def download(name, file, **_):
        if file in unreachable:
            raise ConnectionError("The connection was lost.")
        (folder / file).write_text(files[file])
        return str(folder / file)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", list_files)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(SetupError, match="connection was lost"):
        hub.fetch("some/model")
    assert (folder / shards[0]).exists()
    unreachable.clear()
    assert (hub.fetch("some/model") / shards[1]).exists()
    listings.clear()
    assert hub.fetch("some/model") == folder and not listings


@pytest.mark.parametrize(
    ("fault", "message"), [("raise_exception('One tool call at a time')", "One tool call"), ("1 + 'a'", "operand")]
)
def test_a_chat_template_that_raises_fails_only_that_request(tiny, tmp_path, fault, message):
    template = shutil.copytree(tiny("qwen3_hybrid"), tmp_path / "model") / "chat_template.jinja"
    template.write_text("{% if messages[0].content == 'Bad' %}{{ " + fault + " }}{% endif %}" + template.read_text())
    requests = [Request((Turn("user", (text,)),), max_tokens=2) for text in ("Hi", "Bad", "Ho")]
    first, failed, last = Engine(str(template.parent)).complete(requests)
    assert isinstance(first, Completion) and isinstance(last, Completion)
    assert type(failed) is SpatioRouteError and "chat template" in str(failed) and message in str(failed)


@pytest.fixture
def gpu(monkeypatch):
    """Pretends that there is a GPU with this many GiB."""

    def install(gibibytes):
        properties = SimpleNamespace(total_memory=gibibytes * 2**30)
        monkeypatch.setattr("spatioroute.models.runtime.hardware.pick_device", lambda name: torch.device("cuda"))
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)

    return install


@pytest.fixture
def models_of_agent(cli, monkeypatch):
    """The names of the planner and the VLM that the `agent` command would load."""

    def run(*options):
        names = []

        def stop(agent, _):
            names.extend([agent.models.settings.planner, agent.models.chat("model").model])
            raise SpatioRouteError("Stopped before any model loads.")

        monkeypatch.setattr("spatioroute.SpatialAgent.invoke", stop)
        assert "Stopped" in cli("agent", "Find a seat.", *options).err
        return names

    return run


@pytest.mark.parametrize(
    ("gibibytes", "planner", "vlm"),
    [(7.6, "1.5B", "500M"), (11.6, "1.5B", "VL-2B"), (14.6, "1.5B", "VL-2B"), (23.6, "4B", "VL-2B")],
)
def test_the_default_planner_and_vlm_fit_together(gpu, models_of_agent, gibibytes, planner, vlm):
    gpu(gibibytes)
    names = models_of_agent()
    assert planner in names[0] and vlm in names[1]


def test_the_vlm_makes_room_only_for_a_planner_on_its_gpu(gpu, models_of_agent):
    gpu(7.6)
    assert "VL-2B" in models_of_agent("--planner", "openai:any")[1]
    gpu(11.6)
    assert "500M" in models_of_agent("--planner", "Qwen/Qwen3-4B-Instruct-2507")[1]


@pytest.mark.parametrize(("gibibytes", "router"), [(7.6, "135M"), (11.6, "1.5B")])
def test_the_default_router_fits_beside_the_vlm(gpu, gibibytes, router):
    gpu(gibibytes)
    assert router in Settings().name_of("router") and "VL-2B" in Settings().name_of("model")
