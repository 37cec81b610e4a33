"""What reconstruction finds of a scene."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spatioroute.cache import Arrays, from_array, to_array
from spatioroute.geometry import Floats
from spatioroute.scenes.cameras import Cameras, Intrinsics


@dataclass(frozen=True)
class Reconstruction:
    tried: list[int]
    poses: dict[int, Floats]  # By frame, for those that were placed.
    lens: Intrinsics
    depths: dict[int, Floats]
    metric: bool  # Otherwise its scale is an estimate.
    notes: tuple[str, ...] = ()
    swept: bool = True  # Otherwise a model gave its depth.

    def cameras(self, frames: int) -> Cameras:
        poses = np.full((frames, 4, 4), np.nan)
        poses[list(self.poses)] = list(self.poses.values())
        return Cameras(poses, self.lens, self.lens, self.depths.get, self.metric, checked=True, swept=self.swept)

    def arrays(self) -> Arrays:
        record = {"tried": self.tried, "placed": list(self.poses), "metric": self.metric, "notes": self.notes}
        return {
            "record": to_array(record),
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
        )
