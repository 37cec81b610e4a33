"""A live scene at one moment, and what a new frame changes in it."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose2D
from spatioroute.live.clock import JITTER, Clock
from spatioroute.live.frames import LiveFrame, to_scene
from spatioroute.live.rig import Rig
from spatioroute.scenes.cameras import NEW_VIEW, Intrinsics, viewpoints
from spatioroute.scenes.scene import Scene

MAX_VIEWS = 4000
_MAX_OUTDATED = 300  # Keyframes whose view was seen again after a change. Past this, the older half is forgotten.
_CONFIRMING = 2  # Frames that are kept after one that shows a change, since one view alone proves nothing.
_TIME = attrgetter("time")


@dataclass(frozen=True, eq=False)
class Snapshot:
    name: str
    rig: Rig
    capacity: int  # The most `frames`.
    revision: int = 0  # It counts the changes, and numbers the frames.
    clock: Clock = field(default_factory=Clock)
    corrections: tuple[str, ...] = ()

    frames: tuple[LiveFrame, ...] = ()  # For a model to look at, oldest first.
    here: Floats | None = None  # The asker's camera, as a frame's pose is. It is NaN if tracking is lost.
    stood: Pose2D | None = None  # It takes the place of `here` if `set_pose` gave a place on the map.

    keyframes: tuple[LiveFrame, ...] = ()  # For the map: every frame that showed a new view or a change.
    until: Mapping[int, float] = field(default_factory=dict)  # By number: when a keyframe's view was last unchanged.
    outdated: tuple[int, ...] = ()  # The numbers of the keyframes that a later one has replaced.
    confirming: int = 0  # How many more frames are kept because of the last change.
    dropped: int = 0  # How many frames showed a new view after `MAX_VIEWS` was reached.

    @cached_property
    def scene(self) -> Scene | None:
        """The frames that a model may be shown."""
        return to_scene(self.frames, self.rig, self.name) if self.frames else None

    @cached_property
    def mapped_scene(self) -> Scene:
        """The keyframes, which an object's `frames` refer to."""
        return to_scene(self.keyframes, self.rig, self.name)

    def with_frame(self, frame: LiveFrame, stamp: float) -> "Snapshot":
        """Return the snapshot after a frame has arrived with a time stamp in seconds."""
        clock, time, corrected = self.clock.advance(stamp, self.revision)
        frame = replace(frame, number=self.revision, time=time)
        result = self._retime(corrected) if corrected else self
        frames = sorted([*result.frames, frame], key=_TIME)
        if len(frames) > self.capacity:
            del frames[_most_redundant(frames)]
        result = replace(result, clock=clock, frames=tuple(frames))
        if frame is frames[-1]:
            result = replace(result, here=frame.pose, stood=None)
        if self.rig.intrinsics and frame.can_be_mapped:
            result = result._offer_keyframe(frame, self.rig.intrinsics)
        return result

    def _retime(self, corrected: Mapping[float, float]) -> "Snapshot":
        def retimed(frames: Sequence[LiveFrame]) -> tuple[LiveFrame, ...]:
            kept = [frame for frame in frames if frame.time not in corrected]
            for frame in frames:
                if (time := corrected.get(frame.time)) is not None:
                    kept.insert(bisect_right(kept, time, key=_TIME), replace(frame, time=time))
            return tuple(kept)

        until = {number: corrected.get(time, time) for number, time in self.until.items()}
        return replace(self, frames=retimed(self.frames), keyframes=retimed(self.keyframes), until=until)

    def _offer_keyframe(self, frame: LiveFrame, intrinsics: Intrinsics) -> "Snapshot":
        """Return the snapshot with this frame as a keyframe, if it shows a new view or a change."""
        index = bisect_right(self.keyframes, frame.time + JITTER, key=_TIME)
        confirming, outdated = self.confirming, self.outdated
        if (similar := _latest_similar(frame, self.keyframes[:index])) is not None:
            if frame.differs_from(similar, intrinsics):
                confirming = _CONFIRMING
            elif confirming:
                confirming -= 1
            else:
                return replace(self, until={**self.until, similar.number: max(self.until[similar.number], frame.time)})
            outdated = tuple(dict.fromkeys([*outdated, similar.number]))
        elif len(self.keyframes) - len(outdated) >= MAX_VIEWS:  # The views that it has are still kept up to date.
            return replace(self, dropped=self.dropped + 1)

        forgotten = set(outdated[: _MAX_OUTDATED // 2] if len(outdated) > _MAX_OUTDATED else ())
        keyframes = (*self.keyframes[:index], frame, *self.keyframes[index:])
        keyframes = tuple(kept for kept in keyframes if kept.number not in forgotten)
        until = {kept.number: self.until.get(kept.number, kept.time) for kept in keyframes}
        outdated = outdated[len(forgotten) :]
        return replace(self, keyframes=keyframes, until=until, outdated=outdated, confirming=confirming)


def _latest_similar(frame: LiveFrame, earlier: Sequence[LiveFrame]) -> LiveFrame | None:
    """Return the last of the earlier frames that was taken from about the same place, in about the same direction."""
    poses = np.array([frame.pose, *(other.pose for other in earlier)])
    # Until the scan is checked, which axis looks ahead is not known. A turn moves x or z, or both.
    views = np.array([viewpoints(poses), viewpoints(poses[..., [2, 1, 0, 3]])])
    similar = np.flatnonzero(np.linalg.norm(views[:, 1:] - views[:, :1], axis=2).max(axis=0) < NEW_VIEW)
    return earlier[similar[-1]] if len(similar) else None


def _most_redundant(frames: Sequence[LiveFrame]) -> int:
    """Return the index of the frame to drop, which is never the newest.

    With poses, it is a lost frame or the older of the two nearest views. Without, it is the most crowded in time.
    """
    views = viewpoints(np.array([frame.pose for frame in frames]))
    if len(lost := np.flatnonzero(np.isnan(views[:-1, 0]))) < len(views) / 2:
        if len(lost):
            return int(lost[0])
        gaps = np.nan_to_num(np.linalg.norm(views[:, None] - views, axis=2), nan=np.inf)
        return int((gaps + np.tril(np.full_like(gaps, np.inf))).min(axis=1).argmin())
    numbers = np.array([frame.number for frame in frames])
    return int(np.abs(numbers[2:] - numbers[:-2]).argmin()) + 1
