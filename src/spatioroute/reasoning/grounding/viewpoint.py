"""How boxes lie as seen from the viewer's sampled poses."""

from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Boxes
from spatioroute.geometry.poses import Pose
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.queries import Call, Node, op_of
from spatioroute.reasoning.samples import COUNT, Poses, angles_of, wrap

ANGLES = {
    **{"ahead": 0, "ahead_left": 45, "left": 90, "behind_left": 135},
    **{"behind": 180, "behind_right": -135, "right": -90, "ahead_right": -45},
}


def angle_of(direction: Node) -> float:
    """Return a direction in degrees anticlockwise from straight ahead."""
    assert isinstance(direction, Call)
    if direction.op == "directly":
        return angle_of(direction.args[0])
    if direction.op != "clock":
        return ANGLES[direction.op]
    if not 0 <= (hour := direction.numbers[0]) <= 12:
        raise Unmeasurable("not_understood", "no_such_hour")
    return float(wrap(-30 * hour))


def breadth_of(direction: Node, config: SolverConfig) -> float:
    """Return the degrees to either side that a direction takes in."""
    breadths = {
        "directly": config.narrow,
        "clock": config.clock,
        "ahead": config.lengthways,
        "behind": config.lengthways,
    }
    return (breadths | {"left": config.sideways, "right": config.sideways}).get(op_of(direction), config.diagonal)


class Viewpoint:
    """The viewer is placed only when a query first needs it. Arrays are (samples, boxes)."""

    def __init__(
        self, locate: Callable[[], Poses | None], turned: bool = False, mentioned: Collection[str] = ()
    ) -> None:
        self._locate = locate
        self.turned = turned  # The question has the viewer turn, and they see all that they turn past.
        self.mentioned = mentioned  # The names in the situation.
        self.weights: Floats = np.ones(COUNT)  # How likely each sample is.
        self.used: Poses | None = None  # It is set once an answer depends on where the viewer is.

    @cached_property
    def placed(self) -> Poses | None:
        return self._locate()

    @property
    def imagined(self) -> bool:
        return self.placed is not None and self.placed.imagined

    @property
    def oriented(self) -> bool:
        return self.placed is not None and self.placed.oriented and not self.imagined

    @property
    def poses(self) -> Poses:
        if self.placed is None or self.imagined:
            raise Unmeasurable("no_position", "no_position")
        self.used = self.placed
        return self.used

    @property
    def headings(self) -> Floats:
        self.require_heading()
        return self.poses.headings

    def require_heading(self) -> None:
        if not self.poses.oriented:
            raise Unmeasurable("no_position", "no_heading")

    def mean(self, values: Floats) -> Floats:
        """Return the mean over the samples, which lie along the first axis. One row stands for them all."""
        return np.asarray(values[0] if len(values) == 1 else self.weights @ values / self.weights.sum())

    def presuppose(self, likelihoods: Floats) -> None:
        """Favour the poses from which the question makes sense: whoever says "the desk on my left" has one there."""
        if self.used and not self.used.stated:
            self.weights = self.weights * likelihoods

    def find_pose(self, support: Floats | float = 1) -> Pose | None:
        """Return the likeliest of the poses that give an answer, or None if the answer needs no pose."""
        return self.used.find_likeliest(self.weights * (support + 1e-6))[0] if self.used else None

    def measure_gaps(self, boxes: Boxes) -> Floats:
        return boxes.gaps_from(self.poses.positions)

    def measure_bearings(self, boxes: Boxes) -> Floats:
        """Return the degrees anticlockwise from straight ahead to each box's centre."""
        return wrap(angles_of(self._offsets(boxes)) - self.headings[:, None])

    def measure_girths(self, boxes: Boxes) -> Floats:
        """Return half of the angle that each box fills, in degrees."""
        offsets = self._offsets(boxes)
        return np.asarray(np.degrees(np.arctan2(boxes.widths_across(offsets) / 2, (offsets**2).sum(axis=2) + 1e-6)))

    def score_bearing(self, boxes: Boxes, direction: Node, config: SolverConfig) -> Floats:
        off = np.abs(wrap(self.measure_bearings(boxes) - angle_of(direction)))
        off -= self.measure_girths(boxes) * config.girth
        apart = sigmoid((np.linalg.norm(self._offsets(boxes), axis=2) - 0.25) / 0.05)  # One's own seat lies nowhere.
        return np.asarray(sigmoid((breadth_of(direction, config) - off) / config.bearing_blur) * apart)

    def _offsets(self, boxes: Boxes) -> Floats:
        return np.asarray(boxes.centres[:, :2] - self.poses.positions[:, None])
