"""Progress of long work, as log lines with the time that is left."""

import logging
import time

log = logging.getLogger(__name__)

_WARM_UP = 3  # Items before the pace is known. The first ones wait for a model or a file.


class Progress:
    def __init__(self, doing: str, total: int) -> None:
        self._doing, self._total = doing, total
        self._done, self._first, self._since = 0, 0, 0.0

    def advance(self, count: int = 1) -> None:
        if not self._done:
            self._since, self._first = time.monotonic(), count
        self._done += count
        left = ""
        if (timed := self._done - self._first) >= _WARM_UP:
            left = f", about {(time.monotonic() - self._since) / timed * max(self._total - self._done, 0):.0f} s left"
        log.info("%s: %d of %d%s", self._doing, self._done, self._total, left)
