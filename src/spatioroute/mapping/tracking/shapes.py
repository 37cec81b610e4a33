"""Named tracks as whole things: parts join their wholes, and what stands on the floor reaches down to it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.geometry.bounds import overlap, padded
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping.names import PARTS, Match, kinds, match
from spatioroute.mapping.priors import Priors, priors_of
from spatioroute.mapping.tracking.config import MapperConfig
from spatioroute.mapping.tracking.naming import Naming
from spatioroute.mapping.tracking.tracks import Track

FOOT = 0.2  # Metres. What ends this near the floor stands on it: its foot went with the floor's surface.
_SMALL = 0.7  # Metres: the usual length under which a thing may well lie on or in another.
_PART = 0.5  # Metres. A smaller pillow lies loose on its sofa.
_CUT_OFF = 0.1  # Metres that a box must have lost, for its top to be restored.
_RESTING_POINTS = 5  # Of another object, just below a thing, for it to rest on that.


@dataclass(frozen=True, eq=False)
class Shape:
    track: Track
    naming: Naming
    points: Floats
    box: FittedBox

    @property
    def name(self) -> str:
        return self.naming.name

    @property
    def priors(self) -> Priors:
        return priors_of(self.name)


@dataclass(frozen=True)
class Assembler:
    """`ground` is the floor's height, if it was seen. `strays` is the share of points that a box may leave out."""

    config: MapperConfig
    ground: float | None
    strays: float

    def fit(self, points: Floats, usual_yaw: float | None = None) -> FittedBox:
        return FittedBox.around(points, self.strays, snug=True, usual_yaw=usual_yaw)

    def assemble(self, shapes: Sequence[Shape]) -> list[Shape]:
        """Return one shape for each thing, from shapes that come strongest first."""
        kept: list[Shape] = []
        for shape in shapes:
            self._keep(shape, kept)
        standing = [self._ground(shape, kept) for shape in kept]
        kept = [shape for shape in kept if not self._is_built_in(shape, standing)]
        return [self._ground(_restore_top(shape), kept) for shape in self._square(kept)]

    def _keep(self, shape: Shape, kept: list[Shape]) -> None:
        """A chair's back is no second chair, and a refrigerator's door is no door. A cup on a table is still a cup."""
        config, track = self.config, shape.track
        bounds = np.reshape([other.box.bounds for other in kept], (-1, 6))
        if self.ground is not None:
            bounds[:, 2] = self.ground  # Its legs may not have been seen.
        for index in np.flatnonzero(overlap(padded(shape.box.bounds, 0.05), bounds) > 0):
            other, level = self._ground(kept[index], kept), match(shape.name, kept[index].name)
            within = other.box.holds(track.points, 0.06).mean()
            around = shape.box.holds(other.track.points, 0.06).mean()
            iou = overlap(padded(shape.box.bounds, 0.02), padded(kept[index].box.bounds, 0.02))
            nested = max(within, around) > config.part_share and not self._is_set_into(shape, other)
            if level >= Match.ALIKE and (nested or iou > config.merge_iou or self._completes(shape, other)):
                joined = self._join(other, shape)
                if (track.support > 0.4 * other.track.support or not nested) and (
                    self._rate_size(joined) > config.merge_likeness * min(self._rate_size(other), 1)
                ):
                    kept[index] = joined
                return
            weak = track.support < config.part_support_ratio * other.track.support
            small = shape.priors.usual(50)[0, 0] < _SMALL
            if iou > config.same_object_iou or (within > config.part_share and weak and not small):
                return
        kept.append(shape)

    def _is_set_into(self, first: Shape, second: Shape) -> bool:
        """Return whether one is a fitting in the other's top, as a sink is in a vanity."""
        low, high = sorted((first, second), key=lambda shape: shape.priors.usual(50)[0, 3])
        apart = high.priors.usual(50)[0, 3] - low.priors.usual(50)[0, 3]
        return match(first.name, second.name) == Match.ALIKE and apart > FOOT

    def _completes(self, part: Shape, whole: Shape) -> bool:
        """Return whether two touching things of one name are of a more usual size together, as a bowl and its tank."""
        if part.name != whole.name or part.track.support > 0.5 * whole.track.support:
            return False
        if not overlap(padded(part.box.bounds, 0.05), whole.box.bounds):
            return False
        return self._rate_size(self._join(whole, part)) > self._rate_size(whole)

    def _join(self, whole: Shape, part: Shape) -> Shape:
        points = np.concatenate([whole.points, part.points])
        return replace(whole, points=points, box=self.fit(points))

    def _rate_size(self, shape: Shape) -> float:
        """Return how usual a shape's size is for its name, where 1 is typical."""
        rise = 0 if self.ground is None else shape.box.low[2] - self.ground
        return float(shape.priors.likeness(shape.box.sides, rise)[0])

    def _is_built_in(self, shape: Shape, others: Sequence[Shape]) -> bool:
        """A cabinet's door or a sofa's back cushion, which may well be detected more surely than the whole."""
        wholes = PARTS.get(shape.name, []) if shape.box.sides.max() > _PART else []
        return any(
            match(name, other.name) >= Match.NARROWER
            and other.box.holds(shape.track.points, 0.08).mean() > self.config.part_share
            for name in wholes
            for other in others
        )

    def _square(self, shapes: Sequence[Shape]) -> list[Shape]:
        """Return the shapes, turned to the room's main direction where their own points leave the yaw in doubt."""
        lengths = defaultdict[float, float](float)
        for shape in shapes:
            lengths[shape.box.yaw] += shape.box.sides[:2].max()
        yaw = max(lengths, key=lengths.__getitem__, default=None)
        return [replace(shape, box=self.fit(shape.points, yaw)) for shape in shapes]

    def _ground(self, shape: Shape, others: Sequence[Shape]) -> Shape:
        """Return a shape that reaches down to the floor if it stands there. What rests on another keeps its bottom."""
        if self.ground is None:
            return shape
        rise, has_legs = shape.box.low[2] - self.ground, "furniture" in kinds(shape.name)
        if rise >= FOOT:
            if not shape.priors.reaches_floor(shape.box.sides, rise, has_legs)[0]:
                return shape
            if not has_legs and any(_rests_on(shape, other) for other in others if other.track is not shape.track):
                return shape
        return replace(shape, box=shape.box.down_to(self.ground))


def _restore_top(shape: Shape) -> Shape:
    """Return a shape as high as its views agree that it is. A plain top shows only its rim, which passes for strays."""
    top = float(np.percentile(shape.track.points[:, 2], 90))
    return replace(shape, box=shape.box.up_to(top)) if top > shape.box.high[2] + _CUT_OFF else shape


def _rests_on(shape: Shape, other: Shape) -> bool:
    """Return whether a larger thing has a surface under a shape's bottom, or goes on down from around it."""
    if other.box.sides[:2].prod() < shape.box.sides[:2].prod() or other.box.low[2] > shape.box.low[2] - 0.03:
        return False
    below = other.points[np.abs(other.points[:, 2] - shape.box.low[2] + 0.08) < 0.12]
    lifted = np.column_stack([below[:, :2], np.full(len(below), shape.box.high[2])])
    middle = np.append(shape.points[:, :2].mean(axis=0), other.box.high[2])
    return bool(other.box.holds(middle[None], 0.02)[0] and shape.box.holds(lifted, 0.15).sum() >= _RESTING_POINTS)
