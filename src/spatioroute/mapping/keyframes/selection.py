"""Chooses which of a scene's frames a model sees."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.mapping.keyframes.prune import frame_distances, prune, spread_of
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.scene import Scene

log = logging.getLogger(__name__)
Embed = Callable[[Sequence[Image.Image]], Floats]
Selector = Callable[[Scene, int], Sequence[int]]  # From a scene and a count to the indices of frames.

MAX_FRAMES = 256
VOXEL = 0.1
_SIDE = 336  # Frames are judged at this size.
_MIN_POINTS = 20


class Selection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    frames: int = Field(8, ge=0, le=MAX_FRAMES)
    select: Literal["uniform", "prune", "coverage"] | Selector = "uniform"
    alpha: float = Field(5, ge=0, le=1e6)  # prune: the weight of appearance against position.
    beta: float = Field(1, ge=0, le=1e6)  # prune: the weight of sharpness against spread.
    candidates: int = Field(400, ge=1, le=10_000)  # prune and coverage choose among this many, evenly spread.
    height: int | None = Field(None, ge=32, le=2160)  # Of the frames shown.
    poses: bool = False  # Each frame is shown after its camera's pose.


def choose_frames(scene: Scene, how: Selection, embed: Embed, side: int | None = None) -> dict[int, Image.Image]:
    """The chosen frames by index, in time order. With `poses`, frames with a lost pose are passed over."""

    def pick() -> list[int]:
        if callable(how.select):
            chosen = sorted({int(index) for index in how.select(scene, how.frames)})
            if not chosen or len(chosen) > how.frames or chosen[0] < 0 or chosen[-1] >= len(scene):
                raise SpatioRouteError(f"A selector must give 1 to {how.frames} indices below {len(scene)}: {chosen}.")
            return chosen
        if how.select == "uniform":
            return (scene.cameras if how.poses and scene.cameras else scene.frames).spread(how.frames)
        return sorted(_by_coverage(scene, how) if how.select == "coverage" else _by_pruning(scene, how, embed))

    return scene.shown(scene.choose(pick, side)) if how.frames else {}


def caveat(scene: Scene, how: Selection) -> str | None:
    if how.frames and how.select == "prune" and not _has_points(scene):
        return "The scene has no depth, so frames were pruned by appearance and sharpness alone."
    return None


def sharpness(image: Image.Image) -> float:
    """The variance of the Laplacian of grey in 0..1."""
    grey = np.asarray(image.convert("L"), np.float32) / 255
    laplacian = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:] - 4 * grey[1:-1, 1:-1]
    return float(laplacian.var()) if laplacian.size else 0.0


def voxels(points: Floats, size: float = VOXEL) -> NDArray[np.int64]:
    """The distinct cells that hold the points, each as one integer."""
    return np.unique((np.floor(points / size).astype(np.int64) + 2**20) @ np.array([2**42, 2**21, 1]))


def _has_points(scene: Scene) -> bool:
    return scene.cameras is not None and scene.cameras.has_depth


def _clouds(cameras: Cameras, count: int, about: int) -> Iterator[tuple[int, Floats]]:
    indices, empty = cameras.spread(count), 0
    for number, index in enumerate(indices, 1):
        log.info("Reading the depth of frame %d of %d", number, len(indices))
        if len(points := cameras.points(index, about)) >= _MIN_POINTS:
            yield index, points
        else:
            empty += 1
    if empty == len(indices):
        raise SpatioRouteError("No frame has enough depth to choose keyframes by. Use --select uniform.")
    if empty:
        log.warning("Skipped %d of %d frames, whose depth is empty.", empty, len(indices))


def _by_pruning(scene: Scene, how: Selection, embed: Embed) -> list[int]:
    candidates = max(how.candidates, how.frames)
    moments = None
    if scene.cameras and _has_points(scene):
        clouds = [(i, p.mean(axis=0), np.cov(p.T)) for i, p in _clouds(scene.cameras, candidates, about=5000)]
        indices = [index for index, _, _ in clouds]
        moments = np.array([mean for _, mean, _ in clouds]), np.array([covariance for *_, covariance in clouds])
    else:
        indices = scene.frames.spread(candidates)
    if len(indices) <= how.frames:
        return indices
    batches = [
        (list(images), embed([*images.values()]), [*map(sharpness, images.values())])
        for images in _batches(scene, indices)
    ]
    read, embeddings, sharp = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    if moments is not None:  # Without the frames whose picture is damaged.
        moments = moments[0][np.isin(indices, read)], moments[1][np.isin(indices, read)]
    quality = how.beta * sharp + (0 if moments is None else spread_of(moments[1]))
    return [int(read[kept]) for kept in prune(frame_distances(embeddings, how.alpha, moments), quality, how.frames)]


def _batches(scene: Scene, indices: list[int], size: int = 200) -> Iterator[dict[int, Image.Image]]:
    for start in range(0, len(indices), size):
        log.info("Reading frames %d to %d of %d", start + 1, min(start + size, len(indices)), len(indices))
        yield scene.read(indices[start : start + size], _SIDE)


def _by_coverage(scene: Scene, how: Selection) -> list[int]:
    """Greedily takes the frame that sees the most surface not yet seen, with blurred frames marked down."""
    if scene.cameras is None or not _has_points(scene):
        raise SpatioRouteError(
            f"--select coverage needs depth and poses, and {scene.name} has none. "
            "Use --select prune, or run `reconstruct` first."
        )
    seen = {index: voxels(points) for index, points in _clouds(scene.cameras, max(how.candidates, how.frames), 20_000)}
    sharp_by_index = {i: sharpness(image) for images in _batches(scene, list(seen)) for i, image in images.items()}
    indices, sharp = list(sharp_by_index), np.array(list(sharp_by_index.values())) + 1e-9
    weights = np.minimum(sharp / np.median(sharp), 1) ** 0.5
    everything = np.unique(np.concatenate(list(seen.values())))
    cells = [np.searchsorted(everything, seen[index]) for index in indices]
    worth = np.ones(len(everything))
    chosen: list[int] = []
    while len(chosen) < min(how.frames, len(indices)):
        gains = weights * [worth[seen_cells].sum() for seen_cells in cells]
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        worth[cells[chosen[-1]]] *= 0.01  # Not zero, so that frames still spread once all is seen.
    return [indices[number] for number in chosen]
