"""A scene that grows while a robot moves."""

import logging
import math
import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from time import time as wall_time
from typing import Any, Self

import numpy as np
from filelock import FileLock
from numpy.typing import ArrayLike

from spatioroute.errors import SpatioRouteError
from spatioroute.files import expanded
from spatioroute.geometry.poses import Axes, Pose2D, read_pose
from spatioroute.live import stored
from spatioroute.live.frames import LiveFrame
from spatioroute.live.rig import Rig
from spatioroute.live.snapshot import Snapshot
from spatioroute.live.state import TrackerState
from spatioroute.scenes.cameras import to_metres
from spatioroute.scenes.frames import Channels, to_image

log = logging.getLogger(__name__)

_LOST = np.full((4, 4), np.nan)
_LATE = 60  # Seconds.


class LiveScene:
    """A scene to which frames are added as they come. It can be asked about at any time, and from any thread.

    Args:
        name: The name by which the graph and the tools know it.
        intrinsics: The camera's 3x3 matrix in pixels, which frames with poses need.
        up: The world's up direction. It is +z, or +y with Unity's axes.
        axes: The camera's axes in every pose: "opencv", "opengl", "ros" or "unity". By default the depth shows them.
        channels: "bgr" for arrays as OpenCV gives them.
        capacity: How many frames are kept for a model to look at. The map forgets nothing by it.
        mount: The camera's pose on the robot. With it, the poses that are added are the robot's own.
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
        self._instance = uuid.uuid4().hex[:8]
        self.name = name or f"live-{self._instance}"
        self.folder: Path | None = None  # The folder that it was loaded from.
        # A `LiveTracker` holds the lock while it maps, and then replaces the state whole.
        self.tracking, self.tracker_state = threading.Lock(), TrackerState()
        rig = Rig.of(up, axes, mount, channels).with_intrinsics(intrinsics)
        self._snapshot, self._changing = Snapshot(self.name, rig, int(capacity)), threading.Lock()
        # For each folder: the revision on disk when it was last loaded or saved, and the snapshot's revision then.
        self._seen: dict[Path, tuple[str, int]] = {}
        self._warned_late = False

    def __len__(self) -> int:
        return len(self._snapshot.frames)

    def snapshot(self) -> Snapshot:
        """Return the scene as it is now. No later call changes the result."""
        return self._snapshot

    def add(self, image: Any, depth: ArrayLike | None = None, pose: Any = None, time: float | None = None) -> None:
        """Add a frame. The arguments are copied, so the caller may reuse its buffers.

        Args:
            image: A PIL image, a uint8 array or a path.
            depth: A map that is aligned with the image: floats in metres, or integers in millimetres.
            pose: The camera's pose, or with a mount the robot's. None means that tracking is lost.
            time: Seconds on a clock that does not restart. The default is now.
        """
        if time is not None and not (isinstance(time, int | float | np.number) and math.isfinite(time)):
            raise SpatioRouteError(f"A frame's time is a number of seconds, not {time!r}.")
        before, given = self._snapshot, None if pose is None else read_pose(pose)
        picture = to_image(image, channels=before.rig.channels)
        size, stamp = picture.size, wall_time() if time is None else float(time)
        frame = LiveFrame.compress(picture, None if depth is None else to_metres(depth), _LOST)

        def with_frame(snapshot: Snapshot) -> Snapshot:
            if given is None:
                return snapshot.with_frame(frame, stamp)
            rig = snapshot.rig.settled_by(given, size)
            return replace(snapshot, rig=rig).with_frame(replace(frame, pose=rig.camera(given)), stamp)

        self._change(with_frame)
        if isinstance(given, Pose2D) and depth is not None and before.rig.mount is None and not before.frames:
            log.warning("x, y and heading are taken for a level camera's. If it is tilted, pass LiveScene(mount=...).")
        if (late := before.clock.lateness(stamp)) > _LATE and not self._warned_late:
            self._warned_late = True
            log.warning(
                "A frame is %.0f s older than the newest, and is filed in the past. Did the clock restart?", late
            )

    def set_intrinsics(self, intrinsics: ArrayLike) -> None:
        """Give a 3x3 matrix to a scene that was made without one. A scene that has one keeps it."""
        self._change(lambda snapshot: replace(snapshot, rig=snapshot.rig.with_intrinsics(intrinsics)))

    def set_pose(self, pose: Any) -> None:
        """Say where the asker is, until the next frame. The pose is read as `add` reads it, and None means lost."""
        rig, here, stood = self._snapshot.rig, _LOST, None
        if pose is not None and np.isfinite((given := read_pose(pose)).matrix).all():
            stood = rig.on_map(given)
            here = _LOST if stood else rig.camera(given)
        self._change(lambda snapshot: replace(snapshot, here=here, stood=stood))

    def correct(self, line: str) -> None:
        """Keep a line of corrections. `OpenScene.correct` checks it against the map first."""
        self._change(lambda snapshot: replace(snapshot, corrections=(*snapshot.corrections, line)))

    def save(self, folder: str | Path) -> None:
        """Write the scene to a folder in one step, so that a kill leaves the earlier save or this one.

        If the folder holds a scene that this one never loaded or saved, that is kept in a `replaced-` folder inside
        it. If someone else has saved there since this one did, their save stays: this one goes to a `conflict-` folder
        inside it, and a `SpatioRouteError` names that folder.
        """
        (folder := expanded(folder).resolve()).mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".live-scene.lock"):
            state, snapshot = self.tracker_state, self._snapshot  # In this order, the state knows of no later frame.
            on_disk, (seen, saved_at) = stored.revision_in(folder), self._seen.get(folder, (None, None))
            if on_disk and seen and on_disk != seen:
                if snapshot.revision == saved_at:
                    log.warning("%s has a newer save, and this scene has nothing to add, so it was left.", folder)
                    return
                stored.write(conflict := folder / f"conflict-{self._instance}", snapshot, state)
                raise SpatioRouteError(
                    f"Someone else has saved to {folder} since this scene was read from it or saved to it. That save "
                    f"was left as it is, and this scene is in {conflict}. Load the one that you want to go on with."
                )
            if on_disk and not seen:
                stored.set_aside(folder)
            self._seen[folder] = stored.write(folder, snapshot, state), snapshot.revision

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Return the scene that was saved in a folder, with its ids, its history and its corrections."""
        snapshot, state, revision = stored.read(folder := expanded(folder))
        scene = cls(snapshot.name)
        scene._snapshot, scene.tracker_state, scene.folder = snapshot, state, folder
        scene._seen[folder.resolve()] = revision, snapshot.revision
        return scene

    def _change(self, change: Callable[[Snapshot], Snapshot]) -> None:
        with self._changing:
            self._snapshot = replace(change(self._snapshot), revision=self._snapshot.revision + 1)
