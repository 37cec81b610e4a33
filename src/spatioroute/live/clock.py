"""Gives each frame of a live scene a distinct time, from stamps that may be equal, late or wrong."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from spatioroute.errors import SpatioRouteError

JITTER = 2.0  # Seconds by which a frame may be late and still be taken as the next.
_STEP = 1e-6  # Seconds between frames that have the same stamp.
_OTHER_CLOCK = 1e8  # Seconds. A frame that is later than this was stamped by another clock.
_LARGEST = 1e11  # Today's date is larger than this in milliseconds.


class Tick(NamedTuple):
    time: float  # The time that the frame was given.
    stamp: float  # The time that it came with.
    number: int  # Frames are numbered as they arrive.


@dataclass(frozen=True)
class Clock:
    latest: tuple[Tick, ...] = ()  # The two latest frames, in order of time.
    tied: bool = False  # Whether the newest frame has the stamp of the one before it.

    def lateness(self, stamp: float) -> float:
        """Return the seconds by which a stamp lies in the past. The very latest stamp may be wrong, and is ignored."""
        return self.latest[0].time - stamp if self.latest else 0

    def advance(self, stamp: float, number: int) -> tuple["Clock", float, dict[float, float]]:
        """Return the next clock, the new frame's time, and the right time for each earlier one that proved wrong."""
        if abs(stamp) > _LARGEST:
            raise SpatioRouteError(f"A frame's time is in seconds, and {stamp:g} seems to be in a smaller unit.")
        if self.lateness(stamp) > _OTHER_CLOCK:
            raise SpatioRouteError(f"The time {stamp:g} is years before the scene's newest frame. Keep to one clock.")
        ties = [tick.time for tick in self.latest if tick.stamp == stamp]
        time = max(ties[-1] + _STEP, math.nextafter(ties[-1], math.inf)) if ties else stamp
        ticks, corrected = list(self.latest), {}
        if len(ticks) == 2 and ticks[0].time < time < ticks[1].time:
            # The latest stamp is wrong if two frames in a row fall behind it, or if one carries on from before a leap.
            before, ahead = ticks
            overtaken = before.number > ahead.number
            if overtaken or time - before.time <= JITTER < ahead.time - time:
                corrected[ahead.time] = before.time - _STEP if overtaken else (before.time + time) / 2
                ticks.pop()
        latest = tuple(sorted([*ticks, Tick(time, stamp, number)])[-2:])
        return Clock(latest, bool(ties)), time, corrected
