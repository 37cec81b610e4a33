"""Turns a decoded video frame into what a player would show."""

import av
import numpy as np
from av.video.reformatter import ColorTrc
from PIL import Image

from spatioroute.geometry import Floats

# The signs of a display matrix's upper-left 2x2 block, and the turn that they ask for.
_TURNS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], "f4")


def to_picture(frame: av.VideoFrame, stream: av.VideoStream, side: int | None) -> Image.Image:
    """Upright, with square pixels, in standard range, and no longer than `side`."""
    width, height = frame.width * float(stream.sample_aspect_ratio or 1), frame.height
    scale = min(1, side / max(width, height)) if side else 1
    size = max(1, round(width * scale)), max(1, round(height * scale))
    image = Image.fromarray(frame.reformat(*size, "rgb24", interpolation="BICUBIC").to_ndarray())
    if frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67):
        image = _tone_map(image, perceptual=frame.color_trc == ColorTrc.SMPTE2084)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        block = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
        signs = np.sign(block) * (np.abs(block) > np.abs(block).max() / 2)
        if (turn := _TURNS.get(tuple(signs.tolist()))) is not None:
            return image.transpose(turn)
    return image


def _tone_map(image: Image.Image, perceptual: bool) -> Image.Image:
    """HDR to sRGB. FFmpeg's own conversion clips the highlights of phone video to white."""
    signal = np.linspace(0, 1, 256, dtype=np.float32)
    light = _pq_to_light(signal) if perceptual else signal**2.2  # HLG is made to be shown as plain gamma.
    linear = np.clip(light[np.asarray(image)] @ _BT2020_TO_BT709.T, 0, 1)
    return Image.fromarray(np.rint(255 * linear ** (1 / 2.2)).astype(np.uint8))


def _pq_to_light(signal: Floats) -> Floats:
    power = signal ** (1 / 78.84375)
    nits = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578)
    return np.asarray(nits / (nits + 150))  # Rolls highlights off instead of clipping them.
