"""RGB-D scans stored as folders: ScanNet's exports, 7-Scenes and TUM."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_json, read_text
from spatioroute.scenes.cameras import Z_UP, Cameras, Floats, Lens, checked_poses, to_metres
from spatioroute.scenes.folders import IMAGES, by_number, listing
from spatioroute.scenes.frames import Stills, to_image

log = logging.getLogger(__name__)
Scan = tuple[Stills, Cameras | None]

RECONSTRUCTION_FILE = "reconstruction.json"
RECONSTRUCTION_FORMAT = 1
_LOST = np.full((4, 4), np.nan)
_TUM_MAX_GAP = 0.05  # Seconds between a colour frame and the depth or pose that it is joined to.


def read_scannet(folder: Path) -> Scan:
    """color/N.jpg, depth/N.png and pose/N.txt. `reconstruct` writes this layout too."""
    colors = listing(folder / "color", IMAGES)
    if not colors:
        raise SpatioRouteError(f"{folder / 'color'} holds no images.")
    if not (poses := listing(folder / "pose", {".txt"})):
        return Stills(colors), None
    intrinsics = (_scannet_intrinsics(folder, "color"), _scannet_intrinsics(folder, "depth"))
    frames, cameras = _join(folder, colors, listing(folder / "depth", {".png", ".pgm"}), poses, intrinsics)
    if (path := folder / RECONSTRUCTION_FILE).exists():
        record = read_json(path)
        if record.get("format") != RECONSTRUCTION_FORMAT:
            raise SpatioRouteError(f"{path} has format {record.get('format')}. Upgrade spatioroute-agent.")
        return frames, replace(cameras, metric=record["metric"])
    return frames, aligned(cameras, folder / f"{folder.resolve().name}.txt")


def read_flat(folder: Path) -> Scan:
    """frame-000000.color.jpg and its siblings: 7-Scenes, or ScanNet's C++ export."""
    files = listing(folder, IMAGES | {".pgm", ".txt"})
    colors, depths, poses = ([p for p in files if f".{kind}." in p.name] for kind in ("color", "depth", "pose"))
    if not poses:
        return Stills(colors), None
    if (info := folder / "_info.txt").exists():
        color, depth = (_setting(info, f"m_calibration{kind}Intrinsic") for kind in ("Color", "Depth"))
        if color is None or depth is None:
            raise SpatioRouteError(f"{info} lacks the colour or depth intrinsics.")
        frames, cameras = _join(folder, colors, depths, poses, (color, depth))
        return frames, aligned(cameras, folder / f"{folder.resolve().name}.txt")
    given = _beside(folder, "camera-intrinsics.txt")
    k = _matrix(given) if given else _pinhole(585, 585, 320, 240)  # 7-Scenes' published default.
    frames, cameras = _join(folder, colors, depths, poses, (k, k))
    gravity = _beside(folder, "gravity-direction.txt")
    return frames, cameras.upright((-_numbers(read_text(gravity), gravity)).tolist() if gravity else None)


def read_tum(folder: Path) -> Scan:
    color_times, color_rows = _tum_table(folder / "rgb.txt", 1)
    present = [(folder / row[0]).is_file() for row in color_rows]
    if not all(present):
        log.warning("%s: %d listed colour frames are missing; skipped.", folder.name, present.count(False))
    colors = [folder / row[0] for row, there in zip(color_rows, present, strict=True) if there]
    if not colors:
        raise SpatioRouteError(f"None of the frames in {folder / 'rgb.txt'} exists.")
    if not (truth := folder / "groundtruth.txt").exists():
        return Stills(colors), None
    times = color_times[present]
    poses = [_tum_pose(row, truth) if row else _LOST for row in _nearest(times, truth, 7)]
    depths = [folder / row[0] if row else None for row in _nearest(times, folder / "depth.txt", 1)]
    given = _beside(folder, "camera-intrinsics.txt")
    freiburg1 = "freiburg1" in folder.resolve().name + read_text(truth)[:300]
    default = _pinhole(517.3, 516.5, 318.6, 255.3) if freiburg1 else _pinhole(525, 525, 319.5, 239.5)
    k = _matrix(given) if given else default
    return Stills(colors), _cameras(folder, colors, depths, poses, (k, k), per_metre=5000)


def aligned(cameras: Cameras, info: Path) -> Cameras:
    """Applies ScanNet's axisAlignment, if the scene's text file has one."""
    alignment = _setting(info, "axisAlignment") if info.is_file() else None
    return cameras.upright(Z_UP) if alignment is None else replace(cameras, poses=alignment @ cameras.poses)


def _join(
    folder: Path, colors: list[Path], depths: list[Path], poses: list[Path], intrinsics: tuple[Floats, Floats]
) -> tuple[Stills, Cameras]:
    """Joins the files by frame number, so that a missing one shifts nothing."""
    color_of, depth_of, pose_of = by_number(colors), by_number(depths), by_number(poses)
    if len(color_of) < len(colors):
        raise SpatioRouteError(f"{folder}: each colour frame needs a number of its own in its name.")
    matrices = [_matrix(pose_of[number], sides=(4,)) if number in pose_of else _LOST for number in color_of]
    return Stills(colors), _cameras(folder, colors, [depth_of.get(n) for n in color_of], matrices, intrinsics)


def _cameras(
    folder: Path,
    colors: list[Path],
    depths: Sequence[Path | None],
    poses: ArrayLike,
    intrinsics: tuple[Floats, Floats],
    per_metre: float = 1000,
) -> Cameras:
    def depth(index: int) -> Floats | None:
        path = depths[index]
        try:
            return None if path is None else to_metres(np.asarray(Image.open(path)), per_metre)
        except (OSError, SpatioRouteError) as error:
            log.warning("Skipping the depth in %s: %s", path, error)
            return None

    first = next((found for index in range(len(depths)) if (found := depth(index)) is not None), None)
    if first is not None and (missing := depths.count(None)):
        log.warning("%s: %d of %d frames have no depth; geometry skips them.", folder.name, missing, len(depths))
    try:
        color_lens = Lens.of(intrinsics[0], to_image(colors[0]).size)
        depth_lens = color_lens if first is None else Lens.of(intrinsics[1], (first.shape[1], first.shape[0]))
        return Cameras(checked_poses(poses), color_lens, depth_lens, depth)
    except SpatioRouteError as error:
        raise SpatioRouteError(f"{folder}: {error}") from error


def _scannet_intrinsics(folder: Path, kind: str) -> Floats:
    places = (folder / "intrinsic" / f"intrinsic_{kind}.txt", folder / f"intrinsics_{kind}.txt")
    if found := next((path for path in places if path.exists()), None):
        return _matrix(found)
    raise SpatioRouteError(f"{folder} has poses but no intrinsics: {places[0]} is missing.")


def _beside(folder: Path, name: str) -> Path | None:
    """7-Scenes keeps a scene's shared files one folder above each sequence."""
    places = [folder / name, *([folder.parent / name] if folder.name.startswith("seq-") else [])]
    return next((path for path in places if path.exists()), None)


def _pinhole(fx: float, fy: float, cx: float, cy: float) -> Floats:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _numbers(text: str, path: Path) -> Floats:
    text = re.sub(r"-?1\.#(INF|IND|QNAN)\d*", "nan", text)  # Visual C++ writes a lost pose this way.
    try:
        return np.array(re.findall(r"[^\s,;]+", re.sub(r"#.*", "", text)), float)
    except ValueError as error:
        raise SpatioRouteError(f"{path} must hold only numbers: {error}") from error


def _matrix(path: Path, text: str | None = None, sides: tuple[int, ...] = (3, 4)) -> Floats:
    numbers = _numbers(read_text(path) if text is None else text, path)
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
    if any(Path(row[1]).is_absolute() or ".." in Path(row[1]).parts for row in rows):
        raise SpatioRouteError(f"{path} names a file outside its own folder.")
    times = _numbers(" ".join(row[0] for row in rows), path)
    order = np.argsort(times, kind="stable")
    return times[order], [rows[index][1:] for index in order]


def _nearest(times: Floats, path: Path, columns: int) -> list[list[str] | None]:
    if not path.exists():
        return [None] * len(times)
    others, rows = _tum_table(path, columns)
    nearest = np.rint(np.interp(times, others, np.arange(len(others)))).astype(int)
    return [rows[i] if abs(others[i] - t) <= _TUM_MAX_GAP else None for i, t in zip(nearest, times, strict=True)]


def _tum_pose(row: list[str], path: Path) -> Floats:
    from scipy.spatial.transform import Rotation  # Slow to import, and only TUM needs it.

    numbers = _numbers(" ".join(row), path)
    if len(numbers) != 7 or not np.linalg.norm(numbers[3:]) > 0:
        return _LOST
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(numbers[3:]).as_matrix(), numbers[:3]
    return pose
