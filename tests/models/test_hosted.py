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
from tests.servers import calling, free_port, images_in, refusal, reply, serving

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
    monkeypatch.setattr("spatioroute.models.clients._RETRIES", 1)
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


@pytest.mark.parametrize("kept", [1, 5, 99])
def test_a_server_that_drops_the_oldest_frames_is_caught(kept):
    asked = ASKED | {"scene": Scene([solid((n, 0, 0)) for n in range(8)])}
    with serving(lambda body, number: reply(tokens=60 + 500 * min(kept, len(images_in(body))))) as server:
        with (
            pytest.raises(SetupError, match=r"--frames.*OLLAMA_CONTEXT_LENGTH")
            if kept < 8
            else contextlib.nullcontext()
        ):
            SpatialAgent(model="m", base_url=server.url).batch([asked] * 5)
        assert len(server.bodies) == (4 if kept < 8 else 8)


def test_a_served_reply_that_was_cut_off_has_a_note():
    with serving(lambda body, number: reply("It is to the", finish="length")) as server:
        assert all("cut off" in answer.notes[0] for answer in batch(server, 3))
    assert len(server.bodies) == 4  # Only the first was tried again, in case it was thoughts.


@pytest.mark.parametrize("unfinished", ["<think>Is it blue", "Is it blue", None])
def test_a_served_models_thoughts_get_room_to_finish(unfinished):
    def respond(body, number):
        return reply(unfinished, finish="length") if body["max_tokens"] < 1000 else reply("Is it blue? No.</think>red")

    with serving(respond) as server:
        answers = batch(server, 3)
    assert [(answer.text, answer.notes) for answer in answers] == [("red", [])] * 3 and len(server.bodies) == 4


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (reply("<think>Is it blue", finish="length"), "still thinking"),
        (reply("Some of it", finish="content_filter"), "refused"),
        (reply(None, refusal="No."), "refused"),
    ],
)
def test_endless_thoughts_and_refusals_are_failures(response, message):
    with serving(lambda body, number: response) as server:
        assert message in batch(server)[0].error


def test_no_quota_stops_at_once():
    with serving(lambda body, number: (429, {"error": {"code": "insufficient_quota"}})) as server:
        with pytest.raises(SetupError, match="no quota"):
            batch(server, 5)
        assert len(server.bodies) == 1


@pytest.mark.parametrize("name", ["o3", "gpt-5.5-pro"])
def test_a_provider_is_sent_only_what_the_user_set(name, monkeypatch):
    said = {
        "type": "message",
        "id": "1",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "red", "annotations": []}],
    }
    responses = 200, {"id": "1", "object": "response", "model": name, "status": "completed", "output": [said]}
    with serving(lambda body, number: responses if "input" in body else reply()) as server:
        monkeypatch.setenv("OPENAI_API_BASE", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        assert SpatialAgent(model=f"openai:{name}").invoke(ASKED).answer == "red"
        assert SpatialAgent(model=f"openai:{name}", seed=3).invoke(ASKED).answer == "red"
    assert not {"seed", "temperature"} & server.bodies[0].keys() and "temperature" not in server.bodies[1]


def test_credentials_in_a_url_are_never_stored(cli, data, tmp_path):
    def echo(body, number):
        return refusal(400, f"who is alice:pw%40123 or pw@123 with key=tok-456 and {server.keys[-1]}?")

    with serving(echo) as server:
        url = server.url.replace("//", "//alice:pw%40123@") + "?key=tok-456"
        run = cli("eval", "sqa3d", "--data", data, "--out", tmp_path / "run", "--model", "m", "--base-url", url)
    written = run.out + run.err + "".join(path.read_text() for path in (tmp_path / "run").rglob("*.json*"))
    assert "who is" in written and server.paths[0] == "/v1/chat/completions?key=tok-456"
    assert not [secret for secret in ("alice", "pw@", "pw%", "tok-456", server.keys[0].split()[1]) if secret in written]


def test_a_key_goes_to_one_server(cli, monkeypatch):
    monkeypatch.setenv("SPATIOROUTE_API_KEY", KEY)
    asking = calling("ask_scene", 1, scene="demo", questions=["Color?"])
    with serving(lambda *_: reply()) as eyes, serving(lambda _, n: asking if n == 1 else reply()) as planner:
        run = cli(
            "agent", "Look.", "--planner", "p", "--planner-url", planner.url, "--model", "m", "--base-url", eyes.url
        )
    assert run.out == "red\n" and (set(eyes.keys), set(planner.keys)) == ({f"Bearer {KEY}"}, {"Bearer none"})


def test_gemini_is_sent_inline_images(monkeypatch):
    answer = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Red."}]}, "finishReason": "STOP"}]}
    with serving(lambda body, number: (200, answer)) as server:
        monkeypatch.setenv("GOOGLE_API_KEY", KEY)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        assert SpatialAgent(model="gemini:gemini-3.8-flash").invoke(ASKED).answer == "red"
    assert ["inlineData" in part for part in server.bodies[0]["contents"][0]["parts"]] == [True, True, False]


def test_a_server_that_is_not_there_stops_the_batch(monkeypatch):
    monkeypatch.setattr("spatioroute.models.clients._RETRIES", 0)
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
