"""RGB-D scans stored as folders: ScanNet's exports, 7-Scenes and TUM."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_json, read_text
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import MOSTLY, Z_UP, pose_matrices
from spatioroute.scenes.cameras import Cameras, Intrinsics
from spatioroute.scenes.frames import Stills
from spatioroute.scenes.readers.folders import IMAGES, listing, number_in
from spatioroute.scenes.readers.posed import Capture, numbers_in, within

log = logging.getLogger(__name__)
T = TypeVar("T")
Scan = tuple[Stills, Cameras | None]

RECONSTRUCTION_FILE = "reconstruction.json"
RECONSTRUCTION_FORMAT = 1
_LOST = np.full((4, 4), np.nan)
SUBFOLDERS = {
    "color": ("color", "colour", "rgb", "images"),
    "depth": ("depth", "depths"),
    "pose": ("pose", "poses"),
    "intrinsic": ("intrinsic", "intrinsics"),
}
_SHARED_FILES = ("camera-intrinsics.txt", "gravity-direction.txt")
_DEPTHS = {".png", ".pgm", ".tif", ".tiff", ".npy"}
_MAX_GAP = 0.05  # Seconds between a colour frame and the depth or pose that it is joined to.
_LEAST_TIMESTAMP = 1e9


def subfolder(folder: Path, kind: str) -> Path | None:
    return next((folder / name for name in SUBFOLDERS[kind] if (folder / name).is_dir()), None)


def companions(path: Path) -> list[Path]:
    """The files outside a scene's own path that a reader may open."""
    if path.suffix.lower() == ".sens":
        return [path.with_suffix(".txt")]
    # 7-Scenes keeps a scene's shared files one folder above each sequence.
    return [path.parent / name for name in _SHARED_FILES] if path.name.startswith("seq-") else []


def read_scannet(folder: Path) -> Scan:
    """color/N.jpg, depth/N.png and pose/N.txt. `reconstruct` writes this layout too."""
    colors, depths, poses = (
        listing(found, suffixes) if (found := subfolder(folder, kind)) else []
        for kind, suffixes in (("color", IMAGES), ("depth", _DEPTHS), ("pose", {".txt"}))
    )
    if not colors:
        raise SpatioRouteError(f"{subfolder(folder, 'color')} holds no images.")
    if not poses:
        if subfolder(folder, "depth") or subfolder(folder, "pose"):
            log.warning("%s has no pose/N.txt files, so it is read as plain pictures.", folder)
        return Stills(colors), None
    if not depths and not (folder / RECONSTRUCTION_FILE).exists():
        log.warning("%s has no depth/N.png, .pgm, .tif or .npy files, so depth must come from its pictures.", folder)
    intrinsics = (_scannet_intrinsics(folder, "color"), _scannet_intrinsics(folder, "depth"))
    frames, cameras = _join(folder, colors, depths, poses, intrinsics)
    if (path := folder / RECONSTRUCTION_FILE).exists():
        record = read_json(path)
        if record.get("format") != RECONSTRUCTION_FORMAT:
            raise SpatioRouteError(f"{path} has format {record.get('format')}. Upgrade spatioroute-agent.")
        known = {
            "metric": record["metric"],
            "swept": record.get("swept", False),
            "placed": len(cameras.tracked) / len(frames),
        }
        return frames, replace(cameras, checked=True, **known)
    return frames, aligned(cameras, folder / f"{folder.resolve().name}.txt")


def read_posed_images(folder: Path) -> Scan:
    """mmdetection3d's N.jpg, N.png and N.txt. Its intrinsic.txt is the colour camera's, which depth is aligned to."""
    poses = [path for path in listing(folder, {".txt"}) if path.stem.isdigit()]
    colors, depths, k = listing(folder, {".jpg"}), listing(folder, {".png"}), _matrix(folder / "intrinsic.txt")
    frames, cameras = _join(folder, colors, depths, poses, (k, k))
    return frames, aligned(
        replace(cameras, depth_intrinsics=cameras.color_intrinsics), folder / f"{folder.resolve().name}.txt"
    )


def read_flat(folder: Path) -> Scan:
    """frame-000000.color.jpg and its siblings: 7-Scenes, or ScanNet's C++ export."""
    files = listing(folder, IMAGES | _DEPTHS | {".txt"})
    colors, depths, poses = ([p for p in files if f".{kind}." in p.name] for kind in ("color", "depth", "pose"))
    if not poses:
        return Stills(colors), None
    if (info := folder / "_info.txt").exists():
        color, depth = (_setting(info, f"m_calibration{kind}Intrinsic") for kind in ("Color", "Depth"))
        if color is None or depth is None:
            raise SpatioRouteError(f"{info} lacks the colour or depth intrinsics.")
        frames, cameras = _join(folder, colors, depths, poses, (color, depth))
        return frames, aligned(cameras, folder / f"{folder.resolve().name}.txt")
    # 7-Scenes publishes only its Kinect's depth camera, and its colour frames are not aligned to that.
    kinect_depth, kinect_color = _pinhole(585, 585, 320, 240), _pinhole(525, 525, 320, 240)
    k = _matrix(given) if (given := _beside(folder, "camera-intrinsics.txt")) else kinect_depth
    frames, cameras = _join(
        folder, colors, depths, poses, (kinect_color if np.allclose(k[:3, :3], kinect_depth) else k, k)
    )
    gravity = _beside(folder, "gravity-direction.txt")
    return frames, replace(cameras, up=(-numbers_in(gravity)).tolist() if gravity else None)


def read_tum(folder: Path) -> Scan:
    color_times, color_rows = _tum_table(folder / "rgb.txt", 1)
    present = [within(folder, row[0]).is_file() for row in color_rows]
    if not all(present):
        log.warning("%s: %d listed colour frames are missing; skipped.", folder.name, present.count(False))
    colors = [within(folder, row[0]) for row, there in zip(color_rows, present, strict=True) if there]
    if not colors:
        raise SpatioRouteError(f"None of the frames in {folder / 'rgb.txt'} exists.")
    if not (truth := folder / "groundtruth.txt").exists():
        return Stills(colors), None
    times = color_times[present]
    poses = [_tum_pose(row, truth) if row else _LOST for row in _tum_rows(times, truth, 7)]
    depths = [within(folder, row[0]) if row else None for row in _tum_rows(times, folder / "depth.txt", 1)]
    given = _beside(folder, "camera-intrinsics.txt")
    freiburg1 = "freiburg1" in folder.resolve().name + read_text(truth)[:300]
    default = _pinhole(517.3, 516.5, 318.6, 255.3) if freiburg1 else _pinhole(525, 525, 319.5, 239.5)
    k = _matrix(given) if given else default
    return _cameras(folder, colors, depths, poses, (k, k), per_metre=5000)


def aligned(cameras: Cameras, info: Path) -> Cameras:
    """Applies ScanNet's axisAlignment, if the scene's text file has one."""
    alignment = _setting(info, "axisAlignment") if info.is_file() else None
    return cameras if alignment is None else replace(cameras.moved(alignment), up=Z_UP)


def _join(
    folder: Path, colors: list[Path], depths: list[Path], poses: list[Path], intrinsics: tuple[Floats, Floats]
) -> tuple[Stills, Cameras]:
    """Joins the files by frame number or timestamp, so that a missing one shifts nothing."""
    numbers = [number for path in colors if (number := number_in(path)) is not None]
    if len(set(numbers)) < len(colors):
        raise SpatioRouteError(f"{folder}: each colour frame needs a number of its own in its name.")
    return _cameras(folder, colors, _matching(numbers, depths), _poses(_matching(numbers, poses)), intrinsics)


def _matching(numbers: list[float], paths: list[Path]) -> list[Path | None]:
    named = sorted((number, path) for path in paths if (number := number_in(path)) is not None)
    if not named:
        return [None] * len(numbers)
    # Timestamps may be in seconds or in nanoseconds, so they are near when under half a frame's time apart.
    counted = all(number.is_integer() and number < _LEAST_TIMESTAMP for number in numbers)
    gap = 0 if counted or len(numbers) < 2 else float(np.median(np.diff(sorted(numbers)))) / 2
    gap = min(gap, _MAX_GAP) if numbers[0] < 10 * _LEAST_TIMESTAMP else gap
    return _nearest(np.array(numbers), np.array([number for number, _ in named]), [path for _, path in named], gap)


def _poses(paths: list[Path | None]) -> list[Floats]:
    """A file that holds no pose loses its frame. If most do, they are in some other form."""
    poses, faults = [], []
    for path in paths:
        try:
            poses.append(_pose(path) if path else _LOST)
        except SpatioRouteError as error:
            poses.append(_LOST)
            faults.append(error)
    if len(faults) > len(paths) * MOSTLY:
        raise faults[0]
    if faults:
        log.warning("Skipped %d of %d frames, whose pose cannot be read. %s", len(faults), len(paths), faults[0])
    return poses


def _pose(path: Path) -> Floats:
    numbers = numbers_in(path)
    if len(numbers) not in (12, 16):
        raise SpatioRouteError(f"{path} holds {len(numbers)} numbers, not a 4x4 or 3x4 matrix with decimal points.")
    return np.append(numbers, [0, 0, 0, 1])[:16].reshape(4, 4)


def _cameras(
    folder: Path,
    colors: list[Path],
    depths: Sequence[Path | None],
    poses: ArrayLike,
    intrinsics: tuple[Floats, Floats],
    per_metre: float = 1000,
) -> tuple[Stills, Cameras]:
    frames = Stills(colors)
    try:
        color = Intrinsics.of(intrinsics[0], frames.size)
    except SpatioRouteError as error:
        raise SpatioRouteError(f"{folder}: {error}") from error
    return frames, Capture(frames, poses, color, depths, depth_matrix=intrinsics[1], per_metre=per_metre).cameras(
        folder.name
    )


def _scannet_intrinsics(folder: Path, kind: str) -> Floats:
    inner = subfolder(folder, "intrinsic") or folder / "intrinsic"
    places = (inner / f"intrinsic_{kind}.txt", folder / f"intrinsics_{kind}.txt")
    if found := next((path for path in places if path.exists()), None):
        return _matrix(found)
    raise SpatioRouteError(f"{folder} has poses but no intrinsics: {places[0]} is missing.")


def _beside(folder: Path, name: str) -> Path | None:
    places = [folder / name, *(path for path in companions(folder) if path.name == name)]
    return next((path for path in places if path.exists()), None)


def _pinhole(fx: float, fy: float, cx: float, cy: float) -> Floats:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _matrix(path: Path, text: str | None = None, sides: tuple[int, ...] = (3, 4)) -> Floats:
    numbers = numbers_in(path, text)
    side = round(len(numbers) ** 0.5)
    if side not in sides or side**2 != len(numbers):
        wanted = " or ".join(f"{n}x{n}" for n in sides)
        raise SpatioRouteError(f"{path} holds {len(numbers)} numbers, not a {wanted} matrix with decimal points.")
    return numbers.reshape(side, side)


def _setting(path: Path, name: str) -> Floats | None:
    match = re.search(rf"^\s*{name}\s*=(.*)", read_text(path), re.MULTILINE)
    return _matrix(path, match[1], sides=(4,)) if match else None


def _tum_table(path: Path, columns: int) -> tuple[Floats, list[list[str]]]:
    """Times, in order, and the columns that follow each."""
    lines = (line.strip() for line in read_text(path).splitlines())
    rows = [line.split(maxsplit=columns) for line in lines if line and not line.startswith("#")]
    if not rows or any(len(row) != columns + 1 for row in rows):
        raise SpatioRouteError(f"Each line of {path} must hold a time and {columns} more value(s).")
    times = numbers_in(path, " ".join(row[0] for row in rows))
    order = np.argsort(times, kind="stable")
    return times[order], [rows[index][1:] for index in order]


def _tum_rows(times: Floats, path: Path, columns: int) -> list[list[str] | None]:
    if not path.exists():
        return [None] * len(times)
    return _nearest(times, *_tum_table(path, columns), _MAX_GAP)


def _nearest(times: Floats, others: Floats, rows: list[T], gap: float) -> list[T | None]:
    """For each time, the row whose own time is nearest, if it is within `gap`."""
    nearest = np.rint(np.interp(times, others, np.arange(len(others)))).astype(int)
    return [rows[i] if abs(others[i] - t) <= gap else None for i, t in zip(nearest, times, strict=True)]


def _tum_pose(row: list[str], path: Path) -> Floats:
    numbers = numbers_in(path, " ".join(row))
    return pose_matrices(numbers[None, :3], numbers[None, 3:])[0] if len(numbers) == 7 else _LOST
