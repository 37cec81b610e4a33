"""Listing a folder's frames in the order that they were taken, without the files that lie beside them."""

import re
from collections.abc import Collection
from pathlib import Path

from PIL import Image

IMAGES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".avif", ".heic", ".heif", ".hif"}
VIDEOS = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".3gp", ".ts", ".mts"}
NERFSTUDIO = "transforms.json"
SAVED_LIVE = "live-scene.safetensors"

_LOSSLESS = {".png", ".tif", ".tiff"}
_THUMBNAIL_SIDE = 1000  # A picture with a video's name is its thumbnail, unless it is this large: then a Live Photo.
_NOT_A_PHOTO = re.compile(r"(?<![a-z])(?:depths?|confidence|disparity|masks?|normals?|thumb(?:nail)?s?)(?![a-z])")


def listing(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Visible files with these suffixes, with 2 before 11."""
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted((p for p in paths if p.suffix.lower() in suffixes and not p.name.startswith(".")), key=_order)


def photos_among(images: list[Path], videos: list[Path]) -> list[Path]:
    """Without depth maps, confidence maps and thumbnails."""
    filmed = {name for video in videos for name in (video.stem, video.name)}
    named = [path for path in images if not _NOT_A_PHOTO.search(path.stem.lower())]
    headers = {path: _header(path) for path in named if path.suffix.lower() in _LOSSLESS or path.stem in filmed}
    return [
        path
        for path in named
        if path not in headers or (headers[path][0] and (path.stem not in filmed or headers[path][1] > _THUMBNAIL_SIDE))
    ]


def number_in(path: Path) -> float | None:
    """A frame's number or timestamp: the last number in its name."""
    numbers = re.findall(r"\d+(?:\.\d+)?", path.stem)
    return float(numbers[-1]) if numbers else None


def _header(path: Path) -> tuple[bool, int]:
    """Whether a picture is in colour, and its longer side."""
    try:
        with Image.open(path) as image:
            return Image.getmodebase(image.mode) != "L", max(image.size)
    except (OSError, Image.DecompressionBombError):
        return True, 0  # Reading it will say what is wrong.


def _order(path: Path) -> list[str]:
    # Digits after a point are a fraction (timestamps as names), which sorts as text.
    return [part.zfill(24) if part.isdigit() else part for part in re.findall(r"\.\d+|\d+|\D", path.stem.lower())]
