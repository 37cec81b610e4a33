"""The map of a scene that does not change. It is built once, and cached."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from spatioroute.cache import ARRAYS, Arrays, Cache, digest, from_array, to_array
from spatioroute.errors import SpatioRouteError
from spatioroute.mapping.floor.plan import FloorPlan
from spatioroute.mapping.objects import Object, ObjectMap, numbered
from spatioroute.mapping.reconstruction.scale import by_furniture
from spatioroute.mapping.requested import further_names, joined
from spatioroute.models.vision.detector import Detector
from spatioroute.scenes.cameras import distinct_views
from spatioroute.scenes.scene import Scene

if TYPE_CHECKING:
    from spatioroute.mapping.tracking.mapper import Mapper

# Cached maps are rebuilt whenever the code, the thresholds or the priors that made them change.
_PACKAGE = Path(__file__).parents[1]
_SOURCES = ("geometry/*.py", "mapping/**/*.py", "mapping/*.toml", "mapping/*.safetensors", "scenes/**/*.py")
METHOD = digest(*(path.read_bytes() for pattern in _SOURCES for path in sorted(_PACKAGE.glob(pattern))))


def detected_map(scene: Scene, detector: Detector, cache: Cache, wanted: Iterable[str] = ()) -> ObjectMap:
    """An open-vocabulary detector also looks for the `wanted` names."""
    extra = further_names(detector, wanted)

    def search(name: str | None) -> Arrays:
        mapper = cache.get(("mapper", scene.version, detector.identity), partial(_mapped, scene, detector, name))
        objects = mapper.search_once(name)
        if name:
            factor = from_array(stored(None)["record"])["factor"]
        else:
            factor = 1.0 if scene.measurable else by_furniture(objects)
        rows = [found.scaled(factor, estimated=not scene.measurable).model_dump() for found in objects]
        record = to_array({"objects": rows, "notes": scene.notes, "factor": factor})
        return {"record": record} | ({} if name else mapper.plan(objects).scaled(factor).arrays())

    def stored(name: str | None) -> Arrays:
        key = ("objects", METHOD, detector.identity, scene.stamp or scene.version, name)
        return cache.get(key, partial(search, name), ARRAYS if scene.stamp else None)

    def build() -> ObjectMap:
        records = [from_array(stored(name)["record"]) for name in (None, *extra)]
        known, *further = (numbered([Object(**row) for row in record["objects"]]) for record in records)
        plan: Callable[[], FloorPlan] = partial(FloorPlan.of_arrays, stored(None))
        objects = joined(known, (found for some in further for found in some))
        return ObjectMap(objects, detector.name, plan, records[0]["notes"])

    return cache.get(("map", scene.version, detector.identity, extra), build)


def _mapped(scene: Scene, detector: Detector, first: str | None) -> "Mapper":
    from spatioroute.mapping.tracking.mapper import Mapper  # A cached map does not wait for SciPy to load.

    cameras = scene.cameras
    assert cameras is not None
    mapper = Mapper(detector)
    mapper.add(scene, cameras, distinct_views(cameras), first=first)
    if not len(mapper.tracker_of(first).evidence.views):
        raise SpatioRouteError(f"The depth of {scene.name} is empty in the frames that mapping uses.")
    return mapper
