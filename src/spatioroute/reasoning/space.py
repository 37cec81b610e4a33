"""The space that a map's objects stand in: its axes, its walls, its corners, and which way things face."""

from functools import cached_property, lru_cache
from itertools import combinations

import numpy as np
import shapely

from spatioroute.fitted import softmax
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Box, Boxes, triple, yaw_axes
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.config import SolverConfig

# The front of these is a short side, and their width is across it.
DEEPER_THAN_WIDE = ("bed", "toilet")
_THIN_WALL = 0.6  # Metres. A thicker box holds a wall that runs at an angle or round a corner.
_TOUCHING = 0.4  # Metres between two walls that meet.
_IN_WALL = 0.15  # Metres from a wall within which a thing's centre lies in it, as a door's does.
_OPEN, _BACKED = 2.0, 1.0  # Metres of open space before a thing, and behind it, past which more tells nothing.


class Space:
    def __init__(self, object_map: ObjectMap) -> None:
        self._map = object_map
        self.yaw = _find_yaw(object_map.boxes)
        self.axes = yaw_axes(self.yaw)
        self.extent = self.enclose(object_map.boxes)

    def enclose(self, boxes: Boxes) -> Box:
        """Return the smallest box along the room's axes that holds these."""
        lows, highs = boxes.bounds(self.yaw)
        low, high = lows.min(axis=0), highs.max(axis=0)
        centre = (low + high) / 2
        return Box(triple([*centre[:2] @ self.axes, centre[2]]), triple(high - low), self.yaw)

    @cached_property
    def walls(self) -> Boxes:
        """The map's straight walls, and the four sides of its extent."""
        width, depth, height = self.extent.size
        outline, middle = self.extent.outline, self.extent.centre[2]
        sides = [
            Box(triple([*(outline[side] + outline[side - 1]) / 2, middle]), size, self.yaw)
            for side, size in enumerate([(0, depth, height), (width, 0, height)] * 2)
        ]
        return Boxes.of([*(self._map.objects[index].box for index in self._straight_walls), *sides])

    @cached_property
    def corners(self) -> Boxes:
        """Upright lines where two walls meet at a right angle, and at the corners of the extent."""
        walls, points = self._map.boxes[self._straight_walls], list(self.extent.outline)
        along = walls.axes[np.arange(len(walls)), walls.sizes[:, :2].argmax(axis=1)]
        gaps = walls.floor_gaps(walls)
        for first, second in combinations(range(len(walls)), 2):
            if gaps[first, second] < _TOUCHING and abs(along[first] @ along[second]) < 0.3:
                start = walls.centres[first, :2]
                points.append(start + along[first] * ((walls.centres[second, :2] - start) @ along[first]))
        return self._uprights(points)

    @cached_property
    def centre(self) -> Boxes:
        return self._uprights([np.array(self.extent.centre[:2])])

    def find_fronts(self, boxes: Boxes, names: list[str], config: SolverConfig) -> tuple[Floats, Floats]:
        """Return the (boxes, 4) degrees in which each box's sides face, and the probability that each is its front."""
        angles = boxes.yaws[:, None] + [0, 90, 180, 270]
        outward, halves = yaw_axes(angles)[..., 0, :], np.tile(boxes.sizes[:, :2] / 2, 2)
        starts = np.broadcast_to(boxes.centres[:, None, :2], outward.shape)
        rays = np.asarray(
            shapely.linestrings(np.stack([starts, starts + outward * (halves + _OPEN)[..., None]], axis=2))
        )
        hits = shapely.intersection(rays[..., None], self.walls.footprints)
        distances = np.nan_to_num(shapely.distance(shapely.points(starts[:, :, None]), hits), nan=np.inf)
        own_walls = self.walls.gaps_from(boxes.centres[:, :2])[:, :-4] < _IN_WALL
        distances[..., :-4] = np.where(own_walls[:, None], np.inf, distances[..., :-4])
        clear = (distances.min(axis=2) - halves).clip(0, _OPEN)
        broad = (np.roll(halves, 1, axis=1) - halves) / (halves[:, :2].sum(axis=1, keepdims=True) + 1e-3)
        broad *= np.array([-1 if name.endswith(DEEPER_THAN_WIDE) else 1 for name in names])[:, None]
        behind = np.minimum(np.roll(clear, 2, axis=1), _BACKED)
        return angles, softmax(config.front_open * clear - config.front_backed * behind + config.front_broad * broad)

    @cached_property
    def _straight_walls(self) -> list[int]:
        return [index for index in self._map.named("wall") if self._map.boxes.sizes[index, :2].min() < _THIN_WALL]

    def _uprights(self, points: list[Floats]) -> Boxes:
        middle, height = self.extent.centre[2], self.extent.size[2]
        return Boxes.of([Box(triple([*point, middle]), (0, 0, height), self.yaw) for point in points])


@lru_cache(maxsize=16)
def space_of(object_map: ObjectMap) -> Space:
    return Space(object_map)


def _find_yaw(boxes: Boxes) -> float:
    """Return the direction along which most boxes stand. It turns with the map, so no answer changes."""
    lengths = boxes.sizes[:, :2].max(axis=1)
    first = boxes.yaws[lengths.round(2).argmax()]
    return float(first + np.degrees(np.angle(lengths @ np.exp(4j * np.radians(boxes.yaws - first)))) / 4)
