"""The keyframes of a live scene: every frame that showed a new view, or a change. Its map is made from them alone."""

import logging
from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.live.frames import LiveFrame
from spatioroute.scenes.cameras import NEW_VIEW, Intrinsics, viewpoints

log = logging.getLogger(__name__)

MAX_KEYFRAMES = 4000
_MOST_OUTDATED = 300  # Keyframes of views that were seen again after a change. Past this, the older half goes.
_CONFIRMING = 2  # Frames that are kept after one that shows a change, since one view alone proves nothing.
_JITTER = 2.0  # Seconds by which a frame may be late, and still be taken as the next.


@dataclass
class Log:
    shots: list[LiveFrame] = field(default_factory=list)
    until: dict[int, float] = field(default_factory=dict)  # By number: when a frame last showed the same.
    outdated: list[int] = field(default_factory=list)
    _unconfirmed: int = 0

    def add(self, shot: LiveFrame, lens: Intrinsics) -> None:
        place = bisect_right(self.shots, shot.time + _JITTER, key=lambda kept: kept.time)
        if (like := self._latest_like(shot, place)) is not None:
            changed = shot.contradicts(like, lens)
            self._unconfirmed = _CONFIRMING if changed else self._unconfirmed - 1
            if self._unconfirmed < 0:
                self.until[like.number] = max(self.until[like.number], shot.time)
                return
            self.outdated += [like.number] * (like.number not in self.outdated)
        elif len(self.shots) - len(self.outdated) >= MAX_KEYFRAMES:  # A view that it has is still kept up to date.
            log.warning("A live scene maps at most %d views. Start another for what lies beyond.", MAX_KEYFRAMES)
            return
        self.shots.insert(place, shot)
        self.until[shot.number] = shot.time
        if len(self.outdated) > _MOST_OUTDATED:
            self._forget(set(self.outdated[: _MOST_OUTDATED // 2]))

    def _latest_like(self, shot: LiveFrame, before: int) -> LiveFrame | None:
        earlier = self.shots[:before]
        if not earlier:
            return None
        poses = np.array([shot.pose, *(kept.pose for kept in earlier)])
        # Until the scan is checked, which of its axes looks ahead is not known. A turn moves x or z, or both.
        apart = np.maximum(_from_first(viewpoints(poses)), _from_first(viewpoints(poses[..., [2, 1, 0, 3]])))
        return earlier[alike[-1]] if len(alike := np.flatnonzero(apart < NEW_VIEW)) else None

    def _forget(self, numbers: set[int]) -> None:
        self.shots = [shot for shot in self.shots if shot.number not in numbers]
        self.until = {shot.number: self.until[shot.number] for shot in self.shots}
        self.outdated = [number for number in self.outdated if number not in numbers]


def _from_first(vectors: Floats) -> Floats:
    return np.asarray(np.linalg.norm(vectors[1:] - vectors[0], axis=1))
