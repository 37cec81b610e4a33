"""Puts the asker on a scene's map."""

from typing import Any

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry.convention import locate
from spatioroute.geometry.poses import Pose, Pose2D, Pose3D, read_known_pose
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.store.opened import OpenScene
from spatioroute.store.sources import Tracked


def locate_asker(scene: OpenScene, mapped: ObjectMap, pose: Any) -> tuple[ObjectMap, Pose | None]:
    """Return the map of the asker's storey, and the asker's x, y and heading on it.

    `mapped` is the scene's map, and `pose` is in any form that `read_pose` takes. With no pose, the asker is a live
    scene's newest camera. If there is none either, the whole map and None are returned.
    """
    source = scene.source
    if pose is not None:
        asker = read_known_pose(pose)
    elif isinstance(source, Tracked) and (here := source.tracker.asker(source.snapshot)):
        asker = here
    else:
        return mapped, None
    if isinstance(asker, Pose3D):
        cameras = source.cameras() if source else None
        own, frames = (cameras.convention, cameras.poses) if cameras else (None, None)
        asker = locate(asker, own, frames, "scene" if isinstance(source, Tracked) else None)
    return _storey(mapped, asker), asker.planar


def _storey(mapped: ObjectMap, asker: Pose2D) -> ObjectMap:
    if asker.height is None and len(mapped.storeys) > 1:
        raise SpatioRouteError(
            f"This scene has {len(mapped.storeys)} storeys, so the pose needs a height in metres: give "
            '{"x": ..., "y": ..., "heading": ..., "height": ...}, --height, or a pose with a rotation.'
        )
    return mapped.storey_at(asker.height)
