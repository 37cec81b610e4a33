"""Serves one visit on loopback. No other site, and no other user of the machine, can read from it or post to it.

Every path starts with a secret token. A cookie would not do, since browsers send cookies to every port of a host.
"""

import json
import logging
import secrets
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files
from typing import Any

import uvicorn
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.pages import shared
from spatioroute.threads import in_thread
from spatioroute.viewer.visit import Asking, Choosing, Correcting, Placing, Visit

HOST = "127.0.0.1"
_MOST_BYTES = 2**20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
Endpoint = Callable[[Request], Awaitable[Response]]


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise SpatioRouteError(f"Cannot listen on port {port}: {error.strerror}. --port 0 picks a free one.") from error


def serve(visit: Visit, listener: socket.socket, token: str) -> None:
    config = uvicorn.Config(
        application(visit, listener.getsockname()[1], token), log_level="warning", timeout_graceful_shutdown=1
    )
    uvicorn.Server(config).run([listener])


def application(visit: Visit, port: int, token: str) -> Starlette:
    latest = _Latest()
    logging.getLogger("spatioroute").addHandler(latest)

    def own(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    routes = [
        Route("/", _file(own("page.html"), "text/html")),
        Route("/style.css", _file(shared("style.css") + own("viewer.css"), "text/css")),
        Route("/script.js", _file(shared("dom.js") + shared("room.js") + own("viewer.js"), "text/javascript")),
        Route("/api/progress", _call(lambda: {"doing": latest.line}), methods=["POST"]),
        Route("/api/scene", _call(visit.scene), methods=["POST"]),
        Route("/api/map", _call(visit.map), methods=["POST"]),
        Route("/api/place", _call(visit.place, Placing), methods=["POST"]),
        Route("/api/ask", _call(visit.ask, Asking), methods=["POST"]),
        Route("/api/views", _call(visit.views, Choosing), methods=["POST"]),
        Route("/api/correct", _call(visit.correct, Correcting), methods=["POST"]),
    ]
    guard = Middleware(BaseHTTPMiddleware, dispatch=partial(_guard, port, token))
    return Starlette(routes=[Mount(f"/{token}", routes=routes)], middleware=[guard])


async def _guard(port: int, token: str, request: Request, following: RequestResponseEndpoint) -> Response:
    """Another Host is a site that has pointed its own name at this machine. Another Origin is a site posting to it."""
    host = request.headers.get("host")
    hosts = [f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")]
    if host not in hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return PlainTextResponse("This page answers only itself.", 403)
    given = request.scope["raw_path"].removeprefix(b"/").partition(b"/")[0]
    if not secrets.compare_digest(given, token.encode()):
        return PlainTextResponse("Open the whole address that `spatioroute-agent view` printed.", 403)
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > _MOST_BYTES:
        return PlainTextResponse("A request must state its length, of at most 1 MiB.", 413)
    response = await following(request)
    response.headers.update(_HEADERS)
    return response


def _file(text: str, kind: str) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        return Response(text, media_type=kind)

    return endpoint


def _call(method: Callable[..., dict[str, Any]], takes: type[BaseModel] | None = None) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        try:
            arguments = [takes.model_validate_json(await request.body())] if takes else []
            reply, status = await in_thread(partial(method, *arguments)), 200
        except ClientDisconnect:
            return Response(status_code=400)  # Nobody is left to read it.
        except ValidationError as error:
            reply, status = {"error": f"Bad {explain(error)}."}, 400
        except (SpatioRouteError, OSError) as error:
            reply, status = {"error": str(error)}, 400
        return Response(json.dumps(reply), status, media_type="application/json")

    return endpoint


class _Latest(logging.Handler):
    line = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.INFO:
            self.line = record.getMessage()
