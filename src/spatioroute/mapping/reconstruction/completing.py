"""Gives a scene what it lacks for measuring: poses, depth, an up direction and a scale."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np
from PIL import Image
from scipy import ndimage

from spatioroute.errors import SetupError, SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.mapping.reconstruction import stereo
from spatioroute.mapping.reconstruction.result import Reconstruction, at_one_zoom
from spatioroute.mapping.reconstruction.sfm import (
    LEAST_SHARE,
    SIDE,
    Placed,
    ReconstructionError,
    Solved,
    has_colmap,
    solve,
)
from spatioroute.progress import Progress
from spatioroute.scenes.cameras import Cameras, distinct_views
from spatioroute.scenes.check.gravity import estimate_up, normals_of, turned
from spatioroute.scenes.frames import Source
from spatioroute.scenes.readers.rectify import Rectified, seen_in
from spatioroute.scenes.scene import Scene

DepthModel = Callable[[Image.Image], Floats]

_HELD_AT = 1.38  # Metres above the floor at which people hold a phone.
_TYPICAL_DEPTH = 2.0  # Metres, indoors.
_APART = 0.2  # Between the `viewpoints` of the frames that get depth, where poses were given.
_MOST_FRAMES = 400
# The share of a frame's pixels whose depth other frames confirm. Right poses give about 0.55, and wrong ones under 0.1.
_CONFIRMED, _CONFIRMED_OVERALL = 0.08, 0.2
_NEARBY = 7  # Frames over which that is judged, since one of a bare wall confirms nothing.
_LEVELS = 60  # Into which the height from the lowest points to the camera is cut.
_BROAD = 0.2  # The floor spreads over at least this share of the widest level.
_LEAST_LOST = 0.03  # The share of a video from which a lost stretch is worth a note.


def completed(scene: Scene, depth_model: DepthModel | None = None, count: int | None = None) -> Reconstruction:
    if given := scene.cameras:
        result = _from_poses(scene, given)
    elif has_colmap():
        result = _from_pictures(scene, solve(scene, count), depth_model)
    else:
        raise SetupError("A video is measured with pycolmap, which has no build for this machine.")
    result = _borne_out(result, result.frames(scene.frames))
    return result if given and given.metric else _standing(result)


def _from_poses(scene: Scene, given: Cameras) -> Reconstruction:
    lens, poses = given.color_intrinsics, given.poses
    if not given.metric:
        poses = _scaled(poses, _TYPICAL_DEPTH / _typical_depth(scene, given))
    apart = _APART
    while len(chosen := distinct_views(replace(given, poses=poses), apart)) > _MOST_FRAMES:
        apart *= 1.3
    depths = stereo.sweep(_greys(scene.frames, chosen, stereo.SIDE), poses, lens, _TYPICAL_DEPTH)
    return Reconstruction(chosen, {index: poses[index] for index in depths}, lens, depths, given.metric)


def _typical_depth(scene: Scene, cameras: Cameras) -> float:
    """In the poses' own unit. Of several guesses, the one at which a few frames confirm each other best."""
    spread = float(np.linalg.norm(cameras.poses[cameras.tracked, :3, 3].std(axis=0))) + 1e-9
    images, best = _greys(scene.frames, cameras.spread(40), stereo.SIDE // 3), np.array([spread])
    for factor in (0.7, 2, 6):
        depths = np.array(list(stereo.sweep(images, cameras.poses, cameras.color_intrinsics, spread * factor).values()))
        best = max(best, depths[depths > 0], key=len)
    return float(np.median(best))


def _greys(frames: Source, indices: list[int], side: int) -> dict[int, Image.Image]:
    """Return the frames in mode F, with -1 where a frame's own camera saw nothing."""
    greys = {index: np.asarray(image.convert("F")) for index, image in frames.read(indices, side).items()}
    return {i: Image.fromarray(np.where(seen_in(frames, i, grey.shape), grey, -1)) for i, grey in greys.items()}


def _coverage(frames: Source, depths: Mapping[int, Floats]) -> dict[int, float]:
    """Return the share of each depth map that its frame's own camera saw."""
    return {index: float(seen_in(frames, index, depth.shape).mean()) for index, depth in depths.items()}


def _from_pictures(scene: Scene, solved: Solved, depth_model: DepthModel | None) -> Reconstruction:
    poses = np.full((len(scene), 4, 4), np.nan)
    poses[list(solved.placed)] = [frame.pose for frame in solved.placed.values()]
    frames, lens = at_one_zoom(scene.frames, solved.intrinsics)
    zoomed = frames if isinstance(frames, Rectified) else None
    if depth_model:
        progress, predicted = Progress("Estimating depth", len(solved.placed)), {}
        for index in solved.placed:
            predicted[index] = depth_model(scene.read([index], SIDE)[index])[::2, ::2]
            progress.advance()
        scale, depths = align(solved.placed, predicted)
        depths = {index: zoomed.resample_depth(index, depth) for index, depth in depths.items()} if zoomed else depths
        poses = _scaled(poses, scale)
    else:
        poses = _scaled(poses, _TYPICAL_DEPTH / solved.typical_depth)
        depths = stereo.sweep(_greys(frames, list(solved.placed), stereo.SIDE), poses, lens, _TYPICAL_DEPTH)
        whole = stereo.largest_whole(depths, poses, lens, _TYPICAL_DEPTH, _coverage(frames, depths))
        depths = {index: depths[index] for index in whole}
    placed = {index: poses[index] for index in depths}
    return Reconstruction(
        solved.tried, placed, lens, depths, bool(depth_model), swept=not depth_model, zooms=solved.intrinsics
    )


def align(placed: Mapping[int, Placed], predicted: Mapping[int, Floats]) -> tuple[float, dict[int, Floats]]:
    """Metres a unit, and depth maps that agree with the sparse points.

    A depth model's scale wanders from frame to frame. The median over frames sets the scene's
    scale, and each frame's depth is then rescaled to its own sparse points.
    """
    ratios = {index: ratio for index, depth in predicted.items() if (ratio := _ratio(placed[index], depth))}
    if not ratios:
        raise SpatioRouteError("The depth model gave no usable depth. Name another, or pass --depth-model none.")
    scale = float(np.median(list(ratios.values())))
    return scale, {index: predicted[index] * (scale / ratio) for index, ratio in ratios.items()}


def _ratio(frame: Placed, depth: Floats) -> float | None:
    columns, rows = (frame.pixels.clip(0, 0.9999) * depth.shape[::-1]).astype(int).T
    sampled = depth[rows, columns]
    usable = (sampled > 0) & np.isfinite(sampled) & (frame.depths > 0)
    return float(np.median(sampled[usable] / frame.depths[usable])) if usable.sum() >= 5 else None


def _borne_out(result: Reconstruction, frames: Source) -> Reconstruction:
    """Without the stretches whose poses the pictures do not confirm, and with a note of all that was lost."""
    total, coverage = len(frames), _coverage(frames, result.depths)
    shares = np.array([np.mean(result.depths[index] > 0) / coverage[index] for index in result.poses])
    if np.median(shares) < _CONFIRMED_OVERALL or len(shares) < LEAST_SHARE * len(result.tried):
        raise ReconstructionError("The frames agree on too little of the room to measure it.")
    sound = ndimage.median_filter(shares, _NEARBY) >= _CONFIRMED
    poses = {index: pose for (index, pose), kept in zip(result.poses.items(), sound, strict=True) if kept}
    runs = (list(run) for placed, run in groupby(result.tried, poses.__contains__) if not placed)
    lost = [
        f"{run[0] / total:.0%} to {(run[-1] + 1) / total:.0%}" for run in runs if run[-1] - run[0] > _LEAST_LOST * total
    ]
    note = f"The frames from {' and '.join(lost)} of the way through could not be placed, and are not on the map."
    note += " A zoom, a fast turn or a bare wall can cause that."
    return replace(
        result, poses=poses, depths={index: result.depths[index] for index in poses}, notes=(note,) * bool(lost)
    )


def _standing(result: Reconstruction) -> Reconstruction:
    """With z up, walls along x and y, the floor at 0 and, unless it is in metres, the camera at its usual height."""
    cameras = result.cameras(max(result.poses) + 1)
    cameras = turned(cameras, estimate_up(cameras)[0])
    points = np.concatenate([cameras.points(index, about=2000) for index in cameras.spread(100)])
    eye = float(np.median(cameras.poses[cameras.tracked, 2, 3]))
    floor = _floor(points, eye)
    scale = 1 if result.metric else _HELD_AT / (eye - floor)
    poses = _scaled(_squaring(cameras) @ cameras.poses - np.outer([0, 0, floor, 0], [0, 0, 0, 1]), scale)
    depths = {index: depth * scale for index, depth in result.depths.items()}
    return replace(result, poses={index: poses[index] for index in result.poses}, depths=depths)


def _squaring(cameras: Cameras) -> Floats:
    """The turn about z that lines most upright surfaces up with the axes. Boxes then fit their objects."""
    normals = np.concatenate([normals_of(cameras, index) for index in cameras.spread(60)])
    turn = -np.angle(((normals[:, 0] + 1j * normals[:, 1]) ** 4).sum()) / 4
    matrix = np.eye(4)
    matrix[:2, :2] = [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
    return matrix


def _floor(points: Floats, eye: float) -> float:
    """The lowest level that points spread over. Below it there are only reflections and mistakes.

    It goes by area. A table that the camera circles gets many times the points of the floor around it.
    """
    if (lowest := float(np.percentile(points[:, 2], 0.5))) >= eye:
        raise ReconstructionError("Nothing below the camera was seen, so the floor cannot be found.")
    counts, edges = np.histogram(points[:, 2], _LEVELS, (lowest - 0.1 * (eye - lowest), eye))
    step = edges[1] - edges[0]
    cells = np.unique(np.floor((points - [0, 0, edges[0]]) / [3 * step, 3 * step, step]), axis=0)
    areas = np.histogram(cells[:, 2], np.arange(_LEVELS + 1) - 0.5)[0]
    areas, counts = (np.convolve(values, [1, 2, 1], "same") for values in (areas, counts))
    start = int((areas > _BROAD * areas.max()).argmax())
    peak = start + int(counts[start : start + _LEVELS // 6].argmax())
    return float(edges[peak : peak + 2].mean())


def _scaled(poses: Floats, scale: float) -> Floats:
    poses = poses.copy()
    poses[:, :3, 3] *= scale
    return poses
