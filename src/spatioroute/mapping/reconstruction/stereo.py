"""Depth from posed frames alone, by a plane sweep.

A frame's neighbours are warped onto it at each of many depths, and compared by normalised cross-correlation.
Semi-global matching then carries depth from edges across bare surfaces. Only what other frames confirm is kept.
"""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from spatioroute.geometry import Floats
from spatioroute.progress import Progress
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.threads import check_cancelled

SIDE = 160  # Pixels along the longer side of a depth map.
_PLANES = 48
_NEAREST, _FARTHEST = 0.25, 4.0  # In the scene's typical depth.
_NEIGHBOURS = 4
_BASELINE = 0.14  # The best one, in the typical depth.
_WINDOW = 5
_NOISE = 6.0  # The variance of grey levels, under which a window tells nothing.
_UNMATCHED = 0.8  # The cost where a neighbour does not see. No correlation costs 1.
_SLOPE, _JUMP = 0.12, 1.2  # What it costs to change by one plane between pixels, and by more.
_AGREE = 0.05  # The share of a depth within which another frame confirms it,
_CHECKED, _CONFIRMED = 10, 2  # among so many frames, of which so many must.
_LINKED = 0.1  # The share of its pixels on which a frame agrees with another, to be joined to it.


def sweep(images: Mapping[int, Image.Image], poses: Floats, lens: Intrinsics, typical: float) -> dict[int, Floats]:
    """By frame, with 0 where it is not known. `typical` is the scene's median depth, in the poses' unit.

    An image of mode F is negative where its camera saw nothing.
    """
    greys = {index: image.convert("F") for index, image in images.items()}
    indices, depths = list(greys), dict[int, Floats]()
    ranked = {index: [indices[n] for n in _partners(poses[index], poses[indices], lens, typical)] for index in indices}

    def solve(index: int) -> Floats:
        others = [(greys[other], np.linalg.inv(poses[other]) @ poses[index]) for other in ranked[index][:_NEIGHBOURS]]
        return _depth(greys[index], others, lens, typical)

    progress = Progress("Measuring depth", len(indices))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for index, depth in zip(indices, pool.map(solve, indices), strict=True):
            check_cancelled()
            progress.advance()
            depths[index] = depth
        confirm = partial(_confirmed, depths, poses, lens)
        return dict(zip(indices, pool.map(confirm, indices, (ranked[i][:_CHECKED] for i in indices)), strict=True))


def _partners(pose: Floats, others: Floats, lens: Intrinsics, typical: float) -> NDArray[np.intp]:
    """The frames that see the most of what this one does, from a good step away. Best first."""
    rays = lens.lift(np.ones((5, 5))).reshape(-1, 3) + np.append(0.1 / np.array(lens.focal), 0)
    points = np.concatenate([rays * typical * share for share in (0.7, 1.3)]) @ pose[:3, :3].T + pose[:3, 3]
    pixels = lens.project(np.einsum("opi,oij->opj", points - others[:, None, :3, 3], others[:, :3, :3]))
    shared = ((pixels >= 0) & (pixels < 1)).all(axis=2).mean(axis=1)
    step = (others[:, :3, 3] - pose[:3, 3]) @ pose[:3, :3] / typical
    across = np.linalg.norm(step * [1, 1, 0.3], axis=1)  # A step forward shows little parallax.
    worth = (
        shared
        * np.exp(-(np.log(across / _BASELINE + 1e-6) ** 2) / 1.5)
        * np.maximum(others[:, :3, 2] @ pose[:3, 2], 0) ** 2
    )
    return np.argsort(-worth)[: np.count_nonzero(worth > 0.02)]


def _depth(grey: Image.Image, others: list[tuple[Image.Image, Floats]], lens: Intrinsics, typical: float) -> Floats:
    if not others:
        return np.zeros(grey.size[::-1], np.float32)
    inverses = np.linspace(1 / _FARTHEST, 1 / _NEAREST, _PLANES) / typical
    own, k = np.asarray(grey) - np.float32(128), lens.matrix(grey.size)
    mean = _blurred(own)
    variance = _blurred(own * own) - mean * mean
    costs = np.zeros((len(others), _PLANES, *own.shape), np.float32)
    for cost, (other, motion) in zip(costs, others, strict=True):
        warps = k @ (motion[:3, :3] + inverses[:, None, None] * np.outer(motion[:3, 3], [0, 0, 1])) @ np.linalg.inv(k)
        warped = np.stack([_warped(other, warp) for warp in warps])
        outside = warped < 0
        warped -= 128
        their_mean = _blurred(warped)
        spread = np.sqrt((variance + _NOISE) * (np.maximum(_blurred(warped * warped) - their_mean**2, 0) + _NOISE))
        cost[:] = np.where(
            outside, _UNMATCHED, np.minimum(1 - (_blurred(warped * own) - their_mean * mean) / spread, 1)
        )
    # The worst neighbour may have this surface hidden.
    cost = (costs.sum(axis=0) - costs.max(axis=0)) / (len(costs) - 1) if len(costs) > 2 else costs.mean(axis=0)
    total = _semi_global(np.ascontiguousarray(cost.transpose(1, 2, 0)))
    best = total.argmin(axis=2)
    before, at, after = (
        np.take_along_axis(total, (best + n).clip(0, _PLANES - 1)[..., None], 2)[..., 0] for n in (-1, 0, 1)
    )
    planes = best + (before - after) / (2 * (before + after - 2 * at) + 1e-6)  # The lowest point of their parabola.
    inverse = ndimage.median_filter(np.interp(planes, np.arange(_PLANES), inverses), 3)
    seen = ndimage.minimum_filter(np.asarray(grey), _WINDOW) >= 0
    return np.asarray(np.where((best > 0) & (best < _PLANES - 1) & seen, 1 / inverse, 0), np.float32)


def _warped(image: Image.Image, warp: Floats) -> Floats:
    terms = (warp / warp[2, 2]).ravel()[:8].tolist()
    return np.asarray(
        image.transform(image.size, Image.Transform.PERSPECTIVE, terms, Image.Resampling.BILINEAR, fillcolor=-1)
    )


def _blurred(values: Floats) -> Floats:
    """The mean of each window. Sums of slices are several times faster than a general filter."""
    reach = _WINDOW // 2
    padded = np.pad(values, [*[(0, 0)] * (values.ndim - 2), (reach, reach), (reach, reach)], mode="edge")
    height, width = values.shape[-2:]
    rows = sum(padded[..., start : start + height, :] for start in range(_WINDOW))
    return np.asarray(sum(np.asarray(rows)[..., start : start + width] for start in range(_WINDOW)) / _WINDOW**2)


def _semi_global(cost: Floats) -> Floats:
    """(rows, columns, planes): the cheapest way to reach each plane of each pixel, summed over four directions."""
    total = np.zeros_like(cost)
    for costs, totals in ((cost, total), (cost.swapaxes(0, 1), total.swapaxes(0, 1))):
        both = np.stack([costs, costs[::-1]], axis=1)  # Forward and backward at once.
        for line in range(1, len(both)):
            last = both[line - 1] - both[line - 1].min(axis=2, keepdims=True)
            reach, sloped = np.minimum(last, _JUMP), last + np.float32(_SLOPE)
            np.minimum(reach[..., 1:], sloped[..., :-1], out=reach[..., 1:])
            np.minimum(reach[..., :-1], sloped[..., 1:], out=reach[..., :-1])
            both[line] += reach
        totals += both[:, 0] + both[::-1, 1]
    return total


def largest_whole(
    depths: Mapping[int, Floats], poses: Floats, lens: Intrinsics, typical: float, coverage: Mapping[int, float]
) -> list[int]:
    """The most frames that are joined by seeing the same surfaces at the same depth.

    Two stretches that only a turn on the spot joins may each be right, and yet be at different scales.
    `coverage` is the share of each depth map that its frame's own camera saw.
    """
    indices = list(depths)
    links = np.zeros((len(indices), len(indices)), bool)
    for number, index in enumerate(indices):
        for other in _partners(poses[index], poses[indices], lens, typical)[:_CHECKED]:
            agrees = np.abs(_ratios(depths, poses, lens, index, indices[other], step=4) - 1) < _AGREE
            links[number, other] = agrees.mean() > _LINKED * min(coverage[index], coverage[indices[other]])
    pieces = connected_components(links, directed=False)[1]
    return [index for index, piece in zip(indices, pieces, strict=True) if piece == np.bincount(pieces).argmax()]


def _confirmed(depths: Mapping[int, Floats], poses: Floats, lens: Intrinsics, index: int, others: list[int]) -> Floats:
    """Averaged with the frames that confirm it."""
    votes, total = np.zeros(depths[index].shape), np.ones(depths[index].shape)
    for other in others:
        agrees = np.abs((ratios := _ratios(depths, poses, lens, index, other)) - 1) < _AGREE
        votes, total = votes + agrees, total + agrees * ratios
    enough = votes >= min(_CONFIRMED, max(len(others), 1))
    return np.asarray(np.where(enough, depths[index] * total / (votes + 1), 0), np.float32)


def _ratios(
    depths: Mapping[int, Floats], poses: Floats, lens: Intrinsics, index: int, other: int, step: int = 1
) -> Floats:
    """For each pixel: the other frame's depth where it lands, over the depth that it should have there."""
    shape, points = depths[index].shape, lens.lift(depths[index], step)
    points[..., :2] += points[..., 2:] * 0.5 / np.multiply(shape[::-1], lens.focal)  # To the middle of each pixel.
    motion = np.linalg.inv(poses[other]) @ poses[index]
    moved = points @ motion[:3, :3].T + motion[:3, 3]
    columns, rows = np.moveaxis(np.floor(lens.project(moved) * shape[::-1]).astype(int) + 1, -1, 0)
    theirs = np.pad(depths[other], 1)[rows.clip(0, shape[0] + 1), columns.clip(0, shape[1] + 1)]
    return np.asarray(theirs / np.maximum(moved[..., 2], 1e-6) * (points[..., 2] > 0))
