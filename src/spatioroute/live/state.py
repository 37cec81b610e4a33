"""What a live scene's tracker saves. Its tracks are not saved, but made again from the keyframes."""

from pydantic import BaseModel

from spatioroute.live.identities import Identities
from spatioroute.live.jumps import Jumps


class TrackerState(BaseModel):
    identities: Identities = Identities()
    jumps: Jumps = Jumps()
    mapped: int = -1  # The number of the last keyframe whose news is recorded here.
