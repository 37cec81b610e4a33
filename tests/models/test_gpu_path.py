"""The code that a GPU runs, on the CPU."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from benchmarks.baselines import Stock
from spatioroute import Cache, Scene
from spatioroute.models.engine import attention
from spatioroute.models.engine.engine import Engine
from spatioroute.models.engine.loaded import Prompt
from spatioroute.models.engine.sampling import Job, pick
from spatioroute.models.runtime import hardware, kernels
from spatioroute.models.vision.detection import Network
from spatioroute.scenes.library import DEMO
from tests.models.test_engine import QUESTIONS, SHARED, asking, assert_same, noise

READS = {"item", "tolist", "cpu", "numpy", "nonzero", "__bool__", "__int__", "__float__", "__index__"}


@pytest.fixture(autouse=True)
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(hardware, "is_gpu", lambda device: True)


@pytest.mark.parametrize("family", SHARED)
def test_its_tokens_equal_generates(tiny, family, tmp_path):
    engine, stock = Engine(tiny(family), "cpu", "fp32", Cache(tmp_path)), Stock(tiny(family), "cpu", "fp32")
    for frames in (noise(2, (64, 96), 2) + noise(3, (128, 64), 1), []):
        assert_same(engine, stock, [asking(frames, question) for question in QUESTIONS])


def test_a_prefix_takes_one_causal_call_a_layer_and_its_frames_one_pass(tiny, tmp_path, monkeypatch):
    engine, attend, calls, passes = (
        Engine(tiny("qwen3_vl"), "cpu", "fp32", Cache(tmp_path)),
        attention.scaled_dot_product_attention,
        [],
        [],
    )

    def counted(*args, **options):
        calls.append((args[0].shape[2], options.get("is_causal")))
        return attend(*args, **options)

    for module in (attention, kernels):
        monkeypatch.setattr(module, "scaled_dot_product_attention", counted)
    engine.loaded.model.model.visual.register_forward_hook(lambda *_: passes.append(1))
    prefix = engine._prefixes.get(engine.loaded.prompt(asking(noise(4, (128, 128), 8), "What is it?")))
    assert prefix.length > 128 and [call for call in calls if call[0] > 64] == [(prefix.length, True)] * 3
    assert len(passes) == 1 and len(list(tmp_path.iterdir())) == 8  # The frames are on disk, and the prefix is not.


@pytest.mark.parametrize("temperature", [0, 0.3])
@pytest.mark.parametrize("family", ["qwen3_vl", "qwen2_5_vl"])  # The second has a repetition penalty.
def test_a_decode_step_waits_for_the_device_once(tiny, family, temperature):
    engine, waits, steps = Engine(tiny(family), "cpu", "fp32"), Counter(), []
    engine.loaded.model.lm_head.register_forward_hook(lambda *_: steps.append(1))

    class Counting(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            masked = function.__name__ == "__getitem__" and getattr(args[1], "dtype", None) == torch.bool
            waits[len(steps)] += function.__name__ in READS or masked
            return function(*args, **(kwargs or {}))

    with Counting():
        engine.complete(
            [asking(noise(5, (64, 64), 2), f"Question {n}?", 6 + n, temperature=temperature) for n in range(40)]
        )
    assert len(steps) > 10 and {waits[step] for step in range(1, len(steps) + 1)} == {1}


def test_each_norm_is_one_call(tiny):
    modules = Engine(tiny("qwen3_vl"), "cpu", "fp32").loaded.model.modules()
    assert {type(module) for module in modules if "RMSNorm" in type(module).__name__} == {torch.nn.RMSNorm}


def test_draws_follow_the_distribution_beside_a_greedy_row():
    chances = torch.tensor([0.1, 0.0, 0.6, 0.3])
    jobs = [
        Job(Prompt(asking([], "?", temperature=0.5 * bool(seed), seed=seed), (0,), False), ()) for seed in range(4001)
    ]
    greedy, *drawn = pick((chances.log() * 0.5).repeat(len(jobs), 1, 1), jobs, [[]] * len(jobs), 1)
    assert greedy == [2] and np.allclose(np.bincount(np.ravel(drawn)) / 4000, chances, atol=0.025) and [1] not in drawn


@pytest.mark.weights
def test_the_detector_sees_the_same_in_a_batch():
    network, images = Network("google/owlvit-base-patch32", "cpu", True, True), list(Scene(DEMO).sample(2).values())
    together, (alone,) = network.embed_boxes(images), network.embed_boxes(images[1:])
    assert network.batch > 1 and np.median(np.abs(together[1]["boxes"] - alone["boxes"])) < 0.005
