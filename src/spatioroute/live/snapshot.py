"""A live scene at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose
from spatioroute.live.frames import LiveFrame, scene_of
from spatioroute.scenes.cameras import Intrinsics
from spatioroute.scenes.scene import Scene


@dataclass(frozen=True, eq=False)
class Snapshot:
    name: str
    intrinsics: Floats | None  # As they were given.
    up: tuple[float, ...]
    capacity: int
    mount: Floats | None
    revision: int = 0  # It counts the changes, and numbers the frames.
    lens: Intrinsics | None = None  # Known from the first frame with a pose.
    shots: tuple[LiveFrame, ...] = ()  # For a model to look at, oldest first.
    keyframes: tuple[LiveFrame, ...] = ()  # For the map.
    until: Mapping[int, float] = field(default_factory=dict)  # When each keyframe's view was last seen unchanged.
    here: Floats | None = None  # The newest camera, with NaN if its pose is lost.
    stood: Pose | None = None  # Where the asker was since said to be, if that was given in the frame of the map.
    corrections: tuple[str, ...] = ()

    @cached_property
    def scene(self) -> Scene | None:
        return scene_of(self.shots, self.lens, self.up, self.name) if self.shots else None

    @cached_property
    def mapped_scene(self) -> Scene:
        return self.first_keyframes(len(self.keyframes))

    def first_keyframes(self, count: int) -> Scene:
        return scene_of(self.keyframes[:count], self.lens, self.up, self.name)
