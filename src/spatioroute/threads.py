"""Blocking work that its caller can give up on.

Each call carries a test, in its context, of whether it is still wanted. Whatever waits or loops for it asks that.
"""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import TypeVar

from spatioroute.errors import SetupError

T = TypeVar("T")

_POLL_SECONDS = 0.25
cancelled: contextvars.ContextVar[Callable[[], bool]] = contextvars.ContextVar("cancelled", default=lambda: False)


class CancelledError(SetupError):
    def __init__(self) -> None:
        super().__init__("The call was cancelled.")


def check_cancelled() -> None:
    if cancelled.get()():
        raise CancelledError


@contextlib.contextmanager
def cancelling() -> Iterator[None]:
    """Whatever was started inside, and is still running when the block is left, is cancelled. Ctrl-C leaves it too."""
    left, outer = threading.Event(), cancelled.get()
    token = cancelled.set(lambda: left.is_set() or outer())
    try:
        yield
    finally:
        left.set()
        cancelled.reset(token)


def start(work: Callable[[], T]) -> futures.Future[T]:
    """On a thread of its own, since a pool would fill with hung calls, and keep the process from ending."""
    future: futures.Future[T] = futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001 - whoever waits gets it.
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


def result_of(future: futures.Future[T]) -> T:
    while not futures.wait([future], _POLL_SECONDS).done:
        check_cancelled()
    return future.result()


def abandonable(work: Callable[[], T]) -> T:
    """For work that cannot be stopped, such as a request: if the call is cancelled, it is left to end alone."""
    with cancelling():
        return result_of(start(work))


async def in_thread(work: Callable[[], T]) -> T:
    """Cancelling the task cancels the work."""
    with cancelling():
        return await asyncio.wrap_future(start(work))


@contextlib.contextmanager
def holding(lock: "threading.Lock | threading.Semaphore") -> Iterator[None]:
    while not lock.acquire(timeout=_POLL_SECONDS):
        check_cancelled()
    try:
        yield
    finally:
        lock.release()
