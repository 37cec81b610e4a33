"""Pairs of neighbouring frames, and how well they agree under one reading of a scan."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spatioroute.geometry import Floats
from spatioroute.scenes.cameras import Cameras, Intrinsics
from spatioroute.scenes.frames import Source

_PAIRS = 12
_TURN = 12  # Degrees between the frames of a pair, or else
_STEP = 0.4  # metres. Nearer frames agree under any reading, and farther ones share little.
_LOOK_AHEAD = 300  # Frames.
_GRID = (192, 256)  # Depth and grey are compared at this many rows and columns,
_STRIDE = 12  # from every so many of them.
_SLIGHT_OVERLAP = 0.05
_TOLERANCE = 0.035  # Of the depth. One in metres would favour whichever unit made the room smallest.
_CLOSE = 0.01  # The tolerance for fitting a lens, whose errors are small.


@dataclass(frozen=True)
class Agreement:
    """Shares of the sampled points."""

    agree: float  # They land on the surface that the other frame sees.
    clash: float  # They hang in space that the other frame sees through.
    landed: float  # They fall on one of its readings at all.

    @property
    def score(self) -> float:
        """A reading gains little by overlap alone, since shrinking every motion would give it more."""
        return (self.agree - self.clash) / (self.landed + _SLIGHT_OVERLAP)

    @property
    def conflict(self) -> float:
        """The share that clash, of the points that agree or clash. It is near 0 where the frames hardly overlap."""
        return self.clash / (self.agree + self.clash + _SLIGHT_OVERLAP)


class Pairs:
    """Arrays here are (pairs, points, ...). Each pair is held in both directions."""

    def __init__(self, cameras: Cameras) -> None:
        neighbours = _neighbours(cameras)
        read = {index: cameras.depth(index) for pair in neighbours for index in pair}
        depths = {index: _resampled(depth) for index, depth in read.items() if depth is not None and depth.any()}
        usable = [pair for pair in neighbours if depths.keys() >= set(pair)]
        self.first = [index for pair in usable for index in pair]
        self.second = [index for pair in usable for index in pair[::-1]]
        rows, columns = (axis.ravel() for axis in np.mgrid[6 : _GRID[0] : _STRIDE, 6 : _GRID[1] : _STRIDE])
        self._pixels = np.column_stack([columns / _GRID[1], rows / _GRID[0]])
        self._depths = np.array([depths[index][rows, columns] for index in self.first]).reshape(-1, len(rows))
        self._seen = np.array([depths[index] for index in self.second])
        self._pictures: dict[int, dict[int, Floats]] = {}  # In grey, by the id of their source and their index.

    @property
    def typical_depth(self) -> float:
        return float(np.median(self._depths[self._depths > 0]))

    def __bool__(self) -> bool:
        return bool(self._depths.any())

    def motions(self, poses: Floats) -> Floats:
        """(pairs, 4, 4): from the first frame's camera to the second's."""
        return np.asarray(np.linalg.inv(poses[self.second]) @ poses[self.first])

    def agreement(self, motions: Floats, intrinsics: Intrinsics, scale: float, along_ray: bool) -> Agreement:
        """`scale` takes depth to metres. `along_ray` is for depth that is the distance to the camera."""
        error = self._compare(motions, intrinsics, scale, along_ray)[2]
        total = np.count_nonzero(self._depths)
        closeness = np.exp(-(np.nan_to_num(error, nan=10) ** 2))
        return Agreement(*(float(points.sum() / total) for points in (closeness, error < -2, np.isfinite(error))))

    def likeness(self, cameras: Cameras, frames: Source, lenses: list[Intrinsics], delay: int = 0) -> list[float]:
        """Return, for each colour lens, the correlation of the same points' brightness in both frames of the pairs.

        It is 0 for blank pictures. With a `delay`, each depth frame is given the picture that many frames later.
        """
        before, after, error = self._compare(self.motions(cameras.poses), cameras.depth_intrinsics, 1, False)
        grey = self._pictures.setdefault(id(frames), {})
        unread = sorted(i for i in {i + delay for i in self.first} - grey.keys() if 0 <= i < len(frames))
        for index, image in frames.read(unread, _GRID[1]).items() if unread else ():
            grey[index] = _resampled(np.asarray(image.convert("L"), np.float32))  # Black counts as unseen.
        blank = np.zeros(_GRID, np.float32)
        first, second = (np.array([grey.get(i + delay, blank) for i in side]) for side in (self.first, self.second))
        found = []
        for intrinsics in lenses:
            a, b = _at(first, intrinsics.project(before)), _at(second, intrinsics.project(after))
            both = (np.abs(error) < 1) & (a > 0) & (b > 0)
            # Each frame's own mean goes, since the exposure changes.
            a, b = (both * (v - ((v * both).sum(1) / np.maximum(both.sum(1), 1))[:, None]) for v in (a, b))
            found.append(float((a * b).sum() / max(np.sqrt((a**2).sum() * (b**2).sum()), 1)))
        return found

    def fit_with_distortion(self, cameras: Cameras, distortion: float) -> float:
        """Return the share of overlapping points whose depths agree closely under a radial distortion.

        A pixel at radius r, in focal lengths, is taken to look along the ray at r * (1 + distortion * r**2).
        """
        lens, motions = cameras.depth_intrinsics, self.motions(cameras.poses)
        bent = (self._pixels - lens.centre) / lens.focal
        rays = np.column_stack([bent * (1 + distortion * (bent**2).sum(axis=1, keepdims=True)), np.ones(len(bent))])
        after = rays * self._depths[..., None] @ motions[:, :3, :3].transpose(0, 2, 1) + motions[:, None, :3, 3]
        straight = after[..., :2] / np.maximum(after[..., 2:], 1e-3)
        radii = np.linspace(0, np.linalg.norm(bent, axis=1).max(), 32)
        gains = 1 + distortion * radii**2
        gain = np.interp(np.linalg.norm(straight, axis=2, keepdims=True), radii * gains, gains)
        seen = _at(self._seen, straight / gain * lens.focal + lens.centre)
        landed = (seen > 0) & (self._depths > 0) & (after[..., 2] > 0)
        return float(np.exp(-(((after[landed, 2] / seen[landed] - 1) / _CLOSE) ** 2)).sum() / max(landed.sum(), 1))

    def _compare(
        self, motions: Floats, intrinsics: Intrinsics, scale: float, along_ray: bool
    ) -> tuple[Floats, Floats, Floats]:
        """The points in each camera, and how far beyond the second's surface they lie, in tolerances."""
        rays = np.column_stack([(self._pixels - intrinsics.centre) / intrinsics.focal, np.ones(len(self._pixels))])
        if along_ray:
            rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        before = rays * self._depths[..., None] * scale
        after = before @ motions[:, :3, :3].transpose(0, 2, 1) + motions[:, None, :3, 3]
        seen = _at(self._seen, intrinsics.project(after)) * scale
        expected = np.linalg.norm(after, axis=2) if along_ray else after[..., 2]
        seen = np.where((seen > 0) & (self._depths > 0), seen, np.nan)
        return before, after, (expected - seen) / (_TOLERANCE * seen)


def _neighbours(cameras: Cameras) -> list[tuple[int, int]]:
    """Chosen by turn and step, in a way that does not depend on the conventions in question."""
    poses = cameras.poses[cameras.tracked]
    places = poses[:, :3, 3], np.linalg.inv(poses)[:, :3, 3]
    step = max(_STEP, 0.02 * min(float(np.ptp(place, axis=0).max()) for place in places))  # They may be in millimetres.
    pairs = []
    for start in np.unique(np.linspace(0, len(poses) - 2, _PAIRS).astype(int)) if len(poses) > 1 else ():
        later = slice(start + 1, start + 1 + _LOOK_AHEAD)
        cosines = ((poses[later, :3, :3] * poses[start, :3, :3]).sum(axis=(1, 2)) - 1) / 2
        moved = np.minimum(*(np.linalg.norm(place[later] - place[start], axis=1) for place in places))
        apart = np.maximum(np.degrees(np.arccos(cosines.clip(-1, 1))) / _TURN, moved / step)
        partner = int(np.argmax(apart >= 1)) if apart.max() >= 1 else len(apart) - 1
        pairs.append((cameras.tracked[start], cameras.tracked[start + 1 + partner]))
    return pairs


def _resampled(image: Floats) -> Floats:
    rows, columns = (
        np.rint(np.arange(n) * size / n).astype(int).clip(0, size - 1)
        for n, size in zip(_GRID, image.shape, strict=True)
    )
    return np.asarray(image[rows[:, None], columns])


def _at(images: Floats, pixels: Floats) -> Floats:
    """Each image's values at its own pixels, given as fractions; 0 outside it."""
    cells: NDArray[np.intp] = np.rint(pixels.clip(-1, 2) * _GRID[::-1]).astype(np.intp)
    columns, rows = cells[..., 0], cells[..., 1]
    inside = (columns >= 0) & (columns < _GRID[1]) & (rows >= 0) & (rows < _GRID[0])
    return np.asarray(images[np.arange(len(images))[:, None], rows * inside, columns * inside] * inside)
