"""A scene as it can be measured: itself, or its reconstruction, which is made once."""

from spatioroute.cache import ARRAYS, Arrays, Cache, from_array, to_array
from spatioroute.mapping.reconstruction.result import Reconstruction
from spatioroute.mapping.reconstruction.sfm import LEAST_FRAMES, ReconstructionError, has_colmap
from spatioroute.scenes.scene import Scene

_METHOD = 2  # In the cache key. Raise it when a change gives other poses or depth.


def may_be_measured(scene: Scene) -> bool:
    """As far as can be told at once."""
    return scene.mappable or (len(scene) >= LEAST_FRAMES and (scene.stated is not None or has_colmap()))


def measurable(scene: Scene, cache: Cache) -> Scene:
    """Raises `ReconstructionError`, which is cached too."""
    if scene.mappable:
        return scene

    def build() -> Scene | str:
        if "failure" in (arrays := _reconstruction(scene, cache)):
            return str(from_array(arrays["failure"]))
        result = Reconstruction.of_arrays(arrays)
        posed = scene.with_cameras(result.cameras(len(scene)), [*scene.notes, *result.notes])
        posed.frames = result.frames(scene.frames)
        return posed

    if isinstance(found := cache.get(("measurable", scene.version), build), str):
        raise ReconstructionError(found)
    return found


def _reconstruction(scene: Scene, cache: Cache) -> Arrays:
    def build() -> Arrays:
        from spatioroute.mapping.reconstruction.completing import completed  # It waits for SciPy to load.

        try:
            return completed(scene).arrays()
        except ReconstructionError as error:
            return {"failure": to_array(str(error))}

    return cache.get(("reconstruction", _METHOD, scene.stamp or scene.version), build, ARRAYS if scene.stamp else None)
