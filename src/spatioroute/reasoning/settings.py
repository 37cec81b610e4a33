"""What people's spatial words cover. Each was tuned on SQA3D val, without the scenes that are set aside."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Degrees to either side that a direction takes in.
    sideways: float = 60  # "On my left".
    lengthways: float = 70  # "In front of me", "behind me".
    narrow: float = 40  # "Directly ahead", "that I am facing".
    diagonal: float = 45  # "Behind me, to the left".
    clock: float = 30
    view: float = 70  # What can be seen without turning,
    view_turning: float = 120  # and while turning.
    blur: float = 7  # Degrees over which a direction's edge fades.
    girth: float = 0.3  # The share of an object's own angular width that counts toward its being in a direction.
    sides_over_ends: float = 5  # Degrees by which "left" and "right" are preferred to "forward" and "backward".

    # Metres over which an object becomes e times less likely to be meant than a nearer one of its name.
    nearness: float = 2.0
    count_range: float = 9.0  # Metres beyond which a thing in a direction is no longer counted.
    presupposed: float = 0.03  # How likely a pose stays if "the chair on my left" is not there from it,
    counted_presupposed: float = 0.15  # or if there are none of what is counted in a direction.

    beside: float = 0.6  # Metres between boxes that are next to each other,
    near_asker: float = 1.0  # and from the asker to what is near them.
    reach: float = 0.75  # Metres from where one stands,
    reach_up: float = 2.25  # and above the floor.
    stride: float = 0.7  # Metres that must be free to step somewhere.
    oblong: float = 1.3  # The ratio of its sides past which a footprint is not square or round.

    # How likely a mapped object is what was asked for, by `Match`: none, alike, wider, narrower, the same.
    matches: tuple[float, ...] = (0, 0.25, 0.6, 0.9, 1)


SETTINGS = Settings()
