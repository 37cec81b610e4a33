"""A scene that grows while a robot moves."""

import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.scenes.cameras import Z_UP, Floats, Intrinsics, checked_poses, to_metres, viewpoints
from spatioroute.scenes.frames import to_image
from spatioroute.scenes.scene import Scene


@dataclass(frozen=True, eq=False)
class _Shot:
    number: int
    image: Image.Image
    depth: Floats | None
    pose: Floats


class LiveScene:
    """Add frames as they come, and ask about it like any scene. See `Scene` for the units.

    It keeps at most `capacity` frames: past that, the one most like the frame after it is dropped.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        intrinsics: ArrayLike | None = None,
        up: Sequence[float] = Z_UP,
        capacity: int = 64,
    ) -> None:
        if capacity < 2:
            raise SpatioRouteError("A live scene needs a capacity of at least 2 frames.")
        self.name = name or f"live-{uuid.uuid4().hex[:8]}"
        self._intrinsics, self._up, self._capacity = intrinsics, up, capacity
        self._shots: list[_Shot] = []
        self._snapshot: Scene | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._shots)

    def add(self, image: Any, depth: ArrayLike | None = None, pose: ArrayLike | None = None) -> None:
        """Copies its arguments, so the caller may reuse its buffers."""
        picture = to_image(image)
        if pose is not None:
            if self._intrinsics is None:
                raise SpatioRouteError("To add poses, create the LiveScene with intrinsics.")
            Intrinsics.of(self._intrinsics, picture.size)
        checked = np.full((4, 4), np.nan) if pose is None else checked_poses(np.asarray(pose)[None])[0]
        metres = None if depth is None else to_metres(depth)
        with self._lock:
            number = self._shots[-1].number + 1 if self._shots else 0
            self._shots.append(_Shot(number, picture, metres, checked))
            if len(self._shots) > self._capacity:
                del self._shots[self._most_redundant()]
            self._snapshot = None

    def snapshot(self) -> Scene:
        """The frames kept so far, as a scene that no longer changes."""
        with self._lock:
            if self._snapshot is None:
                posed = self._intrinsics is not None
                self._snapshot = Scene(
                    [shot.image for shot in self._shots],
                    depths=[shot.depth for shot in self._shots] if posed else None,
                    poses=[shot.pose for shot in self._shots] if posed else None,
                    intrinsics=self._intrinsics,
                    up=self._up,
                    name=self.name,
                )
            return self._snapshot

    def _most_redundant(self) -> int:
        """Never the newest. With poses, the older of the two nearest views; else the most crowded in time."""
        views = viewpoints(np.array([shot.pose for shot in self._shots]))
        if len(lost := np.flatnonzero(np.isnan(views[:-1, 0]))) < len(views) / 2:
            if len(lost):
                return int(lost[0])
            gaps = np.nan_to_num(np.linalg.norm(views[:, None] - views, axis=2), nan=np.inf)
            return int((gaps + np.tril(np.full_like(gaps, np.inf))).min(axis=1).argmin())
        numbers = np.array([shot.number for shot in self._shots])
        return int((numbers[2:] - numbers[:-2]).argmin()) + 1
