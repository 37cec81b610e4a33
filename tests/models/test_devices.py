"""What goes wrong with real weights and real devices."""

import os
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
import torch
import transformers

from spatioroute import Scene, SpatialAgent
from spatioroute.errors import SetupError
from spatioroute.models.chat import LocalChatModel
from spatioroute.models.engine.engine import Engine
from spatioroute.models.request import Request, Turn
from spatioroute.models.runtime.hardware import pick_device
from spatioroute.models.settings import Settings
from tests.helpers import solid
from tests.servers import slow_hub

ASKED = {"scene": Scene([solid("red")]), "question": "Color?"}


@pytest.mark.parametrize("family", ["qwen3_vl", "smolvlm"])
def test_only_the_language_layers_are_quantised(tiny, family):
    model = Engine(tiny(family), precision="4bit").loaded.model
    quantised = {part for part in model.modules() if "4bit" in type(part).__name__}
    assert quantised and quantised <= set(model.get_decoder().modules())


@pytest.mark.parametrize("family", ["smolvlm", "llava"])
def test_an_overflow_is_an_error_and_is_not_cached(tiny, family, empty_cache):
    chat = LocalChatModel(model=tiny(family), precision="fp16")
    hook = chat.engine.loaded.model.get_decoder().layers[0].mlp.register_forward_hook(lambda *call: call[2] + torch.inf)
    with pytest.raises(SetupError, match="--precision"):
        SpatialAgent(model=chat).invoke(ASKED)
    hook.remove()
    assert "!!" not in SpatialAgent(model=chat).invoke(ASKED).text


def test_llama_vision_samples(tiny):
    assert SpatialAgent(model=tiny("mllama"), temperature=0.3).invoke(ASKED).text


def test_a_hybrid_model_is_told_not_to_think(tiny):
    loaded = Engine(tiny("qwen3_hybrid")).loaded
    prompt = loaded.prompt(Request((Turn("user", ("Hi",)),)))
    assert loaded.tokenizer.decode(prompt.tokens).endswith("</think>\n\n") and not prompt.thinks


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that torch cannot use")
def test_a_gpu_that_torch_cannot_use_gives_way_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert pick_device().type == "cpu" and "cannot be used" in caplog.text


@pytest.mark.parametrize(("gigabytes", "maker"), [(4, "HuggingFaceTB"), (24, "Qwen")])
def test_the_default_model_fits_the_gpu(monkeypatch, gigabytes, maker):
    monkeypatch.setattr("spatioroute.models.runtime.hardware.pick_device", lambda name: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gigabytes * 2**30))
    assert Settings().name_of("model").startswith(maker)


def test_a_model_that_does_not_fit_stops_the_run_with_one_message(tiny, monkeypatch):
    def too_large(*_, **__):
        raise RuntimeError("MPS backend out of memory")

    folder = tiny("smolvlm")
    monkeypatch.setattr(transformers.PreTrainedModel, "from_pretrained", too_large)
    with pytest.raises(SetupError, match="does not fit"):
        SpatialAgent(model=folder).batch([ASKED])


def test_ctrl_c_stops_a_download(tiny, tmp_path):
    started = threading.Event()
    with slow_hub(tiny("smolvlm"), started) as url:
        command = [sys.executable, "-m", "spatioroute", "ask", "Color?", "--scene", "demo", "--model", "some/model"]
        with subprocess.Popen(command, env=os.environ | {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path)}) as process:
            try:
                assert started.wait(120)
                time.sleep(0.3)
                process.send_signal(signal.SIGINT)
                assert process.wait(30) == 130  # The download would never end.
            finally:
                process.kill()
