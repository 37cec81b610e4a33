"""The map of a scene that does not change. It is built once, and cached."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from spatioroute.cache import ARRAYS, Arrays, Cache, from_array, to_array
from spatioroute.errors import SpatioRouteError
from spatioroute.mapping import METHOD_VERSION
from spatioroute.mapping.floor.plan import FloorPlan
from spatioroute.mapping.object_map import ObjectMap, Storey, Survey
from spatioroute.mapping.objects import Object, numbered
from spatioroute.mapping.reconstruction.scale import by_furniture
from spatioroute.mapping.requested import Request, join_found, list_sought, name_by_look
from spatioroute.mapping.storeys import split_storeys
from spatioroute.mapping.tracking.config import DEFAULT_CONFIG, MapperConfig
from spatioroute.models.vision.detector import Detector
from spatioroute.models.vision.matcher import Matcher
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
    scene: Scene,
    detector: Detector,
    cache: Cache,
    request: Request = Request(),  # noqa: B008 - it is frozen.
    config: MapperConfig = DEFAULT_CONFIG,
    matcher: Matcher | None = None,
) -> ObjectMap:
    """Return the map of a scene that has poses and depth.

    Args:
        scene: The frames to map.
        detector: Finds objects in each frame.
        cache: Keeps the map, under the scene, the models, the config and the method's version.
        request: Further names to look for.
        config: The mapper's thresholds.
        matcher: Checks what the detector found, if it is given.
    """
    method = METHOD_VERSION, config, detector.identity
    extra, unusual = request.further_names(detector), request.unusual if matcher else ()

    def search(name: str | None, checker: Matcher | None) -> Arrays:
        """The first search, which is the unchecked one for the usual names, also gives the plan and the scale."""
        storeys = cache.get(("mappers", scene.version, method), partial(_map_storeys, scene, detector, config, name))
        found, faint = zip(*(mapper.search_once(name, checker) for mapper in storeys.mappers), strict=True)
        if first := not (name or checker):
            factor = 1.0 if scene.measurable else by_furniture(found[0])
        else:
            factor = from_array(stored(None, None)["record"])["factor"]
        rows = {key: _write_rows(own, factor, scene) for key, own in (("objects", found), ("faint", faint))}
        floors = [floor * factor for floor in storeys.floors]
        arrays = {"record": to_array(rows | {"notes": scene.notes, "factor": factor, "floors": floors})}
        for number, mapper in enumerate(storeys.mappers if first else ()):
            plan = mapper.plan(found[number]).scaled(factor)
            arrays |= {f"{number}.{key}": array for key, array in plan.arrays().items()}
        return arrays

    def stored(name: str | None, checker: Matcher | None) -> Arrays:
        key = ("objects", method, scene.stamp or scene.version, name, checker and checker.identity)
        return cache.get(key, partial(search, name, checker), ARRAYS if scene.stamp else None)

    def read_objects(name: str | None, part: str = "objects") -> list[Object]:
        def read() -> list[Object]:
            rows, requested = from_array(stored(name, matcher)["record"])[part], bool(name) or part == "faint"
            return [Object(**row | {"look": bytes.fromhex(row["look"]), "requested": requested}) for row in rows]

        return cache.get(("rows", scene.version, method, name, part, matcher and matcher.identity), read)

    def build() -> ObjectMap:
        record = from_array((first := stored(None, None))["record"])
        storeys = [Storey(floor, partial(_read_plan, first, number)) for number, floor in enumerate(record["floors"])]
        joined = join_found(read_objects(None), [*(found for name in extra for found in read_objects(name)), *faint])
        objects = numbered([found for found in joined if found])
        placed = scene.stated.placed if scene.stated else 1
        return ObjectMap(
            name_by_look(objects, unusual, matcher) if matcher else objects,
            detector.name,
            storeys[0].plan,
            record["notes"],
            storeys=storeys if len(storeys) > 1 else (),
            survey=Survey.of(objects, list_sought(detector, extra, checked=bool(matcher)), placed),
        )

    # A faint object is better than none, to someone who asks for one.
    lacking = (request.mentioned | request.find) - {found.name for found in read_objects(None)} if matcher else set()
    faint = tuple(found for found in read_objects(None, "faint") if found.name in lacking) if lacking else ()
    return cache.get(("map", scene.version, method, extra, unusual, faint, matcher and matcher.identity), build)


def _write_rows(storeys: Sequence[Sequence[Object]], factor: float, scene: Scene) -> list[dict[str, Any]]:
    return [
        own.scaled(factor, estimated=not scene.measurable).model_dump() | {"storey": number, "look": own.look.hex()}
        for number, objects in enumerate(storeys)
        for own in objects
    ]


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
        mapper, views = Mapper(detector, config, cameras.swept), distinct_views(cameras)
        mapper.add(scene.undistorted(), flatten_mirrors(cameras, views), views, first=first)
        if not len(mapper.tracker_of(first).evidence.views):
            raise SpatioRouteError(f"The depth of {scene.name} is empty in the frames that mapping uses.")
        storeys.floors.append(floor)
        storeys.mappers.append(mapper)
    return storeys
