"""Turns a box in a picture into a place in the room."""

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Box
from spatioroute.mapping.closeups import turn_boxes
from spatioroute.mapping.tracking.views import GRID, View, on_grid
from spatioroute.scenes.scene import Scene

_THINNEST = 0.03  # Metres.


def locate_box(scene: Scene, frame: int, box: Floats) -> Box:
    """Return the bounds, in the cameras' world, of what a box holds in one upright frame, without its background."""
    # The other tools do not wait for SciPy to load.
    from spatioroute.mapping.tracking.evidence import sample_box
    from spatioroute.mapping.tracking.surfaces import Surfaces
    from spatioroute.mapping.tracking.tracks import seed_points

    cameras = scene.cameras
    assert cameras is not None
    if frame not in cameras.tracked or (depth := cameras.depth(frame)) is None:
        placed = f"frames {cameras.tracked[0]} to {cameras.tracked[-1]}"
        raise SpatioRouteError(f"Frame {frame} has no pose or no depth. Only some of {placed} have both.")
    depth = on_grid(depth, cameras.depth_intrinsics, cameras.color_intrinsics)
    view = View(frame, cameras.poses[frame], cameras.color_intrinsics, depth, np.zeros((GRID, GRID, 3), np.uint8))
    stored = turn_boxes(box, scene.count_turns(frame))
    if (sample := sample_box(view.points(), Surfaces.of(view), stored)) is None:
        raise SpatioRouteError(f"Frame {frame} has no depth in that box. Try a larger box, or another frame.")
    low, high = np.percentile(seed_points(view, stored, *sample), [2, 98], axis=0)
    return Box.between(low, np.maximum(high, low + _THINNEST))
