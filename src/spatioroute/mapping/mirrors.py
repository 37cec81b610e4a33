"""Finds wall mirrors, behind which a depth sensor measures a second room.

What is seen through a mirror lands on the real room when it is reflected in the wall. What is seen through a doorway or
a window does not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from spatioroute.geometry import Floats
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.check.alignment import DepthFrame
from spatioroute.scenes.frames import spread

_SAMPLED = 100  # Frames.
_WALLS = 16  # The most planes that are searched.
_MIN_POINTS = 60  # Of a wall, and of what is seen through an opening in it.
_ON_WALL, _BEHIND = 0.05, 0.25  # Metres from a wall within which a point is on it, and beyond which it is behind it.
_CELL = 0.1  # Metres. Openings are found on a grid of this side.
_FRAME = 0.25  # Metres added around an opening, since the sampled points stop short of its edges.
_MATCH = 0.12  # Metres within which a reflected point must find a real one. Their normals count too.
_MIN_MATCHED, _MAX_CLASH = 0.5, 0.1  # Shares of the reflected points that lie on real surfaces, and in free space.
_SILL = 0.25  # Metres above the floor. An opening that starts lower may be a doorway to a room of the same size,
_THIN = 0.04  # unless the reflection fits to within this many metres, which leaves no space for a wall between them.


@dataclass(frozen=True)
class _Mirror:
    normal: Floats  # (3,): level, and into the room.
    offset: float  # The wall is where `point @ normal` equals this.
    corners: Floats  # (2, 2): the lowest and the highest place on the wall, as `crossings` gives them.

    def behind(self, points: Floats) -> Floats:
        return np.asarray(self.offset - points @ self.normal)

    def crossings(self, eyes: Floats, points: Floats) -> tuple[Floats, Floats]:
        """Return where rays meet the wall: the (...,) share of their length, and (..., 2) metres along and up it."""
        share = self.behind(eyes) / (self.behind(eyes) - self.behind(points))
        met = eyes + share[..., None] * (points - eyes)
        return share, np.stack([met @ np.cross([0, 0, 1], self.normal), met[..., 2]], axis=-1)

    def flatten(self, eye: Floats, points: Floats, depth: Floats) -> Floats:
        """Return a depth map, whose world points are given, with the readings that pass the mirror ended at it."""
        if self.behind(eye) > -_ON_WALL:
            return depth
        share, places = self.crossings(eye, points[through := self.behind(points) > _ON_WALL])
        depth = depth.copy()
        depth[through] *= np.where(((places > self.corners[0]) & (places < self.corners[1])).all(axis=1), share, 1)
        return depth


def flatten_mirrors(cameras: Cameras, indices: Sequence[int]) -> Cameras:
    """Return the cameras with depth that ends at each mirror that the frames at `indices` show."""
    frames = [DepthFrame.read(cameras, indices[place]) for place in spread(len(indices), _SAMPLED)]
    surface = np.concatenate([frame.surface for frame in frames])
    eyes = np.repeat([frame.pose[:3, 3] for frame in frames], [len(frame.surface) for frame in frames], axis=0)
    if not (mirrors := [found for wall in _walls(surface) for found in _mirrors_in(wall, surface, eyes, frames)]):
        return cameras

    def depth(index: int) -> Floats | None:
        if (given := cameras.depth(index)) is None:
            return None
        for mirror in mirrors:
            points = cameras.to_world(index, cameras.depth_intrinsics.lift(given))
            given = mirror.flatten(cameras.poses[index, :3, 3], points, given)
        return given

    return replace(cameras, depth=depth)


def _walls(surface: Floats) -> Iterator[_Mirror]:
    """Yield the largest upright planes among (n, 6) points and normals."""
    left, random = surface[np.abs(surface[:, 5]) < 0.2], np.random.default_rng(0)
    left = left[:: len(left) // 20_000 + 1]
    for _ in range(_WALLS):
        if len(left) < _MIN_POINTS:
            return
        tried = random.choice(left, 64)
        normals = tried[:, 3:] * [1, 1, 0]
        near = np.abs(left[:, :3] @ normals.T - (tried[:, :3] * normals).sum(axis=1)) < _ON_WALL
        on = (near := near & (left[:, 3:] @ normals.T > 0.9))[:, near.sum(axis=0).argmax()]
        for _ in range(2):
            if on.sum() < _MIN_POINTS:
                return
            normal = np.append(np.linalg.eigh(np.cov(left[on, :2].T))[1][:, 0], 0)
            normal *= np.sign(left[on, 3:].mean(axis=0) @ normal)
            wall = _Mirror(normal, float(np.median(left[on, :3] @ normal)), np.zeros((2, 2)))
            taken, on = on, (np.abs(wall.behind(left[:, :3])) < _ON_WALL) & (left[:, 3:] @ normal > 0.8)
        left = left[~(on | taken)]
        yield wall


def _mirrors_in(wall: _Mirror, surface: Floats, eyes: Floats, frames: list[DepthFrame]) -> Iterator[_Mirror]:
    """Yield the openings in a wall that show the room reflected. `eyes` has each point's camera."""
    behind = wall.behind(surface[:, :3])
    if (through := (behind > _BEHIND) & (wall.behind(eyes) < -_BEHIND)).sum() < _MIN_POINTS:
        return
    seen, places = surface[through], wall.crossings(eyes[through], surface[through, :3])[1]
    cells = tuple(((places - places.min(axis=0)) / _CELL).astype(int).T)
    grid = np.zeros([axis.max() + 1 for axis in cells], bool)
    grid[cells] = True
    openings = ndimage.label(grid, np.ones((3, 3)))[0][cells]
    reflected = np.hstack([seen[:, :3], seen[:, 3:] - 2 * np.outer(seen[:, 3:] @ wall.normal, wall.normal)])
    reflected[:, :3] += 2 * np.outer(behind[through], wall.normal)
    # A floor, a ceiling or a side wall that runs on through a doorway is its own reflection, and so proves nothing.
    floor, weights = np.percentile(surface[:, 2], 1), np.repeat([1, 0.2], 3)
    telling = (np.abs(seen[:, 3:] @ wall.normal) > 0.3) | ((seen[:, 5] > 0.9) & (seen[:, 2] > floor + _SILL))
    if not len(large := np.flatnonzero(np.bincount(openings, telling) >= _MIN_POINTS)):
        return
    real = KDTree(surface[behind < _ON_WALL] * weights, balanced_tree=False)
    for opening in large:
        points = reflected[(openings == opening) & telling]
        points = points[:: len(points) // 1000 + 1]
        distances, nearest = real.query(points * weights, distance_upper_bound=_MATCH)
        matched = np.isfinite(distances)
        if matched.mean() < _MIN_MATCHED:
            continue
        # Neighbouring rooms are often built as mirror images, but a camera can enter them.
        virtual = seen[(openings == opening) & telling, :3]
        visits = [np.abs(frame.beyond(virtual)) < 1 for frame in frames if wall.behind(frame.pose[:3, 3]) > 0]
        if visits and np.any(visits, axis=0).mean() > _MIN_MATCHED:
            continue
        free = sum(frame.beyond(points[:, :3]) > 2 for frame in frames) > 1
        own, misfit = places[openings == opening], (real.data[nearest[matched], :3] - points[matched, :3]) @ wall.normal
        doorway = own[:, 1].min() < floor + _SILL and abs(np.median(misfit)) > _THIN
        if np.mean(free & ~matched) < _MAX_CLASH and not doorway:
            yield replace(wall, corners=np.array([own.min(axis=0) - _FRAME, own.max(axis=0) + _FRAME]))
