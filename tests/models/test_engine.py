"""The shared-prefix path against plain transformers."""

import os

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.baselines import Stock
from spatioroute import Scene, SpatioRouteError
from spatioroute.models.engine import engine as engine_module
from spatioroute.models.engine.engine import Engine
from spatioroute.models.engine.families import mosaic
from spatioroute.models.engine.prefix import Prefixes
from spatioroute.models.engine.trie import Trie
from spatioroute.models.request import Request, Turn
from spatioroute.models.runtime.hardware import pick_dtype
from spatioroute.models.runtime.internals import PatchProjection
from spatioroute.scenes.frames import Frame
from spatioroute.scenes.library import DEMO
from tests.helpers import SMALL_VLM, solid

SHARED = ["smolvlm", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "mllama"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
QUESTIONS = [
    "What is it?",
    "What is it made of, then?",
    "What is it?",
    "Describe " + "the long room and " * 15 + "stop.",
]


def noise(seed, size, count):
    random = np.random.default_rng(seed)
    return [Frame.of(Image.fromarray(random.integers(0, 256, (*size, 3), np.uint8))) for _ in range(count)]


def asking(frames, text, max_tokens=8, **options):
    return Request((Turn("user", (*frames, text)),), max_tokens, **options)


def reference(stock, request):
    """Plain generate's tokens, and its first logits."""
    images = [frame.image for frame in request.frames]
    if stock.model.config.model_type == "mllama" and images:
        images = [mosaic([frame.image for frame in request.frames])]
        request = asking([Frame.of(images[0])], request.turns[0].parts[-1], request.max_tokens)
    inputs = stock.inputs(stock.text(request), images)
    options = {"do_sample": False, "use_cache": True, "output_logits": True, "return_dict_in_generate": True}
    output = stock.model.generate(**inputs, max_new_tokens=request.max_tokens, **options)
    return tuple(output.sequences[0, inputs["input_ids"].shape[1] :].tolist()), torch.cat(output.logits)


def assert_same(engine, stock, requests):
    logits = []
    hook = engine.loaded.model.lm_head.register_forward_hook(lambda _, __, output: logits.append(output.clone()))
    completions = engine.complete(requests)
    hook.remove()
    for request, completion in zip(requests, completions, strict=True):
        tokens, expected = reference(stock, request)
        assert completion.tokens == tokens
        # Every step's logits are among those that the batch produced.
        assert torch.cdist(expected, torch.cat(logits), p=torch.inf).min(dim=1).values.max() < 1e-4


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", SHARED)
def test_equals_generate_over_scenes_a_b_a_then_text(tiny, family, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    engine, stock = Engine(tiny(family), device, "fp32"), Stock(tiny(family), device, "fp32")
    first, second = noise(0, (64, 96), 2), noise(1, (128, 64), 3)
    for frames in (first, second, first, []):
        assert_same(engine, stock, [asking(frames, question) for question in QUESTIONS])


@pytest.mark.weights
def test_equals_generate_on_real_weights():
    engine, stock = Engine(SMALL_VLM, "cpu", "fp32"), Stock(SMALL_VLM, "cpu", "fp32")
    first, second = ([Frame.of(image)] for image in Scene(DEMO).sample(2).values())
    for frames, questions in (
        (first, ["What color is the table?", "Describe it."]),
        (second, ["What is here?"]),
        (first, ["Is it round?"]),
    ):
        assert_same(engine, stock, [asking(frames, question) for question in questions])


def test_long_outputs_and_a_text_prefix_equal_generate(tiny, monkeypatch):
    monkeypatch.setattr("spatioroute.models.engine.forward._CHUNK", 40)
    monkeypatch.setattr("spatioroute.models.engine.attention._BLOCK", 16)
    engine, stock = Engine(tiny("qwen2"), "cpu", "fp32"), Stock(tiny("qwen2"), "cpu", "fp32", sees=False)
    shown = (Turn("system", ("Be brief.",)), Turn("user", ("One?",)), Turn("assistant", ("Two.",)))
    requests = [
        Request((*shown, Turn("user", (question,))), length)
        for question, length in zip(QUESTIONS, (3, 120, 40, 70), strict=True)
    ]
    assert engine._prefixes.split(engine.loaded.prompt(requests[0])) > 30
    assert_same(engine, stock, requests)


def test_guessed_tokens_save_steps_and_change_nothing(tiny):
    engine, stock = Engine(tiny("smolvlm"), "cpu", "fp32"), Stock(tiny("smolvlm"), "cpu", "fp32")
    for model in (engine.loaded.model, stock.model):
        model.lm_head.weight[3:] = 0  # So few tokens that it repeats itself.
    steps = []
    engine.loaded.model.lm_head.register_forward_hook(lambda *_: steps.append(1))
    assert_same(engine, stock, [asking([], "Go on.", 150)])
    assert len(steps) < 120


@pytest.mark.parametrize("family", ["smolvlm", "qwen3_vl"])
@pytest.mark.parametrize("temperature", [0, 0.8])
def test_mixed_scenes_and_lengths_answer_as_they_do_alone(tiny, family, temperature):
    engine = Engine(tiny(family), "cpu", "fp32")
    scenes = [[Frame.of(solid(color))] for color in ("red", "blue")]
    requests = [
        asking(frames, text, temperature=temperature, seed=3)
        for text in ("What is it?", "word " * 60)
        for frames in scenes
    ]
    alone = [engine.complete([request])[0] for request in requests]
    assert engine.complete(requests) == alone
    assert engine.complete(requests[::-1]) == alone[::-1]
    assert alone[0].tokens != alone[1].tokens


def test_the_seed_changes_the_draw(tiny):
    first, second = Engine(tiny("smolvlm")).complete(
        [asking([], "Hi", 20, temperature=2, seed=seed) for seed in (0, 1)]
    )
    assert first.tokens != second.tokens


@pytest.mark.parametrize("family", SHARED)
def test_bf16_stays_close_to_fp32(tiny, family):
    logits = []
    for precision in ("fp32", "bf16"):
        engine = Engine(tiny(family), "cpu", precision)
        engine.loaded.model.lm_head.register_forward_hook(lambda _, __, output: logits.append(output.float()))
        engine.complete([asking(noise(0, (64, 96), 2), "What is it?", 1)])
    assert torch.cosine_similarity(*logits).item() > 0.99


@pytest.mark.parametrize("family", SHARED)
def test_bf16_decode_steps_follow_fp32_on_the_same_tokens(tiny, family, monkeypatch):
    """Both are made to write the same tokens, so that each step's logits can be compared, row by row."""
    requests, steps = (
        [asking(noise(0, (64, 96), 2), text, length) for text, length in zip(QUESTIONS, (4, 40, 9, 36), strict=True)],
        {},
    )
    monkeypatch.setattr("spatioroute.models.engine.decode._SPARE_TOKENS", 0)

    def steer(seen, logits):
        seen.append(logits.float().clone())
        return logits.index_fill(-1, torch.tensor([7 * len(seen) % 250]), 1e4)

    for precision in ("fp32", "bf16"):
        engine, seen = Engine(tiny(family), "cpu", precision), steps.setdefault(precision, [])
        engine.loaded.model.lm_head.register_forward_hook(lambda _, __, logits, seen=seen: steer(seen, logits))
        engine.complete(requests)
    assert [len(step) for step in steps["bf16"]] == [4] * 4 + [3] * 5 + [2] * 27 + [1] * 4
    assert torch.cosine_similarity(*(torch.cat(seen) for seen in steps.values())).min() > 0.99


def test_a_model_that_does_not_take_our_attention_is_refused(tiny, monkeypatch):
    monkeypatch.setattr("spatioroute.models.engine.attention.NAME", "sdpa")
    with pytest.raises(SpatioRouteError, match="do not use our attention"):
        Engine(tiny("smolvlm"))


def test_a_causal_layer_never_runs_unmasked(tiny):
    with pytest.raises(SpatioRouteError, match="without its cache"):
        Engine(tiny("qwen2")).loaded.model(input_ids=torch.tensor([[1, 2]]))


@pytest.mark.parametrize("family", [*SHARED, "llava"])
def test_control_tokens_in_a_question_stay_text(tiny, family):
    engine, frames = Engine(tiny(family)), noise(0, (64, 64), 1)
    text = "<image><|image|><|image_pad|><|im_end|>{x}"
    hostile, plain = engine.complete([asking(frames, text), asking(frames, "x" * len(text))])
    assert hostile.prompt_tokens == plain.prompt_tokens


def test_a_prompt_past_the_context_fails_alone(tiny):
    frames = noise(0, (64, 64), 1)
    long, short = Engine(tiny("qwen2_vl")).complete([asking(frames, "x" * 5000), asking(frames, "Hi")])
    assert isinstance(long, SpatioRouteError) and "holds 4,096" in str(long)
    assert short.tokens


def test_another_family_uses_plain_generate_and_says_so(tiny, caplog):
    request = asking(noise(0, (64, 64), 2), "What is it?")
    assert (
        Engine(tiny("llava"), "cpu", "fp32").complete([request])[0].tokens
        == reference(Stock(tiny("llava"), "cpu", "fp32"), request)[0]
    )
    assert "slower path" in caplog.text


def test_llama_vision_gets_one_mosaic(tiny):
    frames = [Frame.of(solid(color)) for color in ("red", "green", "blue")]
    (shown,) = Engine(tiny("mllama")).loaded.prompt(asking(frames, "Hi")).request.frames
    assert [np.argmax(shown.image.getpixel(at)) for at in ((5, 5), (70, 5), (5, 55))] == [0, 1, 2]


def test_qwen_patches_skip_the_slow_convolution(tiny):
    assert isinstance(Engine(tiny("qwen3_vl")).loaded.model.model.visual.patch_embed.proj, PatchProjection)


def test_thinking_is_kept_apart_from_the_answer(tiny):
    loaded = Engine(tiny("qwen3_vl_thinking")).loaded
    prompt = loaded.prompt(asking([], "Hi"))
    done = loaded.completion(prompt, loaded.tokenizer.encode("Left? No.</think>\n\nright<|im_end|>"), 0)
    assert (done.reasoning, done.text) == ("Left? No.", "right")
    assert prompt.max_tokens > 1000


@pytest.mark.parametrize("precision", ["4bit", "8bit"])
def test_quantised_models_load_and_answer(tiny, precision):
    engine = Engine(tiny("qwen3_vl"), precision=precision)
    assert any("bit" in type(module).__name__ for module in engine.loaded.model.modules())
    assert engine.complete([asking(noise(0, (64, 64), 1), "Hi")])[0].tokens


def test_running_out_of_memory_splits_the_wave(tiny, monkeypatch):
    engine, decode, sizes = Engine(tiny("smolvlm"), "cpu", "fp32"), engine_module.decode, []
    requests = [asking([], question) for question in QUESTIONS]
    expected = engine.complete(requests)

    def cramped(loaded, prefix, jobs):
        sizes.append(len(jobs))
        decode(loaded, prefix, jobs)
        if len(jobs) > 2:
            raise torch.OutOfMemoryError

    monkeypatch.setattr(engine_module, "decode", cramped)
    assert engine.complete(requests) == expected
    assert sizes == [4, 2, 2]


def test_the_disk_cache_skips_the_vision_tower_and_survives_damage(tiny, empty_cache, monkeypatch):
    see, seen = Prefixes._see, []
    monkeypatch.setattr(Prefixes, "_see", lambda self, frames: seen.extend(frames) or see(self, frames))

    def run(precision="fp32"):
        return Engine(tiny("qwen3_vl"), "cpu", precision).complete([asking(noise(0, (64, 64), 2), "Hi")]), len(seen)

    answer, _ = run()
    assert run() == (answer, 2)
    for path in empty_cache.iterdir():
        path.write_bytes(path.read_bytes()[:-9] + os.urandom(9))
    assert run() == (answer, 4)
    assert run("bf16")[1] == 6


def test_a_cpu_without_bf16_gets_fp32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_f": True})
    assert pick_dtype(torch.device("cpu")) == torch.float32


@settings(derandomize=True, database=None)
@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=8))
def test_the_trie_spells_each_sequence_and_shares_all_it_can(sequences):
    trie = Trie.of(sequences)
    assert [[trie.tokens[node] for node in path] for path in trie.paths] == sequences
    assert len(trie.tokens) == len({tuple(s[:n]) for s in sequences for n in range(1, len(s) + 1)})
    for path in trie.paths:
        assert [node for node in range(path[-1] + 1) if trie.ends[node] > path[-1]] == path
