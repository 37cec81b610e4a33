"""What reconstruction finds of a scene."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from spatioroute.cache import Arrays, from_array, to_array
from spatioroute.geometry import Floats
from spatioroute.scenes.cameras import Cameras, Intrinsics
from spatioroute.scenes.frames import Source
from spatioroute.scenes.readers.rectify import CameraModel, rectify


def at_one_zoom(taken: Source, zooms: dict[int, Intrinsics]) -> tuple[Source, Intrinsics]:
    """Return the frames in the widest of their cameras, and that camera."""
    return rectify(taken, {index: CameraModel(own) for index, own in zooms.items()})


@dataclass(frozen=True)
class Reconstruction:
    tried: list[int]
    poses: dict[int, Floats]  # By frame, for those that were placed.
    lens: Intrinsics
    depths: dict[int, Floats]
    metric: bool  # Otherwise its scale is an estimate.
    notes: tuple[str, ...] = ()
    swept: bool = True  # Otherwise a model gave its depth.
    zooms: dict[int, Intrinsics] = field(default_factory=dict)  # By frame, the camera that took it, if none was stated.

    def frames(self, taken: Source) -> Source:
        """Return the frames that were reconstructed, as the one camera `lens` sees them."""
        return at_one_zoom(taken, self.zooms)[0] if self.zooms else taken

    def cameras(self, frames: int) -> Cameras:
        poses = np.full((frames, 4, 4), np.nan)
        poses[list(self.poses)] = list(self.poses.values())
        lens, placed = self.lens, len(self.poses) / len(self.tried)
        return Cameras(poses, lens, lens, self.depths.get, self.metric, checked=True, swept=self.swept, placed=placed)

    def arrays(self) -> Arrays:
        record = {"tried": self.tried, "placed": list(self.poses), "metric": self.metric, "notes": self.notes}
        return {
            "record": to_array(record | {"zoomed": list(self.zooms)}),
            "zooms": np.array([own.matrix((1, 1)) for own in self.zooms.values()]),
            "poses": np.array(list(self.poses.values())),
            "lens": self.lens.matrix((1, 1)),
            "depths": np.array([self.depths[index] for index in self.poses], np.float16),
        }

    @classmethod
    def of_arrays(cls, arrays: Arrays) -> Self:
        record = from_array(arrays["record"])
        poses, depths = (
            dict(zip(record["placed"], own, strict=True))
            for own in (arrays["poses"], arrays["depths"].astype(np.float32))
        )
        return cls(
            record["tried"],
            poses,
            Intrinsics.of(arrays["lens"], (1, 1)),
            depths,
            record["metric"],
            tuple(record["notes"]),
            zooms={i: Intrinsics.of(own, (1, 1)) for i, own in zip(record["zoomed"], arrays["zooms"], strict=True)},
        )
