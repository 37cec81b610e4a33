"""A scene that grows while a robot moves."""

import logging
import math
import threading
import time as clock
import uuid
from bisect import insort
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from spatioroute.errors import SpatioRouteError
from spatioroute.files import expanded
from spatioroute.geometry.convention import is_upright
from spatioroute.geometry.poses import FORWARD_CAMERA, Z_UP, Axes, Pose2D, read_pose
from spatioroute.live import stored
from spatioroute.live.frames import LiveFrame
from spatioroute.live.log import Log
from spatioroute.live.rig import Rig
from spatioroute.live.snapshot import Snapshot
from spatioroute.scenes.cameras import to_metres, viewpoints
from spatioroute.scenes.frames import Channels, to_image

logger = logging.getLogger(__name__)

_LOST = np.full((4, 4), np.nan)
_LATE, _OTHER_CLOCK = 60, 1e8  # Seconds.
_LATEST = 1e11  # Seconds. Today's date is past this in milliseconds.


class LiveScene:
    """Add frames as they come, and ask about it like any scene. See `Scene` for the units.

    A model is shown frames from among `capacity`: past that, the one most like another is dropped. The map forgets
    nothing by that. With `mount`, the camera's pose on the robot, the poses that are added are the robot's own.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        intrinsics: ArrayLike | None = None,
        up: Sequence[float] | None = None,
        axes: Axes | None = None,
        channels: Channels = "rgb",
        capacity: int = 64,
        mount: Any = None,
    ) -> None:
        if capacity < 2:
            raise SpatioRouteError("A live scene needs a capacity of at least 2 frames.")
        self.name = name or f"live-{uuid.uuid4().hex[:8]}"
        self.ledger: dict[str, Any] = {}  # What its map remembers. The mapping owns it, and replaces it whole.
        self.folder: Path | None = None  # That it was loaded from.
        self._homes: set[Path] = set()  # The folders whose save is its own.
        self._shots: list[LiveFrame] = []
        self._warned_late = False
        self._log, self._lock = Log(), threading.Lock()
        self._now = Snapshot(
            name=self.name,
            rig=Rig.of(up, axes, mount, channels).with_intrinsics(intrinsics),
            capacity=int(capacity),
        )

    def __len__(self) -> int:
        return len(self._shots)

    def add(self, image: Any, depth: ArrayLike | None = None, pose: Any = None, time: float | None = None) -> None:
        """Copies its arguments, so the caller may reuse its buffers. `time` is in seconds: by default, now."""
        rig, pose = self._now.rig, None if pose is None else read_pose(pose)
        picture = to_image(image, channels=rig.channels)
        rig = rig if pose is None else rig.settled_by(pose, picture.size)
        lens, camera = rig.intrinsics, _LOST if pose is None else rig.camera(pose)
        if time is not None and not (isinstance(time, int | float | np.number) and math.isfinite(time)):
            raise SpatioRouteError(f"A frame's time is a number of seconds, not {time!r}.")
        if time is not None:
            self._check_clock(float(time))
        if depth is not None and rig.mount is None and not self._shots and isinstance(pose, Pose2D):
            logger.warning(
                "x, y and heading are taken for a level camera's. If it is tilted, pass LiveScene(mount=...)."
            )
        metres = None if depth is None else to_metres(depth)
        shot = LiveFrame.of(0, clock.time() if time is None else float(time), picture, metres, camera)
        with self._lock:
            shot = replace(shot, number=self._now.revision)
            insort(self._shots, shot, key=lambda kept: kept.time)
            if len(self._shots) > self._now.capacity:
                del self._shots[self._most_redundant()]
            if lens and shot.can_be_mapped:
                self._log.add(shot, lens)
            asker = {"here": shot.pose, "stood": None} if shot is self._shots[-1] else {}
            keyframes, until = tuple(self._log.shots), dict(self._log.until)
            self._change(
                shots=tuple(self._shots),
                keyframes=keyframes,
                until=until,
                rig=self._now.rig if pose is None else rig,
                **asker,
            )

    def set_intrinsics(self, intrinsics: ArrayLike) -> None:
        """For a scene that was made without them. Once it has them, they stay."""
        with self._lock:
            self._change(rig=self._now.rig.with_intrinsics(intrinsics))

    def set_pose(self, pose: Any) -> None:
        """Where the asker is, until the next frame. None says that it is lost."""
        rig, camera, stood = self._now.rig, _LOST, None
        if pose is not None and np.isfinite((given := read_pose(pose)).matrix).all():
            camera, body = rig.camera(given), given.matrix @ FORWARD_CAMERA
            if isinstance(given, Pose2D):
                stood = given if rig.mount is None else None
            elif rig.mount is None and rig.up == Z_UP and not (rig.axes or given.axes) and is_upright(body, "ros"):
                stood = Pose2D.of_camera(body) if given.from_quaternion else None
        with self._lock:
            self._change(here=camera, stood=stood)

    def correct(self, line: str) -> None:
        """Keeps a line of corrections. `OpenScene.correct` checks it against the map first."""
        with self._lock:
            self._change(corrections=(*self._now.corrections, line))

    def snapshot(self) -> Snapshot:
        """All of it as it is now, which no later call changes."""
        return self._now

    def save(self, folder: str | Path) -> None:
        """Replaces its earlier save in one step, so that a kill leaves the old one or the new."""
        if (place := expanded(folder).resolve()) not in self._homes:
            stored.set_aside(place)
        ledger = self.ledger  # First, since it must not know of frames that are not saved.
        with self._lock:
            now, outdated = self._now, list(self._log.outdated)
        stored.write(place, now, outdated, ledger)
        self._homes.add(place)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        now, outdated, ledger = stored.read(expanded(folder))
        scene = cls(now.name)
        scene._now, scene._shots, scene.ledger = now, list(now.shots), ledger
        scene.folder, scene._homes = expanded(folder), {expanded(folder).resolve()}
        scene._log = Log(list(now.keyframes), dict(now.until), outdated)
        return scene

    def _check_clock(self, time: float) -> None:
        """A frame of another clock would be filed in the past, and the scene would never learn from it."""
        if abs(time) > _LATEST:
            raise SpatioRouteError(f"A frame's time is in seconds, and {time:g} seems to be in a smaller unit.")
        late = shots[-1].time - time if (shots := self._now.shots) else 0
        if late > _OTHER_CLOCK:
            raise SpatioRouteError(f"The time {time:g} is years before the scene's newest frame. Keep to one clock.")
        if late > _LATE and not self._warned_late:
            self._warned_late = True
            logger.warning(
                "A frame is %.0f s older than the newest, and is filed in the past. Did the clock restart?", late
            )

    def _change(self, **fields: Any) -> None:
        self._now = replace(self._now, revision=self._now.revision + 1, **fields)

    def _most_redundant(self) -> int:
        """Never the newest. With poses, the older of the two nearest views; else the most crowded in time."""
        views = viewpoints(np.array([shot.pose for shot in self._shots]))
        if len(lost := np.flatnonzero(np.isnan(views[:-1, 0]))) < len(views) / 2:
            if len(lost):
                return int(lost[0])
            gaps = np.nan_to_num(np.linalg.norm(views[:, None] - views, axis=2), nan=np.inf)
            return int((gaps + np.tril(np.full_like(gaps, np.inf))).min(axis=1).argmin())
        numbers = np.array([shot.number for shot in self._shots])
        return int(np.abs(numbers[2:] - numbers[:-2]).argmin()) + 1
