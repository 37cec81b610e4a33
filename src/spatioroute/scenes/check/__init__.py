"""The one check of a scan, made when it is first measured.

Tools disagree on camera axes, on which way a pose points, on units and on up, and few files say which they use.
Neighbouring frames see the same surfaces, so the right reading is the one under which they agree.
"""

import logging
from dataclasses import dataclass, replace

from spatioroute.errors import SpatioRouteError
from spatioroute.scenes.cameras import Cameras, Reread
from spatioroute.scenes.check.conventions import as_they_agree
from spatioroute.scenes.check.delay import delayed, find_delay
from spatioroute.scenes.check.distortion import find_distortion, undistort
from spatioroute.scenes.check.gravity import find_up, turned
from spatioroute.scenes.check.jumps import mend_jumps
from spatioroute.scenes.check.pairs import Pairs
from spatioroute.scenes.frames import Source

log = logging.getLogger(__name__)


class ScanError(SpatioRouteError):
    """Its frames do not agree. They can still be looked at."""


@dataclass(frozen=True)
class Check:
    reread: Reread  # To metres with z up. It serves for later frames of the same scan too.
    notes: list[str]  # On each way in which the scan had to be read differently.


@dataclass(frozen=True)
class MendedScan:
    cameras: Cameras  # In metres, with z up.
    frames: Source  # The pictures that these cameras would have taken.
    notes: list[str]  # On all that was read differently or mended, and on what could not be.


def check_scan(name: str, cameras: Cameras, frames: Source) -> Check:
    """Return how to read a scan that is still growing, given its first frames. Nothing is mended."""
    if cameras.checked:
        return Check(lambda given: given, [])
    reread, notes, pairs = _read_conventions(name, cameras, frames)
    if find_distortion(reread(cameras), pairs):
        notes.append("The lens bends straight lines, so lengths may be wrong. Undistort the frames before adding them.")
    up, turn = find_up(reread(cameras))
    return Check(lambda given: replace(turned(reread(given), up), checked=True), _logged(name, [*notes, turn]))


def mend_scan(name: str, cameras: Cameras, frames: Source) -> MendedScan:
    """Return a finished scan in our conventions, without lens distortion, jumps in its poses or late pictures."""
    if cameras.checked:
        return MendedScan(cameras, frames, [])
    reread, notes, pairs = _read_conventions(name, cameras, frames)
    if distortion := find_distortion(cameras := reread(cameras), pairs):
        cameras, frames, pairs = undistort(cameras, frames, distortion)
        kind = "barrel" if distortion > 0 else "pincushion"
        notes.append(f"The scan's lens has a {kind} distortion. It was estimated from the depth, and undone.")
    up, turn = find_up(cameras)
    aligned, jumps = mend_jumps(cameras, up)
    if jumps:  # A part that was tilted misled the first estimate.
        up, turn = find_up(aligned)
    delay, late = find_delay(cameras, frames, pairs)
    mended = replace(turned(delayed(aligned, delay), up), checked=True)
    return MendedScan(mended, frames, _logged(name, [*notes, *jumps, late, turn]))


def _read_conventions(name: str, cameras: Cameras, frames: Source) -> tuple[Reread, list[str], Pairs]:
    try:
        reread, changes, pairs = as_they_agree(cameras, frames)
    except SpatioRouteError as error:
        raise ScanError(f"{name} cannot be measured. {error}") from error
    note = f"The scan's frames agree only with {' and '.join(changes)}, so it was read that way."
    return reread, [note] if changes else [], pairs


def _logged(name: str, notes: list[str | None]) -> list[str]:
    for note in filter(None, notes):
        log.warning("%s: %s", name, note)
    return list(filter(None, notes))
