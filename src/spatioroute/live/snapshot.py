"""A live scene at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose2D
from spatioroute.live.frames import LiveFrame, scene_of
from spatioroute.live.rig import Rig
from spatioroute.scenes.scene import Scene


@dataclass(frozen=True, eq=False)
class Snapshot:
    name: str
    rig: Rig
    capacity: int
    revision: int = 0  # It counts the changes, and numbers the frames.
    shots: tuple[LiveFrame, ...] = ()  # For a model to look at, oldest first.
    keyframes: tuple[LiveFrame, ...] = ()  # For the map.
    until: Mapping[int, float] = field(default_factory=dict)  # When each keyframe's view was last seen unchanged.
    here: Floats | None = None  # The newest camera, with NaN if its pose is lost.
    stood: Pose2D | None = None  # Where the asker was since said to be.
    corrections: tuple[str, ...] = ()

    @cached_property
    def scene(self) -> Scene | None:
        return scene_of(self.shots, self.rig, self.name) if self.shots else None

    @cached_property
    def mapped_scene(self) -> Scene:
        return self.first_keyframes(len(self.keyframes))

    def first_keyframes(self, count: int) -> Scene:
        return scene_of(self.keyframes[:count], self.rig, self.name)
