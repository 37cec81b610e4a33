"""The one check of a scan, made when it is first measured.

Tools disagree on camera axes, on which way a pose points, on units and on up, and few files say which they use.
Neighbouring frames see the same surfaces, so the right reading is the one under which they agree.
"""

import logging
from dataclasses import replace

from spatioroute.errors import SpatioRouteError
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.check.conventions import as_they_agree
from spatioroute.scenes.check.gravity import upright
from spatioroute.scenes.frames import Source

log = logging.getLogger(__name__)


def check_scan(name: str, cameras: Cameras, frames: Source) -> tuple[Cameras, list[str]]:
    """The cameras in metres with z up, and a note on each way in which the scan had to be read differently."""
    if cameras.checked:
        return cameras, []
    try:
        cameras, changes = as_they_agree(cameras, frames)
    except SpatioRouteError as error:
        raise SpatioRouteError(f"{name} cannot be measured. {error}") from error
    cameras, turn = upright(cameras)
    notes = [f"The scan's frames agree only with {' and '.join(changes)}, so it was read that way."] if changes else []
    notes += [turn] if turn else []
    for note in notes:
        log.warning("%s: %s", name, note)
    return replace(cameras, checked=True), notes
