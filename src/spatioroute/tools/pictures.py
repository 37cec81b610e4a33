"""The pictures that tools give, with boxes and labels drawn on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from spatioroute.files import printable
from spatioroute.mapping.closeups import frame_object
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.scenes.frames import Frame
from spatioroute.scenes.scene import Scene

Label = tuple[str, Sequence[float] | None]  # A text, and its box in fractions of the picture.

_MARK = (255, 0, 255)  # Few things in a room have this colour.
_TILE = 448  # Pixels along the longer side of each picture on a sheet.
_HIDDEN = 0.5  # Metres by which a surface must lie before an object, to hide it.


def draw_labels(image: Image.Image, labels: Sequence[Label]) -> Image.Image:
    marked = image.convert("RGB")
    pen, size = ImageDraw.Draw(marked), max(max(image.size) // 48, 11)
    for text, box in labels:
        left, top, right, bottom = np.multiply(box or (0, 0, 1, 1), image.size * 2).tolist()
        if box:
            pen.rectangle((left, top, right, bottom), outline=_MARK, width=2)
        pen.text((left + 3, top + 2), printable(text), "white", font_size=size, stroke_width=2, stroke_fill="black")
    return marked


def join_pictures(images: Sequence[tuple[Image.Image, Sequence[Label]]], columns: int = 3) -> Image.Image:
    """Return one sheet of some pictures, each with its labels."""
    first = images[0][0]
    width, height = (round(side * _TILE / max(first.size)) for side in first.size)
    sheet = Image.new("RGB", (width * min(columns, len(images)), height * -(-len(images) // columns)))
    for index, (image, labels) in enumerate(images):
        sheet.paste(
            draw_labels(image.resize((width, height)), labels), (index % columns * width, index // columns * height)
        )
    return sheet


def label_objects(scene: Scene, frame: int, object_map: ObjectMap) -> list[Label]:
    """Return the labels of the mapped objects whose middles a frame shows."""
    cameras, labels = scene.cameras, list[Label]()
    if cameras is None or frame not in cameras.tracked:
        return []
    depth = cameras.depth(frame)
    for index in object_map.things:
        found = object_map.objects[index]
        middle = cameras.to_camera(frame, np.array([found.box.centre]) / found.stretch)
        x, y = cameras.depth_intrinsics.project(middle)[0]
        if middle[0, 2] > 0.1 and 0 <= x < 1 and 0 <= y < 1:
            seen = 0 if depth is None else depth[int(y * len(depth)), int(x * depth.shape[1])]
            hidden = 0 < seen < middle[0, 2] - (found.sides[:2].min() / 2 + _HIDDEN) / found.stretch
            if not hidden and (box := frame_object(scene, frame, found)):
                labels.append((object_map.labels[index], box))
    return labels


def attach(image: Image.Image) -> dict[str, Any]:
    """Return the part of a tool's record that holds its picture."""
    return {"image": {"base64": Frame.of(image).jpeg, "mime_type": "image/jpeg"}}
