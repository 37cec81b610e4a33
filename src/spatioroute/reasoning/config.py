"""What people's spatial words cover."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SolverConfig:
    """The evaluator's parameters. training/relations.py fits them, without the rooms that are set aside.

    Angles are in degrees and lengths in metres. A "blur" is the span over which a condition fades from true to false.
    """

    # How far to either side a direction reaches.
    sideways: float = 60  # "On my left".
    lengthways: float = 70  # "In front of me" and "behind me".
    narrow: float = 40  # "Directly ahead".
    diagonal: float = 45  # "Behind me, to the left".
    clock: float = 30
    view: float = 70  # What can be seen without turning.
    view_turning: float = 120  # What is seen in the course of a turn.
    beside: float = 65  # "To the left of the bed".
    bearing_blur: float = 7
    girth: float = 0.3  # The share of an object's own angular width that counts toward its being in a direction.
    sides_over_ends: float = 10  # By this much, "left" and "right" are preferred to "forward" and "backward".

    near: float = 0.6  # The gap between things that are next to each other.
    near_blur: float = 0.12
    near_asker: float = 1.0
    near_corner: float = 0.8
    far: float = 2.0
    reach: float = 0.75  # An arm's reach from where one stands.
    reach_up: float = 2.25  # The highest that one can reach.
    stride: float = 0.7  # What must be free to step somewhere.
    count_range: float = 9.0  # Beyond this, a thing in a direction is no longer counted.
    oblong: float = 1.3  # The ratio of its sides past which a footprint is not square or round.

    # The blur of a choice among objects: by a gap, by the log of a size, and by the log of brightness.
    gap_blur: float = 0.05
    size_blur: float = 0.025
    brightness_blur: float = 0.1

    # Which of several objects is meant, and what a question reveals of where the asker stands.
    nearness: float = 2.0  # Over this distance from the asker, an object becomes e times less likely to be meant.
    presupposed: float = 0.03  # How likely a pose stays if "the chair on my left" is not there from it.
    counted_presupposed: float = 0.15  # The same, if there are none of what is counted.
    # How likely a mapped object is what was asked for, by `Match`: none, alike, wider, narrower, the same.
    matches: tuple[float, ...] = (0, 0.25, 0.6, 0.9, 1)

    # Which side is a thing's front. These are log odds for each metre of open space before it and behind it, and for
    # being its broad side.
    front_open: float = 3.0
    front_backed: float = 1.5
    front_broad: float = 2.0

    # People describe loosely. In a description, blurs are wider, and no condition rules an object out.
    loose_gap_blur: float = 3
    loose_size_blur: float = 3
    loose_near_blur: float = 6
    loose_floor: float = 0.2
    loose_side_reach: float = 1.5  # Over this gap, "left of the bed" becomes e times less likely.
    loose_same_side: float = 0.3  # How well a thing fits "on the left" if another is further left still.
    loose_centres: float = 0.5  # The weight of the gap to a thing's middle, beside that to its edge.
    loose_matches: tuple[float, ...] = (0, 0.02, 0.2, 0.7, 1)
