"""The one thread that does all torch work. Two would each start an OpenMP pool, and halve the speed.

Requests that are waiting for the same model when it comes free are served together. Those of a `together` group
are held until every run in it is waiting, so the same questions always form the same batch. No timer is involved.
"""

import atexit
import contextvars
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from spatioroute.errors import SetupError
from spatioroute.threads import CancelledError, cancelled, cancelling, result_of, start

T = TypeVar("T")
Serve = Callable[[list[Any]], Sequence[Any]]  # Requests to results, or to the exceptions that they met.

_EXIT_SECONDS = 10  # For a cancelled step to end. Python aborts if it exits while torch is working.
_changed = threading.Condition()
_queue: list[list["_Call"]] = []  # Each entry is one group's batch, or one stray call.
_thread: threading.Thread | None = None
_busy = threading.Lock()
_member: contextvars.ContextVar[tuple["_Group", int] | None] = contextvars.ContextVar("member", default=None)


@dataclass(eq=False)
class _Call:
    serve: Serve
    request: Any
    stray: bool
    cancelled: Callable[[], bool] = field(default_factory=cancelled.get)
    future: futures.Future[Any] = field(default_factory=futures.Future)


def run(work: Callable[[], T]) -> T:
    """Does one piece of work on the worker."""
    if threading.current_thread() is _thread:
        return work()
    with cancelling():
        _enqueue([call := _Call(lambda _: [work()], None, stray=True)])
        result: T = result_of(call.future)
        return result


def submit(serve: Serve, request: Any) -> Any:
    """The result of one request, which `serve` is given along with others."""
    with cancelling():
        member = _member.get()
        call = _Call(serve, request, stray=member is None)
        if member is None:
            _enqueue([call])
        else:
            member[0].hold(member[1], call)
        return result_of(call.future)


def together(tasks: Sequence[Callable[[], T]]) -> list[T | BaseException]:
    """Runs the tasks, each on a thread, and batches what they `submit`. A SetupError stops them all."""
    group = _Group(len(tasks))
    with cancelling():
        runs = [start(partial(group.work, index, task)) for index, task in enumerate(tasks)]
        result_of(group.ended)
        return [finished.exception() or finished.result() for finished in runs]


class _Group:
    def __init__(self, size: int) -> None:
        self.ended: futures.Future[None] = futures.Future()
        self._running = size
        self._held: dict[int, _Call] = {}
        self._lock = threading.Lock()

    def work(self, index: int, task: Callable[[], T]) -> T:
        _member.set((self, index))
        fault = None
        try:
            return task()
        except SetupError as error:
            fault = error
            raise
        finally:
            with self._lock:
                self._running -= 1
                if not self.ended.done() and (fault or not self._running):
                    self.ended.set_exception(fault) if fault else self.ended.set_result(None)
                self._release()

    def hold(self, index: int, call: _Call) -> None:
        with self._lock:
            if self._held.setdefault(index, call) is not call:  # A run that makes several calls at once.
                _enqueue([call])
            self._release()

    def _release(self) -> None:
        """Once every unfinished run is waiting, those for the first one's model go, in order."""
        if self._held and len(self._held) == self._running:
            serve = self._held[min(self._held)].serve
            _enqueue([self._held.pop(index) for index in sorted(self._held) if self._held[index].serve == serve])


def _enqueue(calls: list[_Call]) -> None:
    global _thread
    with _changed:
        if _thread is None or not _thread.is_alive():  # A forked process has lost it.
            _thread = threading.Thread(target=_serve_forever, name="spatioroute-models", daemon=True)
            _thread.start()
        _queue.append(calls)
        _changed.notify()


def _serve_forever() -> None:
    while True:
        _serve(_next_batch())


def _next_batch() -> list[_Call]:
    with _changed:
        _changed.wait_for(lambda: _queue)
        first = _queue[0][0]
        alike = [entry for entry in _queue if entry[0].stray and entry[0].serve == first.serve]
        taken = alike if first.stray else _queue[:1]
        _queue[:] = [entry for entry in _queue if entry not in taken]
    return [call for entry in taken for call in entry]


def _serve(batch: list[_Call]) -> None:
    calls = [call for call in batch if not call.cancelled()]
    token = cancelled.set(lambda: all(call.cancelled() for call in calls))
    try:
        with _busy:
            results = calls[0].serve([call.request for call in calls]) if calls else []
    except BaseException as error:  # noqa: BLE001 - it goes back to the calls that it belongs to.
        results = [error] * len(calls)
    cancelled.reset(token)
    outcomes = dict(zip(calls, results, strict=False))
    for call in batch:
        outcome = outcomes.get(call, CancelledError())
        call.future.set_exception(outcome) if isinstance(outcome, BaseException) else call.future.set_result(outcome)


atexit.register(_busy.acquire, timeout=_EXIT_SECONDS)
