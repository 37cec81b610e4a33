"""Notices when a live scene's poses jump, as they do when a robot relocalises, by comparing depth with the map's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from spatioroute.geometry import Floats
from spatioroute.live.snapshot import Snapshot
from spatioroute.scenes.cameras import Cameras, viewpoints
from spatioroute.scenes.check.alignment import DepthFrame, compare, find_alignment, surface_of
from spatioroute.scenes.frames import spread

_NEIGHBOURS = 3  # The earlier keyframes with which a new one is compared.
_SPREAD = 12  # Further ones from all over the map, if it does not carry on from the frame before.
_WINDOW = 4  # The new keyframes that are aligned together.
_OVERLAP = 0.15  # The share of a frame that must agree with another, to confirm it.
_SUSPECT, _CONTRADICTED = 0.08, 0.3  # Values of `Agreement.conflict`.
# Metres by which surfaces must shift. Less is drift, which the mapper tolerates, and so is more if it came gradually.
_MIN_JUMP, _MAX_DRIFT = 0.15, 0.35
_LEAP = 3.0  # Metres between two keyframes, from which the second may be in another room that looks the same.
_STOREY = 2.0  # Metres of height.


class Jump(BaseModel):
    number: int  # The first keyframe after it.
    metres: float  # The mean shift of what the camera saw.
    motion: list[list[float]] | None  # 4x4, from the world before it to the world after. None if they were kept apart.


class Jumps(BaseModel):
    """The map is kept in the world of the newest poses, which is the one that the robot now drives in."""

    checked: int = -1  # The number of the last keyframe that needs no more checking.
    found: list[Jump] = []
    left_out: list[int] = []  # The numbers of keyframes that contradict the map, and that no motion aligns with it.

    def correct(self, cameras: Cameras, numbers: Sequence[int]) -> Cameras:
        """Return the cameras of the keyframes with these numbers, all in the newest world."""
        poses = cameras.poses.copy()
        for jump in self.found:
            if jump.motion:
                earlier = np.less(numbers, jump.number)
                poses[earlier] = np.array(jump.motion) @ poses[earlier]
        return replace(cameras, poses=poses)

    def review(self, cameras: Cameras, snapshot: Snapshot) -> list[int]:
        """Check the new keyframes, and record the jumps and the frames to leave out.

        Return the numbers of the newest keyframes if they should not be mapped until more frames tell what they are.
        """
        numbers = [frame.number for frame in snapshot.keyframes]
        until = np.array([snapshot.until[number] for number in numbers])
        order = [index for index in np.argsort(numbers).tolist() if numbers[index] not in self.left_out]
        trusted = [index for index in order if numbers[index] <= self.checked]
        new, current, settled = order[len(trusted) :], self.correct(cameras, numbers), True
        while new:
            window = new[:_WINDOW]
            # The robot was last at the keyframe whose view it saw last, which need not be the newest one.
            earlier = [index for index in trusted if until[index] < snapshot.keyframes[new[0]].time] or trusted
            finding = _examine(current, trusted, max(earlier, key=until.item), window) if trusted else _Finding()
            alone = len(window) == 1 and until[new[0]] == snapshot.keyframes[new[0]].time  # It may be one bad pose.
            if (finding.jump and alone) or (finding.contradicted and len(window) < _WINDOW):
                return [numbers[index] for index in new]
            if finding.contradicted:
                self.left_out += [numbers[index] for index in window]
                del new[:_WINDOW]
                continue
            if finding.jump:
                self.found.append(finding.jump.model_copy(update={"number": numbers[new[0]]}))
                current = self.correct(cameras, numbers)
            # A doubtful frame is mapped, but is checked again while its window fills.
            settled = finding.jump is not None or (settled and not (finding.doubtful and len(window) < _WINDOW))
            self.checked = numbers[new[0]] if settled else self.checked
            trusted.append(new.pop(0))
        return []

    def notes(self, waiting: int) -> list[str]:
        """Return what an answer should say of the jumps, with `waiting` keyframes still undecided."""
        notes = []
        if aligned := [jump for jump in self.found if jump.motion]:
            times = "once" if len(aligned) == 1 else f"{len(aligned)} times"
            notes.append(
                f"The poses jumped {times}, most recently by {aligned[-1].metres:.1f} m. The map was aligned "
                "with the newest poses by its depth, so positions from before have shifted."
            )
        if len(aligned) < len(self.found):
            notes.append(
                "The poses leap to a place that looks like the one before. The two were kept apart, so if tracking was "
                "lost there, things are counted twice."
            )
        if count := len(self.left_out) + waiting:
            notes.append(
                f"The poses may have jumped. Views that contradict the map and could not be aligned with it ({count}) "
                "were left out, so the map may be out of date, and the asker's place may be wrong."
            )
        return notes


class _Finding(NamedTuple):
    jump: Jump | None = None
    doubtful: bool = False  # The first new frame does not fit, and no motion was found.
    contradicted: bool = False  # All the new frames contradict the map, and no motion aligns them with it.


def _examine(cameras: Cameras, trusted: Sequence[int], last: int, new: Sequence[int]) -> _Finding:
    """Return what happened between the `last` frame and the first `new` one. All are indices of the cameras."""
    frame: Callable[[int], DepthFrame] = cache(partial(DepthFrame.read, cameras))
    views = viewpoints(cameras.poses[list(trusted)])

    def nearest(pose: Floats, count: int = _NEIGHBOURS) -> list[DepthFrame]:
        return [frame(trusted[n]) for n in np.linalg.norm(views - viewpoints(pose[None]), axis=1).argsort()[:count]]

    previous, moving = frame(last), [frame(index) for index in new]
    step = compare([previous], moving[:1])
    sudden = step.conflict > _SUSPECT
    continues = step.agree > _OVERLAP and not sudden
    elsewhere = [] if continues else [frame(trusted[n]) for n in spread(len(trusted), _SPREAD)]
    on_map = compare([*nearest(moving[0].pose), *elsewhere], moving[:1])
    offset = moving[0].pose[:3, 3] - previous.pose[:3, 3]
    suspect = sudden or on_map.conflict > _SUSPECT
    leaps = on_map.agree < _OVERLAP and np.linalg.norm(offset) > _LEAP and abs(offset[2]) < _STOREY
    if not (suspect or leaps):
        return _Finding()

    # If only the poses jumped, the camera itself hardly moved.
    guess = previous.pose @ np.linalg.inv(moving[0].pose)
    fixed = list(dict.fromkeys([*nearest(moving[-1].pose, 2 * _NEIGHBOURS), *nearest(previous.pose, 2 * _NEIGHBOURS)]))
    if (motion := find_alignment(fixed, moving, [guess])) is not None:
        points = surface_of(moving, 200)[:, :3]
        metres = float(np.linalg.norm(points @ motion[:3, :3].T + motion[:3, 3] - points, axis=1).mean())
        if metres < (_MIN_JUMP if sudden else _MAX_DRIFT):
            return _Finding()
        return _Finding(Jump(number=0, metres=metres, motion=np.linalg.inv(motion).tolist() if suspect else None))
    # Frames that carry on from the one before, or that stand where it stood, show a change in the room.
    still = np.abs(previous.pose - moving[0].pose).max() < _MIN_JUMP
    clashing = all(compare([*nearest(own.pose), *elsewhere], [own]).conflict > _CONTRADICTED for own in moving)
    return _Finding(doubtful=True, contradicted=clashing and not continues and not still)
