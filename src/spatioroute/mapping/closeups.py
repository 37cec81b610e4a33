"""An object's best frames, cropped to it."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from spatioroute.geometry import Floats
from spatioroute.mapping.objects import Object
from spatioroute.scenes.scene import Scene

_MARGIN = 0.15  # Of the object's size in the picture, on each side.
_DETECTION_MARGIN, _NARROWEST = 0.1, 1.6  # For the matcher: the same, and the most that one side may be of the other.
_SMALLEST = 0.25  # Of the picture's side. A smaller crop is a blur.


def closeups(scene: Scene, found: Object, count: int, side: int) -> dict[int, Image.Image]:
    """By frame, best first. Empty if the map does not say which of the scene's frames show it."""
    wanted = [index for index in found.frames if 0 <= index < len(scene)][:count]
    images = scene.shown(scene.read(sorted(wanted), side))
    return {index: crop_around(images[index], frame_object(scene, index, found)) for index in wanted if index in images}


def frame_object(scene: Scene, index: int, found: Object) -> list[float] | None:
    """Return an object's box in one upright frame, or None if it has no pose or the object reaches past the camera."""
    cameras = scene.cameras
    if cameras is None or index not in cameras.tracked:
        return None
    corners = cameras.to_camera(index, found.box.corners / found.stretch)
    if corners[:, 2].min() < 0.1:
        return None
    pixels = cameras.color_intrinsics.project(corners).clip(0, 1)
    box = turn_boxes(np.append(pixels.min(axis=0), pixels.max(axis=0)), -scene.count_turns(index) % 4)
    return list(box.round(3).tolist())


def turn_boxes(boxes: Floats, turns: int) -> Floats:
    """Return (..., 4) boxes as they lie when their picture has had some quarter turns clockwise."""
    for _ in range(turns):
        boxes = np.stack([1 - boxes[..., 3], boxes[..., 0], 1 - boxes[..., 1], boxes[..., 2]], axis=-1)
    return boxes


def crop_around(image: Image.Image, box: Sequence[float] | None, margin: float = _MARGIN) -> Image.Image:
    """Return what a person or a VLM is shown of a box, which is in fractions of the image."""
    if box is None:
        return image
    low, high = np.reshape(box, (2, 2))
    reach = np.maximum((high - low) * (0.5 + margin), _SMALLEST / 2 if margin else 2 / min(image.size))
    left, top, right, bottom = (np.add((low + high) / 2, [-reach, reach]).clip(0, 1) * image.size).round().ravel()
    return image.crop((left, top, right, bottom))


def crop_detection(image: Image.Image, box: Floats) -> Image.Image:
    """Return the matcher's crop of a box, which is in fractions of the image. It is a little larger, and not narrow."""
    corners = np.reshape(box, (2, 2)) * image.size
    reach = (corners[1] - corners[0]) * (0.5 + _DETECTION_MARGIN)
    reach = np.maximum(reach, max(reach.max() / _NARROWEST, 2))
    left, top, right, bottom = (
        np.add(corners.mean(axis=0), [-reach, reach]).clip(0, image.size).round().ravel().tolist()
    )
    return image.crop((left, top, right, bottom))
