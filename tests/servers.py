"""A scripted OpenAI-compatible server on loopback."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def reply(text="red", tokens=1, **message):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text, **message}}
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
    return 200, {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage}


def refusal(status, message):
    return status, {"error": {"message": message, "code": status}}


def images_in(body):
    return [part for message in body["messages"] for part in message["content"] if "image_url" in part]


@contextlib.contextmanager
def serving(respond):
    """`respond(body, number)` gives the status and JSON for each request."""
    server_state = SimpleNamespace(bodies=[], keys=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server_state.bodies.append(body)
            server_state.keys.append(self.headers["Authorization"])
            status, answer = respond(body, len(server_state.bodies))
            with contextlib.suppress(OSError):  # The client may have timed out.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After", "0.01")
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server_state.url = f"http://127.0.0.1:{server.server_port}/v1"
        yield server_state
        server.shutdown()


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
