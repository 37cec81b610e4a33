"""The few ways in which model families differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL import Image, ImageOps


@dataclass(frozen=True)
class Family:
    shared: bool = False  # Runs on the shared-prefix path; the rest use plain `generate`.
    image_options: dict[str, Any] = field(default_factory=dict)
    grid_positions: bool = False  # Qwen-VL's three-axis rotary positions.
    small_scores: bool = False  # Attention scores survive bf16. Qwen2's run into the thousands.
    cross_attention: bool = False  # It attends to one image only, so it gets a mosaic of the frames.


_QWEN_VL = Family(shared=True, grid_positions=True)
_FAMILIES = {
    # One tile a frame, as the model was trained on video.
    "smolvlm": Family(shared=True, image_options={"do_image_splitting": False}, small_scores=True),
    "qwen2_vl": _QWEN_VL,
    "qwen2_5_vl": _QWEN_VL,
    "qwen3_vl": _QWEN_VL,
    "mllama": Family(shared=True, cross_attention=True),
    "llama": Family(shared=True, small_scores=True),
    "qwen2": Family(shared=True),
    "qwen3": Family(shared=True),
}


def family_of(config: Any) -> Family:
    if "sliding_attention" in (getattr(config.get_text_config(), "layer_types", None) or ()):
        return Family()
    return _FAMILIES.get(config.model_type, Family())


def mosaic(images: Sequence[Image.Image]) -> Image.Image:
    """The images in reading order on a near-square grid."""
    columns = math.ceil(math.sqrt(len(images)))
    width, height = images[0].size
    sheet = Image.new("RGB", (columns * width, math.ceil(len(images) / columns) * height))
    for number, image in enumerate(images):
        sheet.paste(ImageOps.pad(image, (width, height)), (number % columns * width, number // columns * height))
    return sheet
