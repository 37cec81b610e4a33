import asyncio
import gc
import os
import signal
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.callbacks import UsageMetadataCallbackHandler

from spatioroute import Answer, Cache, Failure, LiveScene, Policy, Question, Scene, SpatialAgent
from spatioroute.errors import SetupError
from spatioroute.models.chat import LocalChatModel
from spatioroute.models.engine.prefix import Prefixes
from spatioroute.models.runtime import worker
from spatioroute.threads import start
from tests.helpers import COLORS, DATA, FakeModel, needs_data, see_color, solid, text_of


def test_a_batch_reaches_the_engine_once_a_scene_in_order(data):
    model, usage = FakeModel(), UsageMetadataCallbackHandler()
    asked = [Question(scene=color, question=f"Color {n}?") for n in range(5) for color in COLORS]
    answers = SpatialAgent(model=model, data=data).batch(asked, {"callbacks": [usage]})
    assert [answer.answer for answer in answers] == [question.scene for question in asked]
    assert [[f"Color {n}?" in text_of(request) for n, request in enumerate(batch)] for batch in model.batches] == [
        [True] * 5
    ] * 3
    assert usage.usage_metadata["fake"]["output_tokens"] == 15


def test_one_failing_question_does_not_fail_its_batch(data):
    model = FakeModel(say=lambda request: RuntimeError("boom") if "Bad" in text_of(request) else "fine")
    asked = [
        ("red", "Good?"),
        ("red", "Bad?"),
        ("red", " "),
        ("nowhere", "Good?"),
        ("red", "x" * 10_001),
        ("red", "Good?"),
    ]
    results = SpatialAgent(model=model, data=data).batch({"scene": scene, "question": text} for scene, text in asked)
    assert [type(result) for result in results] == [Answer, Failure, Failure, Failure, Failure, Answer]
    assert all(
        word in result.error for word, result in zip(["boom", "empty", "not found", "10000"], results[1:5], strict=True)
    )


def test_a_model_that_cannot_be_had_stops_the_batch(data, tmp_path):
    with pytest.raises(SetupError, match="Cannot load the model"):
        SpatialAgent(model=str(tmp_path), data=data).batch([{"scene": "red", "question": "Color?"}] * 3)


def test_ctrl_c_stops_a_batch_and_frees_its_threads(data):
    def interrupted(request):
        if not request.cancelled():
            os.kill(os.getpid(), signal.SIGINT)
        while not request.cancelled():
            time.sleep(0.01)
        return "stopped"

    SpatialAgent(model=FakeModel(), data=data).invoke({"scene": "red", "question": "Color?"})  # Starts the worker.
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        SpatialAgent(model=FakeModel(say=interrupted), data=data).batch([{"scene": "red", "question": "Color?"}] * 20)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


async def test_threads_and_tasks_get_the_answers_that_they_get_alone(tiny):
    agent = SpatialAgent(model=tiny("qwen3_vl"), precision="fp32")
    asked = [{"scene": Scene([solid((8 * n, 255 - 8 * n, 90))]), "question": f"What is {n}?"} for n in range(32)]
    with ThreadPoolExecutor(32) as pool:
        threaded = pool.map(agent.invoke, asked)
        tasks = [asyncio.create_task(agent.abatch([q]) if n % 2 else agent.ainvoke(q)) for n, q in enumerate(asked)]
        await asyncio.sleep(0.05)
        for task in tasks[::3]:
            task.cancel()
        results = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 300)
    alone = [agent.invoke(question).text for question in asked]
    assert [answer.text for answer in threaded] == alone and len(set(alone)) > 8
    assert all((result[0] if n % 2 else result).text == alone[n] for n, result in enumerate(results) if n % 3)


async def test_concurrent_graph_calls_reach_the_engine_together(data):
    everyone = threading.Event()
    model = FakeModel(say=lambda request: everyone.wait(60) and "red")
    graph = SpatialAgent("route-r", model=model, data=data).graph
    calls = [asyncio.create_task(graph.ainvoke({"scene": "red", "question": f"Color {n}?"})) for n in range(48)]
    async with asyncio.timeout(60):
        while len(worker._queue) + sum(map(len, model.batches)) < 48:
            await asyncio.sleep(0.01)
    everyone.set()
    assert {state["answer"] for state in await asyncio.gather(*calls)} == {"red"} and len(model.batches) <= 2


async def test_cancelling_a_call_stops_its_decoding(tiny):
    chat, steps, cancelled = LocalChatModel(model=tiny("smolvlm"), max_tokens=2000), [], threading.Event()
    chat.engine.loaded.end_tokens = frozenset()
    chat.engine.loaded.model.lm_head.register_forward_hook(lambda *_: steps.append(1) or (cancelled.wait(60) and None))
    call = asyncio.create_task(chat.ainvoke("Go on."))
    while not steps:
        await asyncio.sleep(0.01)
    call.cancel()
    await asyncio.gather(call, return_exceptions=True)
    cancelled.set()
    assert worker.run(lambda: len(steps)) == 1


def test_memory_is_flat_over_a_thousand_questions_on_a_hundred_scenes():
    model, held = FakeModel(), []
    agent = SpatialAgent(model=model, cache=Cache(memory_bytes=2**23))
    tracemalloc.start()
    for number in range(100):
        scene = Scene([solid((number, n, 0)) for n in range(8)])
        agent.batch({"scene": scene, "question": f"Color {number} {n}?"} for n in range(10))
        model.batches.clear()
        if number in (29, 99):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 150_000


def test_a_live_scene_reflects_new_frames_and_encodes_each_once(tiny, empty_cache, monkeypatch):
    see, seen = Prefixes._see, []
    monkeypatch.setattr(Prefixes, "_see", lambda self, frames: seen.extend(f.id for f in frames) or see(self, frames))
    live, real, fake = LiveScene(), SpatialAgent(model=tiny("smolvlm")), SpatialAgent(model=FakeModel(say=see_color))
    assert fake.invoke({"scene": live, "question": "Color?"}).answer == "unknown"
    for count, color in enumerate(COLORS, 1):
        live.add(solid(color))
        assert fake.invoke({"scene": live, "question": "Color?"}).answer == color
        assert len(real.invoke({"scene": live, "question": "Color?"}).frames) == len(seen) == count


@pytest.mark.weights
def test_the_real_model_sees_the_demos_colours(vlm):
    asked = [{"scene": "demo", "question": f"What color {thing}?"} for thing in ("is the sofa", "are the chairs")]
    assert [answer.answer for answer in SpatialAgent("route-r", model=vlm).batch(asked)] == ["red", "blue"]


@pytest.mark.weights
@needs_data
def test_the_real_model_sees_the_kitchens_cabinets(vlm):
    assert (
        SpatialAgent(model=vlm)
        .invoke({"scene": DATA / "kitchen.mp4", "question": "What color are the cabinets?"})
        .answer
        == "red"
    )


@pytest.mark.weights
@pytest.mark.parametrize("policy", ["baseline", "situated", "cot", "route-l", "spatial-prompting", "blind"])
def test_every_policy_runs_on_real_weights(vlm, policy):
    answer = SpatialAgent(policy, model=vlm, frames=8).invoke(
        {"scene": "demo", "question": "What color are the chairs?"}
    )
    assert answer.answer and not answer.notes
    assert "blue" in answer.answer or policy == "blind"


def test_a_hook_may_make_several_calls_at_once_in_a_batch(data):
    model = FakeModel()

    def vote(state):
        time.sleep(0.3 * (state["asked"]["question"] == "Slow?"))
        return {"task": " ".join(reply.text for reply in model.batch(["One?", "Two?", "Three?"]))}

    agent = SpatialAgent(Policy(after={"rule": vote}), model=model, data=data)
    asking = start(lambda: agent.batch({"scene": "red", "question": text} for text in ("Fast?", "Slow?")))
    assert all("nothing nothing nothing" in answer.prompt for answer in asking.result(timeout=20))
