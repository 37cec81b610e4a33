"""Compares two sets of posed depth frames, and finds the rigid motion that lines them up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.scenes.cameras import Cameras, Intrinsics
from spatioroute.scenes.check.pairs import Agreement

_COLUMNS = 48  # Points are sampled on a grid about this wide.
_COMPARED = 3000  # The most points of a set that are compared or aligned.
_RADII = (1.0, 1.0, 0.7, 0.7, 0.5, 0.5, 0.3, 0.3, 0.2, 0.2, 0.1, 0.1, 0.1, 0.05, 0.05, 0.05)  # Metres, for each step.
_NORMAL_WEIGHT = 0.5  # Metres that a unit of difference between normals counts for, when points are matched.
MIN_OVERLAP = 0.15  # The share of points that must agree after an alignment.
_MAX_CONFLICT = 0.06  # The `Agreement.conflict` that may remain after it.
_MIN_CONSTRAINT = 0.004  # The share of matched normals that must face the least constrained direction.


@dataclass(frozen=True, eq=False)
class DepthFrame:
    pose: Floats  # (4, 4), camera to world, in metres. The camera's x is right, y is down and z is forward.
    depth: Floats  # (height, width), in metres, with 0 for no reading.
    intrinsics: Intrinsics

    @classmethod
    def read(cls, cameras: Cameras, index: int) -> "DepthFrame":
        """Return one tracked frame of a scan. If it has no depth, it has no points."""
        depth = cameras.depth(index)
        return cls(cameras.poses[index], np.zeros((1, 1)) if depth is None else depth, cameras.depth_intrinsics)

    def moved(self, motion: Floats) -> "DepthFrame":
        return replace(self, pose=motion @ self.pose)

    @cached_property
    def surface(self) -> Floats:
        """(n, 6): world points on smooth surfaces, each with its unit normal, which faces the camera."""
        grid = self.intrinsics.lift(self.depth, max(1, self.depth.shape[1] // _COLUMNS)).astype(float)
        grid[grid[..., 2] <= 0] = np.nan
        points, above, below = grid[1:-1, 1:-1], grid[:-2, 1:-1], grid[2:, 1:-1]
        left, right = grid[1:-1, :-2], grid[1:-1, 2:]
        bend = np.maximum(np.abs(above + below - 2 * points), np.abs(left + right - 2 * points))[..., 2]
        smooth = bend < 0.04 * points[..., 2]
        normals = np.cross((below - above)[smooth], (right - left)[smooth])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        return transformed(np.hstack([points[smooth], normals]), self.pose)

    def beyond(self, points: Floats) -> Floats:
        """Return how far the measured surface lies beyond each of (n, 3) world points, in units of the sensor's noise.

        It is NaN for a point that falls on no reading.
        """
        local = (points - self.pose[:3, 3]) @ self.pose[:3, :3]
        size = self.depth.shape[::-1]
        pixels = np.rint(self.intrinsics.project(local).clip(-1, 2) * size).astype(int)
        inside = ((pixels >= 0) & (pixels < size)).all(axis=1)
        measured = self.depth[pixels[:, 1] * inside, pixels[:, 0] * inside]
        return np.where(inside & (measured > 0), (measured - local[:, 2]) / (0.03 + 0.02 * measured), np.nan)


def transformed(surface: Floats, motion: Floats) -> Floats:
    """Return (n, 6) points and normals after a (4, 4) rigid motion."""
    return np.hstack([surface[:, :3] @ motion[:3, :3].T + motion[:3, 3], surface[:, 3:] @ motion[:3, :3].T])


def surface_of(frames: Sequence[DepthFrame], most: int) -> Floats:
    """Return (n, 6) world points and normals: at most `most`, taken evenly from all the frames."""
    surface = np.concatenate([frame.surface for frame in frames])
    return np.asarray(surface[np.linspace(0, len(surface) - 1, min(most, len(surface))).astype(int)])


def compare(first: Sequence[DepthFrame], second: Sequence[DepthFrame]) -> Agreement:
    """Return how well two sets of frames agree as they are posed. Each set's points are projected into the other."""
    shares = []
    for own, others in ((first, second), (second, first)):
        points = surface_of(own, _COMPARED)[:, :3]
        beyond = np.array([frame.beyond(points) for frame in others])
        agree, clash = (np.abs(beyond) < 1).sum(axis=0), (beyond > 2).sum(axis=0)
        flags = agree > clash, clash > agree, np.isfinite(beyond).any(axis=0)
        shares.append([np.count_nonzero(flag) / max(len(points), 1) for flag in flags])
    return Agreement(*np.max(shares, axis=0).tolist())


def find_alignment(
    fixed: Sequence[DepthFrame], moving: Sequence[DepthFrame], guesses: Sequence[Floats] = ()
) -> Floats | None:
    """Return the (4, 4) world motion that puts `moving` onto `fixed`: `motion @ pose` is a corrected pose.

    It is None if no motion makes the frames agree, or if what they share, such as one bare wall, does not fix one.
    Frames that already agree give a motion near the identity.

    Args:
        fixed: Frames whose poses are trusted. A few dozen are enough.
        moving: Frames whose poses are all wrong by one motion.
        guesses: Motions to start from, besides the identity. A start must be within about 1 m and 20 degrees.
    """
    from scipy.spatial import KDTree  # Most scans need no alignment, and so do not wait for SciPy to load.

    target, source = surface_of(fixed, 8 * _COMPARED), surface_of(moving, _COMPARED // 2)
    if not len(target) or not len(source):
        return None
    weights = np.repeat([1, _NORMAL_WEIGHT], 3)
    tree, verified = KDTree(target * weights), []
    for motion in (*guesses, np.eye(4)):
        for radius in _RADII:
            moved = transformed(source, motion)
            distances, nearest = tree.query(moved * weights, eps=0.5, distance_upper_bound=radius + 0.15)
            matched = target[nearest[found := np.isfinite(distances)]]
            if len(matched) < 6:
                break
            motion = _point_to_plane(moved[found, :3], matched, radius) @ motion
        else:
            agreement = compare(fixed, [frame.moved(motion) for frame in moving])
            constraint = np.linalg.eigvalsh(matched[:, 3:].T @ moved[found, 3:] / len(matched))[0]
            if agreement.agree > MIN_OVERLAP and agreement.conflict < _MAX_CONFLICT and constraint > _MIN_CONSTRAINT:
                verified.append((agreement.score, motion))
    return max(verified, key=lambda pair: pair[0])[1] if verified else None


def _point_to_plane(points: Floats, targets: Floats, scale: float) -> Floats:
    """Return the (4, 4) motion of one step of ICP. Points much farther than `scale` from their planes count little."""
    from scipy.spatial.transform import Rotation

    centre, normals = points.mean(axis=0), targets[:, 3:]
    residuals = ((targets[:, :3] - points) * normals).sum(axis=1)
    jacobian = np.hstack([np.cross(points - centre, normals), normals])
    weighted = jacobian.T / (1 + (2 * residuals / scale) ** 2) ** 2
    step = np.linalg.solve(weighted @ jacobian + 1e-3 * len(points) * np.eye(6), weighted @ residuals)
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(step[:3]).as_matrix()
    motion[:3, 3] = centre + step[3:] - motion[:3, :3] @ centre
    return motion
