"""Finds where a scan's poses jump, as they do when tracking is lost and found again, and aligns the parts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.scenes.cameras import Cameras, viewpoints
from spatioroute.scenes.check.alignment import MIN_OVERLAP, DepthFrame, compare, find_alignment, surface_of
from spatioroute.scenes.frames import spread

_DEPTHS_READ = 64  # A scan with more frames is checked only at its most abrupt steps,
_STEPS_CHECKED = 20  # of which this many are taken.
_SAMPLED, _WINDOW = 32, 3  # Parts are compared by this many frames of the scan, and this many beside each cut.
# Values of `Agreement.conflict`. Drift and moved furniture bring the halves of a real scan up to 0.16.
_SUSPECT, _CONTRADICTED = 0.08, 0.3
_MIN_JUMP = 0.15  # Metres by which surfaces must shift. Less is drift, which the mapper tolerates,
_MAX_DRIFT = 0.35  # and so is this much if the frames on the two sides of the cut do not clash.
_SAME_VIEW = 0.5  # The share of points on which two frames must agree, to show the same place.
STOREY = 2.0  # The least height of a storey, in metres.


def mend_jumps(cameras: Cameras, up: Floats) -> tuple[Cameras, list[str]]:
    """Return the cameras with each part of the scan aligned to the others, and a note on each change.

    A part that contradicts the others and cannot be aligned loses its poses. `up` is the world's (3,) direction.
    """
    tracked = cameras.tracked
    frame = cache(lambda place: DepthFrame.read(cameras, tracked[place]))  # A place counts only tracked frames.
    if not (cuts := _find_cuts(cameras, frame, up)):
        return cameras, []
    parts = [range(start, stop) for start, stop in pairwise([0, *cuts, len(tracked)])]
    sampled = {*spread(len(tracked), _SAMPLED), *(cut + off for cut in cuts for off in range(-_WINDOW, _WINDOW))}
    frames = [[frame(place) for place in part if place in sampled] for part in parts]

    # Work outward from the longest part. Each part starts from the motion of the last one that was kept.
    longest = max(range(len(parts)), key=lambda number: len(parts[number]))
    motions, fixed, notes = {longest: np.eye(4)}, list(frames[longest]), []
    for way, numbers in ((1, range(longest + 1, len(parts))), (-1, range(longest - 1, -1, -1))):
        last = longest
        for number in numbers:
            edge = [own.moved(motions[last]) for own in frames[last][::way][-_WINDOW:]]
            moving = [own.moved(motions[last]) for own in frames[number][::way]]
            motion, repeats = _correction(fixed, edge, moving, up, adjacent=last == number - way)
            if repeats:
                notes.append(
                    f"The camera leaps at frame {tracked[parts[number + (way < 0)][0]]} to a place that looks the "
                    "same. The two were kept apart, so if tracking was lost there, things are counted twice."
                )
            if motion is not None:
                motions[number], last = motion @ motions[last], number
                fixed += [own.moved(motion) for own in moving]

    # The world stays that of the first part of some length.
    anchor = min(number for number in motions if 4 * len(parts[number]) >= len(parts[longest]))
    poses, outcomes = cameras.poses.copy(), list[str]()
    for number, part in enumerate(parts):
        indices = tracked[part.start : part.stop]
        if number not in motions:
            poses[indices] = np.nan
            outcomes += ["could not be aligned with the rest and were left out, so the map may lack things"] * len(part)
        elif _shift(frames[number], motion := np.linalg.inv(motions[anchor]) @ motions[number]) > _MIN_JUMP:
            poses[indices] = motion @ poses[indices]
            outcomes += ["were aligned with the rest again by their depth"] * len(part)
        else:
            outcomes += [""] * len(part)
    for outcome, run in groupby(zip(outcomes, tracked, strict=True), key=lambda pair: pair[0]):
        if outcome:
            indices = [index for _, index in run]
            notes.append(f"The scan's poses jump. Frames {indices[0]} to {indices[-1]} {outcome}.")
    return replace(cameras, poses=poses), notes


def _find_cuts(cameras: Cameras, frame: Callable[[int], DepthFrame], up: Floats) -> list[int]:
    """Return the places of frames whose depth does not confirm the step from the frame before."""
    if len(cameras.tracked) < 2 * _WINDOW:
        return []
    steps = np.diff(viewpoints(cameras.poses[cameras.tracked]), axis=0)
    usual = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(steps, ((2, 2), (0, 0)), "reflect"), 5, 0), 2)
    # A camera's height changes slowly, so a step up or down counts for more.
    abruptness = np.linalg.norm(steps - usual, axis=1) + 3 * np.abs((steps - usual)[:, :3] @ up)
    cuts = []
    for place in np.argsort(-abruptness)[: _STEPS_CHECKED if len(steps) >= _DEPTHS_READ else None]:
        agreement = compare([frame(place)], [frame(place + 1)])
        if agreement.conflict > _SUSPECT or agreement.agree < max(MIN_OVERLAP, agreement.landed / 2):
            cuts.append(int(place) + 1)
    return sorted(cuts)


def _correction(
    fixed: Sequence[DepthFrame], edge: Sequence[DepthFrame], moving: Sequence[DepthFrame], up: Floats, adjacent: bool
) -> tuple[Floats | None, bool]:
    """Return the motion that a part needs, or None to leave it out; and whether it repeats the rest somewhere else.

    Args:
        fixed: Frames of all the parts that were kept.
        edge: Those nearest in time to the part, with the nearest last.
        moving: The part's frames, starting from that side.
        up: The world's up direction.
        adjacent: False if a part between `edge` and `moving` was left out.
    """
    stated = compare(fixed, moving)
    apart = stated.agree < MIN_OVERLAP or stated.agree < stated.landed / 2
    upstairs = abs((edge[-1].pose[:3, 3] - moving[0].pose[:3, 3]) @ up) > STOREY
    sudden = compare(edge[-1:], moving[:1]).conflict > _SUSPECT
    contradicted = sudden or stated.conflict > _SUSPECT
    if not contradicted and (upstairs or not apart):
        return np.eye(4), False
    # If only the poses jumped, the camera itself hardly moved.
    guess = edge[-1].pose @ np.linalg.inv(moving[0].pose)
    local = find_alignment(edge, moving[:_WINDOW], [guess])
    motion = find_alignment(fixed, moving, [guess if local is None else local])
    if motion is None and local is not None:  # Drift, or a small overlap, can keep the whole parts from agreeing.
        after = compare(fixed, [own.moved(local) for own in moving])
        motion = local if after.conflict < max(0.6 * stated.conflict, _SUSPECT) else None
    if motion is None:
        return None if stated.conflict > _CONTRADICTED or (apart and not adjacent) else np.eye(4), False
    shift = _shift(moving, motion)
    if adjacent and not contradicted:  # Two corners, or two rooms, can be alike, so the poses stand.
        same_view = compare(edge, [own.moved(motion) for own in moving[:_WINDOW]]).agree > _SAME_VIEW
        return np.eye(4), same_view and shift > _MAX_DRIFT and len(moving) > _WINDOW
    return motion if shift > (_MIN_JUMP if sudden or not adjacent else _MAX_DRIFT) else np.eye(4), False


def _shift(frames: Sequence[DepthFrame], motion: Floats) -> float:
    """Return the mean distance in metres by which a motion moves the frames' cameras and what they see."""
    points = np.vstack([surface_of(frames, 200)[:, :3], [own.pose[:3, 3] for own in frames]])
    return float(np.linalg.norm(points @ motion[:3, :3].T + motion[:3, 3] - points, axis=1).mean())
