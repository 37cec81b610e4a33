"""A set of objects with soft scores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Boxes

PLACE = -1  # The index of a place that is no object on the map, such as a corner.


@dataclass(frozen=True, eq=False)
class Selection:
    """Some of a map's objects, and a (samples or 1, objects) score from 0 to 1 for each."""

    indices: list[int]
    boxes: Boxes
    scores: Floats

    @classmethod
    def of_places(cls, boxes: Boxes) -> "Selection":
        return cls([PLACE] * len(boxes), boxes, np.ones((1, len(boxes))))

    def with_scores(self, scores: Floats) -> "Selection":
        return Selection(self.indices, self.boxes, scores)

    def take(self, columns: NDArray[np.intp]) -> "Selection":
        return Selection([self.indices[column] for column in columns], self.boxes[columns], self.scores[:, columns])

    @property
    def relative(self) -> Floats:
        """The scores, where each sample's best is 1."""
        return np.asarray(self.scores / (self.scores.max(axis=1, keepdims=True, initial=0) + 1e-12))

    def differ_from(self, others: "Selection") -> NDArray[np.bool_]:
        """Return (objects, others): False where two are the same object."""
        return np.asarray(np.not_equal.outer(self.indices, others.indices) | np.equal(others.indices, PLACE))
