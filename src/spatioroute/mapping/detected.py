"""The map of a scene that does not change. It is built once, and cached."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from spatioroute.cache import ARRAYS, Arrays, Cache, from_array, to_array
from spatioroute.errors import SpatioRouteError
from spatioroute.mapping import METHOD_VERSION
from spatioroute.mapping.floor.plan import FloorPlan
from spatioroute.mapping.object_map import ObjectMap, Storey
from spatioroute.mapping.objects import Object, numbered
from spatioroute.mapping.reconstruction.scale import by_furniture
from spatioroute.mapping.requested import further_names, joined
from spatioroute.mapping.storeys import split_storeys
from spatioroute.mapping.tracking.config import DEFAULT_CONFIG, MapperConfig
from spatioroute.models.vision.detector import Detector
from spatioroute.scenes.cameras import distinct_views
from spatioroute.scenes.scene import Scene

if TYPE_CHECKING:
    from spatioroute.mapping.tracking.mapper import Mapper


@dataclass(frozen=True)
class _Storeys:
    floors: list[float]  # Their heights, lowest first.
    mappers: list["Mapper"]

    @property
    def nbytes(self) -> int:
        return sum(mapper.nbytes for mapper in self.mappers)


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
        storeys = cache.get(("mappers", scene.version, method), partial(_map_storeys, scene, detector, config, name))
        found = [mapper.search_once(name) for mapper in storeys.mappers]
        if name:
            factor = from_array(stored(None)["record"])["factor"]
        else:
            factor = 1.0 if scene.measurable else by_furniture(found[0])
        rows = [
            own.scaled(factor, estimated=not scene.measurable).model_dump() | {"storey": number}
            for number, objects in enumerate(found)
            for own in objects
        ]
        floors = [floor * factor for floor in storeys.floors]
        arrays = {"record": to_array({"objects": rows, "notes": scene.notes, "factor": factor, "floors": floors})}
        for number, mapper in enumerate(() if name else storeys.mappers):
            plan = mapper.plan(found[number]).scaled(factor)
            arrays |= {f"{number}.{key}": array for key, array in plan.arrays().items()}
        return arrays

    def stored(name: str | None) -> Arrays:
        key = ("objects", method, scene.stamp or scene.version, name)
        return cache.get(key, partial(search, name), ARRAYS if scene.stamp else None)

    def build() -> ObjectMap:
        records = [from_array(stored(name)["record"]) for name in (None, *extra)]
        known, *further = (numbered([Object(**row) for row in record["objects"]]) for record in records)
        floors, notes = records[0]["floors"], records[0]["notes"]
        storeys = [Storey(floor, partial(_read_plan, stored(None), number)) for number, floor in enumerate(floors)]
        objects = joined(known, (found for some in further for found in some))
        return ObjectMap(objects, detector.name, storeys[0].plan, notes, storeys=storeys if len(storeys) > 1 else ())

    return cache.get(("map", scene.version, method, extra), build)


def _read_plan(arrays: Arrays, storey: int) -> FloorPlan:
    prefix = f"{storey}."
    return FloorPlan.of_arrays({key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)})


def _map_storeys(scene: Scene, detector: Detector, config: MapperConfig, first: str | None) -> _Storeys:
    # A cached map does not wait for SciPy to load.
    from spatioroute.mapping.mirrors import flatten_mirrors
    from spatioroute.mapping.tracking.mapper import Mapper

    assert scene.cameras is not None
    storeys = _Storeys([], [])
    for floor, cameras in split_storeys(scene.cameras):
        mapper, views = Mapper(detector, config), distinct_views(cameras)
        mapper.add(scene.undistorted(), flatten_mirrors(cameras, views), views, first=first)
        if not len(mapper.tracker_of(first).evidence.views):
            raise SpatioRouteError(f"The depth of {scene.name} is empty in the frames that mapping uses.")
        storeys.floors.append(floor)
        storeys.mappers.append(mapper)
    return storeys
