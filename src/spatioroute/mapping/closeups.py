"""An object's best frames, cropped to it."""

import numpy as np
from PIL import Image

from spatioroute.mapping.objects import Object
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.scene import Scene

_MARGIN = 0.15  # Of the object's size in the picture, on each side.
_SMALLEST = 0.25  # Of the picture's side. A smaller crop is a blur.


def closeups(scene: Scene, found: Object, count: int, side: int) -> dict[int, Image.Image]:
    """By frame, best first. Empty if the map does not say which of the scene's frames show it."""
    wanted = [index for index in found.frames if 0 <= index < len(scene)][:count]
    images, cameras = scene.read(sorted(wanted), side), scene.cameras
    return {
        index: scene.upright(index, _cropped(images[index], cameras, index, found))
        for index in wanted
        if index in images
    }


def _cropped(image: Image.Image, cameras: Cameras | None, index: int, found: Object) -> Image.Image:
    if cameras is None or index not in cameras.tracked:
        return image
    corners = cameras.to_camera(index, found.box.corners / found.stretch)
    if corners[:, 2].min() < 0.1:  # It reaches past the camera.
        return image
    pixels = cameras.color_intrinsics.project(corners).clip(0, 1)
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    reach = np.maximum((high - low) * (0.5 + _MARGIN), _SMALLEST / 2)
    left, top, right, bottom = (((low + high) / 2 + [-reach, reach]).clip(0, 1) * image.size).round().ravel()
    return image.crop((left, top, right, bottom))
