"""The one check of a scan, made when it is first measured.

Tools disagree on camera axes, on which way a pose points, on units and on up, and few files say which they use.
Neighbouring frames see the same surfaces, so the right reading is the one under which they agree.
"""

import logging
from dataclasses import dataclass, replace

from spatioroute.errors import SpatioRouteError
from spatioroute.scenes.cameras import Cameras, Reread
from spatioroute.scenes.check.conventions import as_they_agree
from spatioroute.scenes.check.gravity import find_up, turned
from spatioroute.scenes.frames import Source

log = logging.getLogger(__name__)


class ScanError(SpatioRouteError):
    """Its frames do not agree. They can still be looked at."""


@dataclass(frozen=True)
class Check:
    reread: Reread  # To metres with z up. It serves for later frames of the same scan too.
    notes: list[str]  # On each way in which the scan had to be read differently.


def check_scan(name: str, cameras: Cameras, frames: Source) -> Check:
    if cameras.checked:
        return Check(lambda given: given, [])
    try:
        reread, changes = as_they_agree(cameras, frames)
    except SpatioRouteError as error:
        raise ScanError(f"{name} cannot be measured. {error}") from error
    up, turn = find_up(reread(cameras))
    notes = [f"The scan's frames agree only with {' and '.join(changes)}, so it was read that way."] if changes else []
    notes += [turn] if turn else []
    for note in notes:
        log.warning("%s: %s", name, note)
    return Check(lambda given: replace(turned(reread(given), up), checked=True), notes)
