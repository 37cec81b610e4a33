"""Work on a list of items, each of which is cached alone."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batched(Generic[Item, Result]):
    """Asked for one item's result, it works out those of the next few too. They are likely to be missing as well."""

    def __init__(
        self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item], size: Callable[[], int]
    ) -> None:
        self._work, self._items, self._size = work, items, size
        self._ready: dict[int, Result] = {}

    def __call__(self, number: int) -> Result:
        if number not in self._ready:
            self._ready = dict(enumerate(self._work(self._items[number : number + self._size()]), number))
        return self._ready[number]
