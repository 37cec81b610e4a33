"""Scripted servers on loopback."""

import contextlib
import json
import socket
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def reply(text="red", tokens=1, finish="stop", **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text, **message}}
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
    return 200, {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage}


def refusal(status, message):
    return status, {"error": {"message": message, "code": status}}


def images_in(body):
    return [part for message in body["messages"] for part in message["content"] if "image_url" in part]


@contextlib.contextmanager
def serving(respond):
    """`respond(body, number)` gives the status and JSON for each request."""
    server_state = SimpleNamespace(bodies=[], keys=[], paths=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server_state.bodies.append(body)
            server_state.keys.append(self.headers["Authorization"])
            server_state.paths.append(self.path)
            status, answer = respond(body, len(server_state.bodies))
            with contextlib.suppress(OSError):  # The client may have timed out.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After", "0.01")
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    with _listening(Handler) as url:
        server_state.url = f"{url}/v1"
        yield server_state


def calling(tool, number, **arguments):
    return reply(
        None,
        tool_calls=[
            {"id": f"call{number}", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        ],
    )


def planner(scene):
    """A scripted planner whose every step depends on the tool result before it."""

    def respond(body, number):
        last = body["messages"][-1]["content"]
        if number == 1:
            return calling("measure_distance", number, scene=scene, first="chair", second="tv")
        if number == 2:
            return calling(
                "locate_object",
                number,
                scene=scene,
                name=last.partition(" to ")[0],
                pose={"x": 0, "y": -2, "heading": 0},
            )
        return reply(f"Go to {last}.")

    return respond


@contextlib.contextmanager
def slow_hub(folder, started):
    """Serves a model's folder as the Hugging Face hub would, but its weights never finish arriving."""
    files, commit, closing = (
        {path.name: path.read_bytes() for path in Path(folder).iterdir()},
        "1" * 40,
        threading.Event(),
    )
    tree = [
        {"type": "file", "path": name, "size": len(data), "oid": sha1(data).hexdigest()} for name, data in files.items()
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            listing = (
                tree
                if "/tree/" in self.path
                else {"id": "some/model", "sha": commit, "siblings": [{"rfilename": n} for n in files]}
            )
            data = files.get(self.path.rpartition("/")[2]) or json.dumps(listing).encode()
            self.send_response(200)
            for name, value in {
                "X-Repo-Commit": commit,
                "ETag": sha1(data).hexdigest(),
                "Content-Length": len(data),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            return data

        def do_GET(self):
            data = self.do_HEAD()
            if self.path.endswith(".safetensors"):
                started.set()
                closing.wait()
            with contextlib.suppress(OSError):
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    with _listening(Handler) as url:
        try:
            yield url
        finally:
            closing.set()


@contextlib.contextmanager
def _listening(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
