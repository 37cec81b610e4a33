"""A live scene on disk: one safetensors file, with a JSON record and each frame's JPEG, depth and pose."""

import contextlib
import logging
import shutil
import tempfile
import uuid
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from spatioroute.cache import digest, from_array, to_array
from spatioroute.errors import SpatioRouteError
from spatioroute.files import write_atomically
from spatioroute.geometry.poses import Pose2D
from spatioroute.live.clock import Clock, Tick
from spatioroute.live.frames import LiveFrame
from spatioroute.live.rig import Rig
from spatioroute.live.snapshot import Snapshot
from spatioroute.live.state import TrackerState
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.readers.folders import SAVED_LIVE

log = logging.getLogger(__name__)

FORMAT = 2
_RIG = ("axes", "channels", "body_quaternions")
_SNAPSHOT = ("name", "capacity", "revision", "confirming", "dropped")


def write(folder: Path, snapshot: Snapshot, state: TrackerState) -> str:
    """Replace the folder's save in one step, and return the new one's revision, as `revision_in` would."""
    frames, rig = {frame.number: frame for frame in (*snapshot.frames, *snapshot.keyframes)}, snapshot.rig
    record = {
        "format": FORMAT,
        **{key: getattr(snapshot, key) for key in (*_SNAPSHOT, "corrections", "outdated")},
        **{key: getattr(rig, key) for key in (*_RIG, "up")},
        "clock": astuple(snapshot.clock),
        "stood": snapshot.stood and astuple(snapshot.stood),
        "times": {number: frame.time for number, frame in frames.items()},
        "frames": [frame.number for frame in snapshot.frames],
        "keyframes": [[frame.number, snapshot.until[frame.number]] for frame in snapshot.keyframes],
        "tracker": state.model_dump(mode="json"),
        "save": uuid.uuid4().hex,  # Two saves may differ in their pictures alone.
    }
    arrays: dict[str, Any] = {
        "record": to_array(record),
        "intrinsics": rig.matrix,
        "lens": rig.intrinsics and rig.intrinsics.matrix((1, 1)),
        "mount": rig.mount,
        "here": snapshot.here,
    }
    for number, frame in frames.items():
        jpeg = np.frombuffer(frame.jpeg, np.uint8)
        arrays |= {f"{number}/jpeg": jpeg, f"{number}/depth": frame.depth, f"{number}/pose": frame.pose}
    present = {key: np.ascontiguousarray(array) for key, array in arrays.items() if array is not None}
    write_atomically(folder / SAVED_LIVE, safetensors.numpy.save(present))
    return digest(arrays["record"].tobytes())


def read(folder: Path) -> tuple[Snapshot, TrackerState, str]:
    """Return what the folder's save holds, and its revision."""
    if not (path := folder / SAVED_LIVE).is_file():
        raise SpatioRouteError(f"{folder} holds no saved scene: it has no {SAVED_LIVE}.")
    try:
        arrays = safetensors.numpy.load_file(path)
        record = from_array(arrays["record"])
        record = _from_format_1(record) if record["format"] == 1 else record
        if record["format"] != FORMAT:
            raise SpatioRouteError(f"{path} has format {record['format']}. Upgrade spatioroute-agent.")
        state = TrackerState.model_validate(record["tracker"])
        return _snapshot(record, arrays), state, digest(arrays["record"].tobytes())
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise SpatioRouteError(f"{path} is damaged: {error!r}.") from error


def revision_in(folder: Path) -> str | None:
    """Return a text that names the folder's save, without reading its frames. It is None if there is no save."""
    if not (path := folder / SAVED_LIVE).is_file():
        return None
    with contextlib.suppress(safetensors.SafetensorError), safetensors.safe_open(path, "numpy") as opened:
        return digest(opened.get_tensor("record").tobytes())
    return "damaged"


def set_aside(folder: Path) -> None:
    """Copy the folder's save into a new folder inside it, which `read` opens."""
    kept = Path(tempfile.mkdtemp(prefix="replaced-", dir=folder))
    shutil.copy2(folder / SAVED_LIVE, kept)
    log.warning("%s held another scene, which is now in %s.", folder, kept.name)


def _snapshot(record: dict[str, Any], arrays: dict[str, Any]) -> Snapshot:
    frames = {
        int(n): LiveFrame(int(n), time, arrays[f"{n}/jpeg"].tobytes(), arrays.get(f"{n}/depth"), arrays[f"{n}/pose"])
        for n, time in record["times"].items()
    }
    ticks, tied = record["clock"]
    return Snapshot(
        **{key: record[key] for key in _SNAPSHOT},
        rig=Rig(
            **{key: record[key] for key in _RIG},
            up=tuple(record["up"]),
            mount=arrays.get("mount"),
            matrix=arrays.get("intrinsics"),
            intrinsics=Intrinsics.of(arrays["lens"], (1, 1)) if "lens" in arrays else None,
        ),
        clock=Clock(tuple(Tick(*tick) for tick in ticks), tied),
        corrections=tuple(record["corrections"]),
        frames=tuple(frames[number] for number in record["frames"]),
        here=arrays.get("here"),
        stood=Pose2D(*record["stood"]) if record.get("stood") else None,
        keyframes=tuple(frames[number] for number, _ in record["keyframes"]),
        until=dict(record["keyframes"]),
        outdated=tuple(record["outdated"]),
    )


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Return a record of format 1 in format 2, which adds the rig's axes, the clock and the jumps."""
    times, ledger = record["times"], record["ledger"]
    ticks = [(times[str(number)], times[str(number)], number) for number in record["shots"][-2:]]
    mapped = ledger.get("mapped", -1)
    tracker = {"identities": {"entries": ledger.get("entries", {})}, "jumps": {"checked": mapped}, "mapped": mapped}
    added = {"axes": None, "channels": "rgb", "body_quaternions": None, "confirming": 0, "dropped": 0}
    return added | record | {"format": 2, "frames": record["shots"], "clock": (ticks, False), "tracker": tracker}
