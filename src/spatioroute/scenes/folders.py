"""Listing a folder's frames in the order that they were taken."""

import re
from collections.abc import Collection
from pathlib import Path

IMAGES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".avif"}
VIDEOS = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".3gp", ".ts", ".mts"}


def listing(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Visible files with these suffixes, with 2 before 11."""
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted((p for p in paths if p.suffix.lower() in suffixes and not p.name.startswith(".")), key=_order)


def by_number(paths: list[Path]) -> dict[int, Path]:
    return {int(match[0]): path for path in paths if (match := re.search(r"\d+", path.name))}


def _order(path: Path) -> list[str]:
    # Digits after a point are a fraction (timestamps as names), which sorts as text.
    return [part.zfill(24) if part.isdigit() else part for part in re.findall(r"\.\d+|\d+|\D", path.stem.lower())]
