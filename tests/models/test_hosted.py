import contextlib
import json
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import pytest
from langchain_core.language_models import FakeListChatModel

from spatioroute import Failure, Scene, SpatialAgent
from spatioroute.errors import SetupError
from tests.helpers import SMALL_VLM, solid
from tests.servers import free_port, images_in, refusal, reply, serving

ASKED = {"scene": Scene([solid("red"), solid("blue")]), "question": "Color?"}
KEY = "sk-very-secret-123"


def batch(server, count=1, **options):
    return SpatialAgent(model="m", base_url=server.url, **options).batch([ASKED] * count)


def test_a_scenes_first_request_goes_alone_and_the_rest_are_bounded():
    lock, running, seen = threading.Lock(), [0], []

    def respond(body, number):
        with lock:
            running[0] += 1
            seen.append(running[0])
        time.sleep(0.05)
        with lock:
            running[0] -= 1
        return reply()

    with serving(respond) as server:
        assert {answer.answer for answer in batch(server, 12, concurrency=3)} == {"red"}
    assert seen[:2] == [1, 1] and max(seen) <= 3
    assert all(body["messages"][0]["content"][:2] == images_in(server.bodies[0]) for body in server.bodies)


def test_a_429_is_retried_and_then_counted_as_failed():
    with serving(lambda body, number: refusal(429, "slow down") if number < 3 else reply()) as server:
        assert batch(server)[0].answer == "red"
    with serving(lambda body, number: refusal(429, "slow down")) as server:
        assert "429" in batch(server)[0].error and len(server.bodies) == 5


def test_a_timeout_is_a_failure(monkeypatch):
    monkeypatch.setattr("spatioroute.models.hosted._RETRIES", 1)
    with serving(lambda body, number: time.sleep(1) or reply()) as server:
        assert "timed out" in batch(server, timeout=0.1)[0].error


def test_an_empty_reply_is_a_failure_not_an_answer():
    with serving(lambda body, number: reply("")) as server:
        (result,) = batch(server)
    assert isinstance(result, Failure) and "empty reply" in result.error


def test_a_refused_key_stops_at_once_and_is_never_written(cli, data, tmp_path, monkeypatch):
    monkeypatch.setenv("SPATIOROUTE_API_KEY", KEY)
    for status, requests in ((401, 1), (400, 12)):
        with serving(lambda body, number, status=status: refusal(status, f"bad key {KEY}")) as server:
            run = cli(
                "eval",
                "sqa3d",
                "--data",
                data,
                "--out",
                tmp_path / str(status),
                "--model",
                "m",
                "--base-url",
                server.url,
            )
        written = "".join(path.read_text() for path in (tmp_path / str(status)).rglob("*.json*"))
        assert run.code == 1 and KEY not in run.out + run.err + written and server.keys == [f"Bearer {KEY}"] * requests


def test_openais_key_is_not_sent_to_another_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serving(lambda body, number: reply()) as server:
        batch(server)
    assert server.keys == ["Bearer none"]


def test_an_image_cap_stops_at_once_and_names_the_setting():
    with serving(lambda body, number: refusal(400, "At most 1 image(s) may be provided in one request.")) as server:
        with pytest.raises(SetupError, match="--frames"):
            batch(server, 10)
        assert len(server.bodies) == 1


@pytest.mark.parametrize("kept", [1, 99])
def test_a_server_that_keeps_only_the_last_image_is_caught(kept):
    with serving(lambda body, number: reply(tokens=60 + 500 * min(kept, len(images_in(body))))) as server:
        with pytest.raises(SetupError, match=r"only one.*--frames") if kept == 1 else contextlib.nullcontext():
            batch(server, 5)
        assert len(server.bodies) == (3 if kept == 1 else 6)


def test_gemini_is_sent_inline_images(monkeypatch):
    answer = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Red."}]}, "finishReason": "STOP"}]}
    with serving(lambda body, number: (200, answer)) as server:
        monkeypatch.setenv("GOOGLE_API_KEY", KEY)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        assert SpatialAgent(model="gemini:gemini-2.0-flash").invoke(ASKED).answer == "red"
    assert ["inlineData" in part for part in server.bodies[0]["contents"][0]["parts"]] == [True, True, False]


def test_a_server_that_is_not_there_stops_the_batch(monkeypatch):
    monkeypatch.setattr("spatioroute.models.hosted._RETRIES", 0)
    with pytest.raises(SetupError, match=r"127\.0\.0\.1"):
        SpatialAgent(model="m", base_url=f"http://127.0.0.1:{free_port()}/v1").batch([ASKED] * 3)


def test_a_missing_key_is_named(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(SetupError, match="OPENAI_API_KEY"):
        SpatialAgent(model="openai:gpt-4o").invoke(ASKED)


def test_any_chat_model_can_be_passed():
    assert (
        SpatialAgent(model=FakeListChatModel(responses=["It is red."]))
        .invoke(ASKED | {"question": "What color?"})
        .answer
        == "red"
    )


@pytest.mark.weights
def test_a_real_server_answers_through_base_url(cli, tmp_path):
    port = free_port()
    solid("red", (256, 256)).save(tmp_path / "red.png")
    command = [Path(sys.executable).with_name("transformers"), "serve", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command) as server:
        try:
            for _ in range(240):
                with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            url = f"http://127.0.0.1:{port}/v1"
            run = cli(
                "ask",
                "What color is this?",
                "--scene",
                tmp_path / "red.png",
                "--model",
                SMALL_VLM,
                "--base-url",
                url,
                "--timeout",
                400,
                "--json",
            )
        finally:
            server.kill()
    assert "red" in json.loads(run.out)["answer"], run.err
