"""A live scene on disk: one safetensors file, with a JSON record and each frame's JPEG, depth and pose."""

import logging
import shutil
import tempfile
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from spatioroute.cache import from_array, to_array
from spatioroute.errors import SpatioRouteError
from spatioroute.files import write_atomically
from spatioroute.geometry.poses import Pose2D
from spatioroute.live.frames import LiveFrame
from spatioroute.live.rig import Rig
from spatioroute.live.snapshot import Snapshot
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.readers.folders import SAVED_LIVE

log = logging.getLogger(__name__)

FORMAT = 1
_RIG = ("axes", "channels", "body_quaternions")


def write(folder: Path, now: Snapshot, outdated: list[int], ledger: dict[str, Any]) -> None:
    shots = {shot.number: shot for shot in (*now.shots, *now.keyframes)}
    record = {
        "format": FORMAT,
        **{key: getattr(now, key) for key in ("name", "capacity", "revision", "corrections")},
        **{key: getattr(now.rig, key) for key in ("up", *_RIG)},
        "stood": now.stood and astuple(now.stood),
        "times": {number: shot.time for number, shot in shots.items()},
        "shots": [shot.number for shot in now.shots],
        "keyframes": [[shot.number, now.until[shot.number]] for shot in now.keyframes],
        "outdated": outdated,
        "ledger": ledger,
    }
    arrays: dict[str, Any] = {"intrinsics": now.rig.matrix, "mount": now.rig.mount, "here": now.here}
    arrays["lens"] = now.rig.intrinsics and now.rig.intrinsics.matrix((1, 1))
    for number, shot in shots.items():
        arrays |= {
            f"{number}/jpeg": np.frombuffer(shot.jpeg, np.uint8),
            f"{number}/depth": shot.depth,
            f"{number}/pose": shot.pose,
        }
    arrays["record"] = to_array(record)
    present = {key: np.ascontiguousarray(array) for key, array in arrays.items() if array is not None}
    write_atomically(folder / SAVED_LIVE, safetensors.numpy.save(present))


def set_aside(folder: Path) -> None:
    """Keeps another scene's save, in a folder that `load` opens. A robot may have started without loading it."""
    if (path := folder / SAVED_LIVE).is_file():
        kept = Path(tempfile.mkdtemp(prefix="replaced-", dir=folder))
        shutil.copy2(path, kept)
        log.warning("%s held another scene, which is now in %s.", folder, kept.name)


def read(folder: Path) -> tuple[Snapshot, list[int], dict[str, Any]]:
    if not (path := folder / SAVED_LIVE).is_file():
        raise SpatioRouteError(f"{folder} holds no saved scene: it has no {SAVED_LIVE}.")
    try:
        arrays = safetensors.numpy.load_file(path)
        if (record := from_array(arrays["record"]))["format"] != FORMAT:
            raise SpatioRouteError(f"{path} has format {record['format']}. Upgrade spatioroute-agent.")
        shots = {
            int(n): LiveFrame(
                int(n), time, arrays[f"{n}/jpeg"].tobytes(), arrays.get(f"{n}/depth"), arrays[f"{n}/pose"]
            )
            for n, time in record["times"].items()
        }
        now = Snapshot(
            name=record["name"],
            rig=Rig(
                up=tuple(record["up"]),
                mount=arrays.get("mount"),
                matrix=arrays.get("intrinsics"),
                intrinsics=Intrinsics.of(arrays["lens"], (1, 1)) if "lens" in arrays else None,
                **{key: record[key] for key in _RIG if key in record},
            ),
            capacity=record["capacity"],
            revision=record["revision"],
            shots=tuple(shots[number] for number in record["shots"]),
            keyframes=tuple(shots[number] for number, _ in record["keyframes"]),
            until=dict(record["keyframes"]),
            here=arrays.get("here"),
            stood=Pose2D(*record["stood"]) if record.get("stood") else None,
            corrections=tuple(record["corrections"]),
        )
        return now, record["outdated"], record["ledger"]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise SpatioRouteError(f"{path} is damaged: {error!r}.") from error
