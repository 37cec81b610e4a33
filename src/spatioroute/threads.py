"""Blocking work that its caller can give up on.

A call that is cancelled sets a flag in its context. Whatever waits or loops on its behalf checks that flag.
"""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any, TypeVar

from spatioroute.errors import SetupError

T = TypeVar("T")

_POLL_SECONDS = 0.1
_flags: contextvars.ContextVar[tuple[futures.Future[None], ...]] = contextvars.ContextVar("cancel_flags", default=())


class CancelledError(SetupError):
    def __init__(self) -> None:
        super().__init__("The call was cancelled.")


def check_cancelled() -> None:
    if any(flag.done() for flag in _flags.get()):
        raise CancelledError


@contextlib.contextmanager
def cancelling() -> Iterator[None]:
    """Whatever was started inside, and is still running when the block is left, is cancelled."""
    flag: futures.Future[None] = futures.Future()
    token = _flags.set((*_flags.get(), flag))
    try:
        yield
    finally:
        flag.set_result(None)
        _flags.reset(token)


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
    either: list[futures.Future[Any]] = [future, *_flags.get()]
    futures.wait(either, return_when=futures.FIRST_COMPLETED)
    if not future.done():
        raise CancelledError
    return future.result()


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
