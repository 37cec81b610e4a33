"""The map of a scene that does not change. It is built once, and cached."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from spatioroute.cache import ARRAYS, Arrays, Cache, from_array, to_array
from spatioroute.errors import SpatioRouteError
from spatioroute.mapping import METHOD_VERSION
from spatioroute.mapping.floor.plan import FloorPlan
from spatioroute.mapping.objects import Object, ObjectMap, numbered
from spatioroute.mapping.reconstruction.scale import by_furniture
from spatioroute.mapping.requested import further_names, joined
from spatioroute.mapping.tracking.config import DEFAULT_CONFIG, MapperConfig
from spatioroute.models.vision.detector import Detector
from spatioroute.scenes.cameras import distinct_views
from spatioroute.scenes.scene import Scene

if TYPE_CHECKING:
    from spatioroute.mapping.tracking.mapper import Mapper


def detected_map(
    scene: Scene, detector: Detector, cache: Cache, wanted: Iterable[str] = (), config: MapperConfig = DEFAULT_CONFIG
) -> ObjectMap:
    """Return the map of a scene that has poses and depth.

    Args:
        scene: The frames to map.
        detector: Finds objects in each frame.
        cache: Keeps the map, under the scene, the detector, the config and the method's version.
        wanted: Further names, which an open-vocabulary detector also looks for.
        config: The mapper's thresholds.
    """
    method = METHOD_VERSION, config, detector.identity
    extra = further_names(detector, wanted)

    def search(name: str | None) -> Arrays:
        mapper = cache.get(("mapper", scene.version, method), partial(_mapped, scene, detector, config, name))
        objects = mapper.search_once(name)
        if name:
            factor = from_array(stored(None)["record"])["factor"]
        else:
            factor = 1.0 if scene.measurable else by_furniture(objects)
        rows = [found.scaled(factor, estimated=not scene.measurable).model_dump() for found in objects]
        record = to_array({"objects": rows, "notes": scene.notes, "factor": factor})
        return {"record": record} | ({} if name else mapper.plan(objects).scaled(factor).arrays())

    def stored(name: str | None) -> Arrays:
        key = ("objects", method, scene.stamp or scene.version, name)
        return cache.get(key, partial(search, name), ARRAYS if scene.stamp else None)

    def build() -> ObjectMap:
        records = [from_array(stored(name)["record"]) for name in (None, *extra)]
        known, *further = (numbered([Object(**row) for row in record["objects"]]) for record in records)
        plan: Callable[[], FloorPlan] = partial(FloorPlan.of_arrays, stored(None))
        objects = joined(known, (found for some in further for found in some))
        return ObjectMap(objects, detector.name, plan, records[0]["notes"])

    return cache.get(("map", scene.version, method, extra), build)


def _mapped(scene: Scene, detector: Detector, config: MapperConfig, first: str | None) -> "Mapper":
    from spatioroute.mapping.tracking.mapper import Mapper  # A cached map does not wait for SciPy to load.

    cameras = scene.cameras
    assert cameras is not None
    mapper = Mapper(detector, config)
    mapper.add(scene, cameras, distinct_views(cameras), first=first)
    if not len(mapper.tracker_of(first).evidence.views):
        raise SpatioRouteError(f"The depth of {scene.name} is empty in the frames that mapping uses.")
    return mapper
