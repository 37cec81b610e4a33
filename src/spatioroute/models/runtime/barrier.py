"""Batches model calls across separate graph runs, without timers.

Each run is a plain `invoke` on its own thread, and waits inside the chat model. When every
unfinished run is waiting, their requests go to the engine together, in index order, so the same
questions always form the same batch. The engine runs on the calling thread, where Ctrl-C lands.
"""

import contextvars
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from spatioroute.errors import SetupError

T = TypeVar("T")
Serve = Callable[[list[Any]], Sequence[Any]]  # Requests to results, or to the exceptions that they met.

_member: contextvars.ContextVar[tuple["_Barrier", int] | None] = contextvars.ContextVar("member", default=None)


def together(tasks: Sequence[Callable[[], T]]) -> list[T | Exception]:
    """Runs the tasks, batching what they `submit`. A SetupError stops them all."""
    return _Barrier(tasks).run()


def submit(serve: Serve, request: Any) -> Any:
    """The result of one request: batched inside `together`, and served at once outside it."""
    member = _member.get()
    result = serve([request])[0] if member is None else member[0].wait(member[1], serve, request)
    if isinstance(result, Exception):
        raise result
    return result


def on_caller(work: Callable[[], T]) -> T:
    """Runs slow work where Ctrl-C can stop it. The caller must hold no lock that another run needs."""
    result: T = submit(_run_each, work)
    return result


def _run_each(works: list[Callable[[], Any]]) -> list[Any]:
    return [_attempt(work) for work in works]


def _attempt(task: Callable[[], T]) -> T | Exception:
    try:
        return task()
    except Exception as error:  # noqa: BLE001 - it goes back to the one run that it belongs to.
        return error


class _Barrier:
    def __init__(self, tasks: Sequence[Callable[[], Any]]) -> None:
        self._tasks = tasks
        self._changed = threading.Condition()
        self._waiting: dict[int, tuple[Serve, Any, Future[Any]]] = {}
        self._results: dict[int, Any] = {}
        self._stopped: BaseException | None = None

    def run(self) -> list[Any]:
        try:
            for index in range(len(self._tasks)):
                context = contextvars.copy_context()
                threading.Thread(target=context.run, args=(self._work, index), daemon=True).start()
            while calls := self._next_calls():
                self._serve(calls)
        except BaseException as error:
            self._stop(error)
            raise
        return [self._results[index] for index in range(len(self._tasks))]

    def wait(self, index: int, serve: Serve, request: Any) -> Any:
        future: Future[Any] = Future()
        with self._changed:
            if self._stopped:
                return SetupError("The batch was stopped.")
            self._waiting[index] = serve, request, future
            self._notify()
        return future.result()

    def _work(self, index: int) -> None:
        _member.set((self, index))
        result: Any = SetupError("The run was interrupted.")
        try:
            result = _attempt(self._tasks[index])
        finally:
            with self._changed:
                self._results[index] = result
                if isinstance(result, SetupError):
                    self._stop(result)
                self._notify()

    def _ready(self) -> bool:
        return bool(self._stopped) or len(self._waiting) + len(self._results) == len(self._tasks)

    def _notify(self) -> None:
        if self._ready():
            self._changed.notify()

    def _next_calls(self) -> list[int]:
        """The runs that wait for one server. Other work goes first, so that more runs reach the engine."""
        with self._changed:
            self._changed.wait_for(self._ready)
            if self._stopped:
                raise self._stopped
            order = sorted(self._waiting, key=lambda index: (self._waiting[index][0] is not _run_each, index))
            return [index for index in order if self._waiting[index][0] == self._waiting[order[0]][0]]

    def _serve(self, calls: list[int]) -> None:
        serve = self._waiting[calls[0]][0]
        results = _attempt(lambda: serve([self._waiting[index][1] for index in calls]))
        with self._changed:
            for number, index in enumerate(calls):
                self._waiting.pop(index)[2].set_result(results if isinstance(results, Exception) else results[number])

    def _stop(self, error: BaseException) -> None:
        with self._changed:
            self._stopped = self._stopped or error
            while self._waiting:
                self._waiting.popitem()[1][2].set_result(SetupError("The batch was stopped."))
