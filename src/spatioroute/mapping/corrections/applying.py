"""Finding the object that a correction means, and changing the map."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spatioroute.cache import digest
from spatioroute.errors import SpatioRouteError
from spatioroute.geometry.boxes import Box
from spatioroute.mapping.corrections.kinds import Add, Correction, Remove, Rename, SetSize, Target
from spatioroute.mapping.corrections.text import format_line, numbered_lines, parse_line, require_within_limit
from spatioroute.mapping.floor.plan import HEAD
from spatioroute.mapping.names import Match, canonical
from spatioroute.mapping.object_map import ObjectMap, RoomName
from spatioroute.mapping.objects import Object, numbered
from spatioroute.mapping.supplied import METRES_IN

_NEAR = 0.5  # Metres from an object, within which a place means it.
_MAX_STRETCH = 4  # A robot's low camera is taken for a person's, so an estimated scale may be far out.
_MAX_NOTES = 5


def correct_map(object_map: ObjectMap, text: str, source: str) -> ObjectMap:
    """Return the map with each line applied in turn. Its notes name the lines that were skipped or are in doubt.

    Args:
        object_map: The map as it was made.
        text: Corrections, one on each line.
        source: The file or the live scene that holds them, for messages.
    """
    require_within_limit(len(text.splitlines()), source)
    notes = []
    for number, line in numbered_lines(text):
        try:
            correction, *others = _find_readings(object_map, parse_line(line))
            object_map, remark = _apply(object_map, correction)
        except SpatioRouteError as error:
            raise SpatioRouteError(f"{source}, line {number}: {error}") from error
        if others:
            remark = f"was read as `{format_line(correction)}`, but may mean `{format_line(others[0])}`."
        if remark:
            notes.append(f"{Path(source).name}, line {number}, {remark}")
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"{len(notes) - _MAX_NOTES:,} more of its lines were skipped or are in doubt."]
    return object_map.with_notes(*notes)


def choose_reading(object_map: ObjectMap, readings: Sequence[Correction]) -> Correction:
    """Return the reading of a new line that names an object on the map. A line with several is refused."""
    if len(fitting := _find_readings(object_map, readings)) > 1:
        raise SpatioRouteError(f"Say which you mean: {' or '.join(f'`{format_line(one)}`' for one in fitting)}.")
    return fitting[0]


def fingerprint(object_map: ObjectMap, index: int) -> str:
    """Return a digest of an object's id and box. An id alone is not enough, since a later object may take it over."""
    return digest(object_map.ids[index], object_map.objects[index].box)


def pin_target(object_map: ObjectMap, correction: Correction, by_place: bool, expected: str | None) -> Correction:
    """Return a new correction with its object named so that it will be found again, or refuse it.

    Args:
        object_map: The map with all earlier corrections.
        correction: The new one.
        by_place: Whether to name the object by its place, where that singles it out. Otherwise its id is used.
        expected: The `fingerprint` that the object must have, if any.
    """
    if given := _find_room(object_map, correction):
        return Rename(
            Target("room" if len(object_map.storeys) < 2 else f"room on storey {given.storey + 1}", (given.x, given.y)),
            given.name,
        )
    if not isinstance(correction, Add):
        index = _find(object_map, correction.target)
        if expected and (index is None or fingerprint(object_map, index) != expected):
            raise SpatioRouteError("That object has changed since the map was shown. Choose it again.")
        if index is None:
            raise _missing(object_map, correction.target)
        target, name = Target(object_map.ids[index]), object_map.names[index]
        x, y = (round(float(value), 2) for value in object_map.centres[index, :2])
        if by_place and name and _find(object_map, Target(name, (x, y))) == index:  # Another may stand above it.
            target = Target(name, (x, y))
        correction = replace(correction, target=target)
    _apply(object_map, correction)
    return correction


def _find_readings(object_map: ObjectMap, readings: Sequence[Correction]) -> Sequence[Correction]:
    """Return the readings that name exactly one object, or else the first."""
    if len(readings) == 1:
        return readings
    fitting = [one for one in readings if not isinstance(one, Add) and len(_candidates(object_map, one.target)) == 1]
    return fitting or readings[:1]


def _apply(object_map: ObjectMap, correction: Correction) -> tuple[ObjectMap, str]:
    """Return the changed map, and the end of a sentence about the line if the user should hear of it."""
    objects = numbered(object_map.objects, object_map.retired)
    if isinstance(correction, Add):
        return _add(object_map, objects, correction), ""
    if given := _find_room(object_map, correction):
        return object_map.with_room_name(given), ""
    if (index := _find(object_map, correction.target)) is None:
        return object_map, _explain_skip(object_map, correction, correction.target)
    found = objects[index]
    if isinstance(correction, SetSize):
        doubt = f"takes the scale from a {found.name} that was only partly seen, so all lengths may be far out."
        return _rescale(object_map, found, correction), doubt if found.partial else ""
    if isinstance(correction, Remove):
        return object_map.with_objects(objects[:index] + objects[index + 1 :]), ""
    name = correction.name
    if isinstance(correction, Rename):
        objects[index] = found.model_copy(update={"name": name, "id": None, "other_names": (), "confidence": 1.0})
    else:
        objects[index] = found.model_copy(update={"nicknames": (*found.nicknames, name), "confidence": 1.0})
    return object_map.with_objects(numbered(objects, object_map.retired)), ""


def _find_room(object_map: ObjectMap, correction: Correction) -> RoomName | None:
    """Return the room's new name, if a correction renames a room: by its name, its id, or as "room" at a place."""
    if not isinstance(correction, Rename) or _candidates(object_map, correction.target):
        return None
    target = correction.target
    name, _, storey = re.sub(r"^the ", "", target.name.lower()).partition(" on storey ")
    found = []
    for number, own in enumerate(object_map.storey_maps):
        if storey in ("", str(number + 1)) and (rooms := own.rooms.named(name)):
            rooms = [room for room in rooms if not target.place or room == own.rooms.at(np.array(target.place))]
            places = [target.place or own.rooms[room].centre for room in rooms]
            found += [RoomName(correction.name, x, y, number) for x, y in places]
    if len(found) > 1:
        raise SpatioRouteError(f'{len(found)} rooms fit {target.name!r}. Give an id, or say "room at X, Y".')
    return found[0] if found else None


def _explain_skip(object_map: ObjectMap, correction: Correction, target: Target) -> str:
    """Return why a line was skipped, or nothing if the map is as it asks. A name that was never there is refused."""
    if target.place:
        renamed = object_map.named(correction.name) if isinstance(correction, Rename) else []
        done = bool(_nearest(object_map, renamed, target.place))
    elif target.name.lower() in map(str.lower, object_map.retired):  # It has left a live scene.
        done = isinstance(correction, Remove)
    else:
        raise _missing(object_map, target)
    return "" if done else f"was skipped: the map has no {_describe(target)}."


def _rescale(object_map: ObjectMap, found: Object, correction: SetSize) -> ObjectMap:
    if object_map.history:
        raise SpatioRouteError("A live scene takes its metres from the poses that it is given, and cannot be rescaled.")
    mapped = found.sides[2] if correction.side == "height" else found.sides[:2].max()
    factor = correction.value * METRES_IN[correction.unit] / max(float(mapped), 1e-3)
    if not 1 / _MAX_STRETCH < factor < _MAX_STRETCH:
        raise SpatioRouteError(f"It is about {mapped:.2f} m on the map. Is that the right object, and the right unit?")
    return object_map.scaled(factor)


def _add(object_map: ObjectMap, objects: list[Object], correction: Add) -> ObjectMap:
    if not 0 < min(correction.size) <= max(correction.size) < 20:
        raise SpatioRouteError("A size is in metres, along x, along y and upward, and each is above 0.")
    object_map.require_near(*correction.place)
    underside = object_map.floor + correction.above
    centre = (*correction.place, underside + correction.size[2] / 2)
    storey = object_map.storey_maps.index(object_map.storey_at(underside))
    added = Object(name=correction.name, box=Box(centre, correction.size), storey=storey)
    # A new mapping may have found the same object, which the added one then replaces.
    around = (object_map.low <= centre) & (centre <= object_map.high)
    twins = [index for index in object_map.named(correction.name) if around[index].all()]
    kept = [found for index, found in enumerate(objects) if index not in twins]
    floor = object_map.storeys[storey].floor_height if storey else object_map.floor
    obstacle = added if underside - floor < HEAD else None
    return object_map.with_objects(numbered([*kept, added], object_map.retired), obstacle)


def _find(object_map: ObjectMap, target: Target) -> int | None:
    """Return the index of the target, or None if there is no such object. A name that fits several is refused."""
    if len(indices := _candidates(object_map, target)) > 1:
        labels = ", ".join(object_map.labels[index] for index in indices[:20])
        raise SpatioRouteError(f"{target.name!r} may be any of {labels}. Say which.")
    return indices[0] if indices else None


def _candidates(object_map: ObjectMap, target: Target) -> list[int]:
    name = re.sub(r"^the ", "", target.name.lower())
    if target.place:
        same = [index for index, own in enumerate(object_map.names) if own == canonical(name)]
        alike = object_map.matching(name, Match.WIDER)
        return _nearest(object_map, same, target.place) or _nearest(object_map, alike, target.place)
    exact = [index for index, own in enumerate(object_map.ids) if own == target.name]
    return exact or object_map.labelled(name) or ([] if name[-1:].isdigit() else object_map.named(name))


def _nearest(object_map: ObjectMap, indices: list[int], place: tuple[float, float]) -> list[int]:
    """Return the one of these objects that is at the place, or none."""
    position = np.array([place])
    near = [index for index, gap in zip(indices, object_map.gaps(position, indices)[0], strict=True) if gap < _NEAR]
    return sorted(near, key=lambda index: float(np.hypot(*object_map.offsets(position, [index])[0, 0])))[:1]


def _describe(target: Target) -> str:
    return repr(target.name) + (f" at {target.place[0]:g}, {target.place[1]:g}" if target.place else "")


def _missing(object_map: ObjectMap, target: Target) -> SpatioRouteError:
    labels = ", ".join(sorted(object_map.labels)[:60]) or "nothing"
    return SpatioRouteError(f"The map has no {_describe(target)}. It has: {labels}.")
