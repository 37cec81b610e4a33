"""Finds the conventions under which a scan's frames agree, or says why there are none."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import AXES, FORWARD_CAMERA
from spatioroute.scenes.cameras import Cameras, Intrinsics, Reread
from spatioroute.scenes.check.pairs import Agreement, Pairs
from spatioroute.scenes.frames import Source

_LEFT_HANDED = "Unity's left-handed axes (y up, z forward)"
# Each set of camera axes, as the matrix whose columns are our right, down and forward in it.
_AXES = {
    "": np.eye(4),
    "OpenGL's camera axes (y up, z back)": np.diag([1.0, -1, -1, 1]),
    "PyTorch3D's camera axes (x left, y up)": np.diag([-1.0, -1, 1, 1]),
    "a robot's axes (x forward, z up)": FORWARD_CAMERA,
    _LEFT_HANDED: AXES["unity"],
}
# Metres in what was taken for a metre of depth. Units in use: TUM's, Matterport's, Replica's, KITTI's and so on.
_DEPTH_UNITS = (1, 1 / 5, 1 / 4, 1 / 6.5535, 1 / 10, 1 / 0.256, 10, 1 / 1000)
_POSE_UNITS = {1: "", 0.01: "positions in centimetres", 0.001: "positions in millimetres"}
_ROOM_DEPTHS = (0.25, 8.0)  # Metres between which an indoor scan's median depth lies.
_OFF_CENTRE = 0.03  # Of the image. A lens's true centre is nearer to the middle than this.

_LEAST_OVERLAP = 0.02  # The share of points that must land in the other frame for a reading to be judged.
_LEAST_AGREEMENT = 0.75  # Of those. Real scans reach 0.9.
_LEAST_LEAD = 0.5  # By which agreeing points outnumber clashing ones, as a share of all that landed.
_CLEARLY = 1.15  # A reading wins by scoring this many times another's score.
_PROBES = (0.5, 0.6, 0.7, 0.8, 1.25, 1.45, 1.7, 2.0)  # Factors by which a focal length or a unit might be wrong.
_CLEARLY_ALIKE = 0.08  # A colour lens wins by this much correlation.


@dataclass(frozen=True)
class _Reading:
    """The defaults take a scan at its word."""

    axes: str = ""
    inverted: bool = False
    centred: bool = False
    along_ray: bool = False
    depth_unit: float = 1
    pose_unit: float = 1

    @property
    def changes(self) -> list[str]:
        changes = [
            self.axes,
            "poses from world to camera" if self.inverted else "",
            "depth intrinsics rescaled to the image's size" if self.centred else "",
            "depth measured along each ray" if self.along_ray else "",
            f"depth values multiplied by {self.depth_unit:.4g}" if self.depth_unit != 1 else "",
            _POSE_UNITS[self.pose_unit],
        ]
        return [change for change in changes if change]

    def poses(self, given: Floats) -> Floats:
        poses = (np.linalg.inv(given) if self.inverted else given) @ _AXES[self.axes]
        poses[:, :3, 3] *= self.pose_unit
        return np.asarray(poses)

    def lens(self, given: Intrinsics) -> Intrinsics:
        return given.centred() if self.centred else given


def as_they_agree(cameras: Cameras, frames: Source) -> tuple[Reread, list[str], Pairs]:
    """Return what brings the cameras into our conventions, what had to be read differently, and the pairs so read."""
    if not (pairs := Pairs(cameras)):
        if cameras.has_depth:
            _require_inside(cameras.depth_intrinsics, cameras.color_intrinsics)
        return (lambda given: given), [], pairs
    reading = _Judge(cameras, pairs).best()
    if reading.axes == _LEFT_HANDED:
        raise SpatioRouteError(
            f"Its frames agree only with {_LEFT_HANDED}, so its map would be a mirror image. "
            f'Pass axes="unity" to Scene or LiveScene, or convert the files. {_EXPECTED}'
        )
    if reading.changes:
        cameras = _reread(cameras, reading)
        pairs = Pairs(cameras)
    lens = _color_intrinsics(cameras, pairs, frames)
    _require_inside(cameras.depth_intrinsics, lens)
    resized = ["colour intrinsics rescaled to the image's size"] if lens != cameras.color_intrinsics else []

    def reread(given: Cameras) -> Cameras:
        return replace(_reread(given, reading) if reading.changes else given, color_intrinsics=lens)

    return reread, reading.changes + resized, pairs


class _Judge:
    def __init__(self, cameras: Cameras, pairs: Pairs) -> None:
        self._cameras, self._pairs = cameras, pairs
        used = sorted(set(pairs.first))
        self._poses = np.tile(np.eye(4), (used[-1] + 1, 1, 1))  # Lost poses cannot be inverted.
        self._poses[used] = cameras.poses[used]

    def best(self) -> _Reading:
        scores = {reading: self._agreement(reading) for reading in self._readings()}
        if not scores:
            raise SpatioRouteError("Its depth is in no known unit: a room's surfaces are not that near or that far.")
        top = max(scores.values(), key=lambda agreement: agreement.score)
        tied = [reading for reading, found in scores.items() if found.score * _CLEARLY >= top.score]
        if _Reading() in tied or (
            _Reading() in scores and not _convinces(top) and not _contradicted(scores[_Reading()])
        ):
            chosen = _Reading()  # Nothing speaks against the scan's own word.
        elif _convinces(top):
            chosen = self._simplest(tied, scores)
        else:
            chosen = max(scores, key=lambda reading: scores[reading].score)
            raise SpatioRouteError(self._near_miss(chosen) or _disagreeing(scores.get(_Reading(), top)))
        if miss := self._near_miss(chosen):
            raise SpatioRouteError(miss)
        if _contradicted(scores[chosen]):
            raise SpatioRouteError(_disagreeing(scores[chosen]))
        return chosen

    def _readings(self) -> list[_Reading]:
        low, high = _ROOM_DEPTHS
        depth_units = [unit for unit in _DEPTH_UNITS if low <= unit * self._pairs.typical_depth <= high]
        centrings = (False, True) if _is_off_centre(self._cameras.depth_intrinsics) else (False,)
        parts = product(_AXES, (False, True), centrings, (False, True), depth_units, _POSE_UNITS)
        return [_Reading(*part) for part in parts]

    def _agreement(self, reading: _Reading, zoom: float = 1, stretch: float = 1) -> Agreement:
        motions, lens = self._pairs.motions(reading.poses(self._poses)), reading.lens(self._cameras.depth_intrinsics)
        return self._pairs.agreement(motions, lens.zoomed(zoom), reading.depth_unit * stretch, reading.along_ray)

    def _simplest(self, tied: list[_Reading], scores: dict[_Reading, Agreement]) -> _Reading:
        """Of readings that fit alike, the one that changes least. Two such that differ in kind are ambiguous."""
        fewest = min(len(reading.changes) for reading in tied)
        best, *others = sorted((r for r in tied if len(r.changes) == fewest), key=lambda r: -scores[r].score)
        for other in others:
            if not 0.7 < other.depth_unit / best.depth_unit < 1.4 or (other.axes, other.inverted) != (
                best.axes,
                best.inverted,
            ):
                raise SpatioRouteError(
                    f"Its frames agree with {' and '.join(best.changes)}, but as well with "
                    f"{' and '.join(other.changes)}. {_EXPECTED}"
                )
        return best

    def _near_miss(self, reading: _Reading) -> str | None:
        """A focal length or a unit that was fitted would be a guess, so it is only named."""
        zooms = {factor: self._agreement(reading, zoom=factor) for factor in _PROBES}
        stretches = {factor: self._agreement(reading, stretch=factor) for factor in (*_PROBES, 0.3, 0.4, 2.5, 3.3)}
        zoom = max(zooms, key=lambda factor: zooms[factor].score)
        stretch = max(stretches, key=lambda factor: stretches[factor].score)
        better = max(zooms[zoom], stretches[stretch], key=lambda agreement: agreement.score)
        if not _convinces(better) or better.score < self._agreement(reading).score * _CLEARLY**2:
            return None
        if better is zooms[zoom]:
            return f"Its depth intrinsics look wrong: the frames agree better at about {zoom:g} times the focal length."
        factor = stretch * reading.depth_unit / reading.pose_unit
        return (
            f"Its depth and poses are in different units: they agree with depth times about {factor:.2g}. {_EXPECTED}"
        )


_EXPECTED = (
    "Save poses as camera to world in metres, with x right, y down and z forward; "
    "and depth in millimetres, or as floats in metres."
)


def _disagreeing(agreement: Agreement) -> str:
    share = agreement.agree / max(agreement.agree + agreement.clash, 1e-9)
    return (
        f"Only {share:.0%} of what neighbouring frames both see lines up, under any known camera axes, pose direction "
        f"or depth units. The poses may belong to other frames, or the intrinsics to another camera. {_EXPECTED}"
    )


def _fits(agreement: Agreement) -> bool:
    return agreement.agree >= max(_LEAST_OVERLAP, _LEAST_AGREEMENT * (agreement.agree + agreement.clash))


def _convinces(agreement: Agreement) -> bool:
    """Among hundreds of readings one may fit by chance, on floors and walls, so one that overrules needs more."""
    return _fits(agreement) and agreement.agree - agreement.clash >= _LEAST_LEAD * agreement.landed


def _contradicted(agreement: Agreement) -> bool:
    return agreement.agree + agreement.clash >= _LEAST_OVERLAP / _LEAST_AGREEMENT and not _fits(agreement)


def _is_off_centre(lens: Intrinsics) -> bool:
    return max(abs(place - 0.5) for place in lens.centre) > _OFF_CENTRE


def _require_inside(*lenses: Intrinsics) -> None:
    if any(max(lens.centre) >= 1 for lens in lenses):
        raise SpatioRouteError("The intrinsics' centre is outside the image. Were the images resized?")


def _reread(cameras: Cameras, reading: _Reading) -> Cameras:
    lens, poses = reading.lens(cameras.depth_intrinsics), cameras.poses.copy()
    poses[cameras.tracked] = reading.poses(poses[cameras.tracked])

    def depth(index: int) -> Floats | None:
        if (given := cameras.depth(index)) is None:
            return None
        stretch = np.linalg.norm(lens.lift(np.ones(given.shape)), axis=2) if reading.along_ray else 1
        return np.asarray(given * reading.depth_unit / stretch, np.float32)

    units = np.diag([reading.pose_unit] * 3 + [1])
    convention = cameras.convention.then(units, _AXES[reading.axes] @ np.linalg.inv(units), reading.inverted)
    return replace(cameras, poses=poses, depth_intrinsics=lens, depth=depth, convention=convention)


def _color_intrinsics(cameras: Cameras, pairs: Pairs, frames: Source) -> Intrinsics:
    given = cameras.color_intrinsics
    lenses = [given, given.centred(), *(given.centred().zoomed(factor) for factor in _PROBES)]
    as_given, centred, *zoomed = pairs.likeness(cameras, frames, lenses)
    # An off-centre lens is right only for a cropped image, which is rarer than a resized one.
    lens, likeness = (lenses[1], centred) if _is_off_centre(given) and centred >= as_given else (given, as_given)
    if max(zoomed) > max(likeness + _CLEARLY_ALIKE, _LEAST_AGREEMENT):
        raise SpatioRouteError(
            "Its colour intrinsics look wrong: the pictures line up with the depth at about "
            f"{_PROBES[int(np.argmax(zoomed))]:g} times the focal length."
        )
    return lens
