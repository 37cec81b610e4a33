"""A user's corrections: a text file that lies on top of a map, a line for each.

An object is named by its id, or by its name and a place. A place still means the same object after a new mapping.
"""

import logging
import re
from pathlib import Path

import numpy as np
from filelock import FileLock

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_text, write_atomically
from spatioroute.geometry.boxes import Box
from spatioroute.mapping.floor.plan import HEAD
from spatioroute.mapping.names import Match, canonical
from spatioroute.mapping.objects import Object, ObjectMap, numbered
from spatioroute.mapping.supplied import METRES_IN

log = logging.getLogger(__name__)

MAX_LINES, _MAX_LINE = 2000, 300
_NEAR = 0.5  # Metres from an object, within which a place means it.
_MOST_STRETCH = 4  # A robot's low camera is taken for a person's, so an estimated scale may be far out.
_NUMBER = r"[-+]?(?:\d{1,6}(?:\.\d+)?|\.\d+)"
_PLACE = rf"(?P<place> at \(?(?P<x>{_NUMBER}),? (?P<y>{_NUMBER})\)?)"
_SIZE = rf" size (?P<size>{_NUMBER}(?:(?:,| x)? {_NUMBER}){{2}})(?: above (?P<rise>{_NUMBER}))?"
_UNITS = "|".join(METRES_IN)
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<verb>rename|nickname) (?P<name>.+?)(?:{_PLACE})? (?:to|as) (?P<new>.+)",
        rf"(?P<verb>set) (?P<name>.+?)(?:{_PLACE})? (?P<side>height|length) to (?P<new>{_NUMBER}) ?(?P<unit>{_UNITS})",
        rf"(?P<verb>remove) (?P<name>.+?)(?:{_PLACE})?",
        rf"(?P<verb>add) (?P<name>.+?){_PLACE}{_SIZE}",
    )
]
_EXAMPLES = {
    "rename": '"rename toilet 2 to trash can"',
    "remove": '"remove door at 1.5, 2"',
    "nickname": '"nickname door 1 as front door"',
    "add": '"add piano at 1, 2 size 1.5, 0.6, 1.2" (a place, and a size in metres)',
    "set": '"set table height to 75 cm" (height or length)',
}
USAGE = " or ".join(_EXAMPLES.values())


def corrected(object_map: ObjectMap, text: str, source: str) -> ObjectMap:
    if len(lines := text.splitlines()) > MAX_LINES:
        raise SpatioRouteError(f"{source} may hold at most {MAX_LINES:,} lines.")
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                object_map = _applied(object_map, _parsed(line), f"{source}, line {number}")
            except SpatioRouteError as error:
                raise SpatioRouteError(f"{source}, line {number}: {error}") from error
    return object_map


def names_in(text: str) -> list[str]:
    """Of the objects that are corrected. A map must have looked for them."""
    forms = (form.fullmatch(_tidied(line)) for line in text.splitlines()[:MAX_LINES] for form in _FORMS)
    return [found["name"] for found in forms if found and found["verb"].lower() != "add"]


def checked(object_map: ObjectMap, line: str, by_place: bool) -> str:
    """A new correction, with its object named so that it will be found again: by its place, or by its id."""
    parts = _parsed(line)
    if parts["verb"].lower() != "add":
        if (number := _target(object_map, parts)) is None:
            raise SpatioRouteError(_missing(object_map, parts))
        x, y, _ = object_map.centres[number]
        target = f"{object_map.names[number]} at {x:z.2f}, {y:z.2f}"
        if not by_place or _target(object_map, _parsed(f"remove {target}")) != number:  # One stands on top of another.
            target = object_map.ids[number]
        line = f"{parts['verb'].lower()} {target}{parts.string[max(parts.end('name'), parts.end('place')) :]}"
    _applied(object_map, _parsed(line), line)
    return _tidied(line)


def append(file: Path, line: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_name(f".{file.name}.lock")):
        before = read_text(file).splitlines() if file.exists() else []
        write_atomically(file, "\n".join([*before, line, ""]).encode(errors="replace"))


def _tidied(line: str) -> str:
    """Word processors curl quotes, and write a minus sign of their own."""
    plain = re.sub(r'["“”\0]|\s#\s.*', "", line[: _MAX_LINE + 1]).replace("\N{MINUS SIGN}", "-").replace(",", ", ")
    return " ".join(plain.split()).replace(" ,", ",").removesuffix(".")


def _parsed(line: str) -> re.Match[str]:
    parts = next(filter(None, (form.fullmatch(_tidied(line)) for form in _FORMS)), None)
    if parts is None or len(line) > _MAX_LINE or len(parts.groupdict().get("new") or parts["name"]) > 100:
        example = _EXAMPLES.get(line.strip().lower().partition(" ")[0])
        raise SpatioRouteError(f"A correction reads like {example or USAGE}.")
    return parts


def _applied(object_map: ObjectMap, parts: re.Match[str], where: str) -> ObjectMap:
    objects, verb = (
        [o.model_copy(update={"id": own}) for o, own in zip(object_map.objects, object_map.ids, strict=True)],
        parts["verb"].lower(),
    )
    if verb == "add":
        return _with_added(object_map, objects, parts)
    new = re.sub(r"(?i)^(?:the|an?|my) ", "", parts.groupdict().get("new") or "")
    if (number := _target(object_map, parts)) is None:
        if parts["x"] is None and parts["name"].lower() not in object_map.retired:
            raise SpatioRouteError(_missing(object_map, parts))
        # A new mapping may have put it right itself.
        if not (verb == "rename" and _nearest(object_map, object_map.named(new), parts) is not None):
            log.warning("%s is not used. %s", where, _missing(object_map, parts))
        return object_map
    if verb == "set":
        return _to_scale(object_map, object_map.objects[number], parts)
    if verb == "remove":
        return object_map.with_objects(objects[:number] + objects[number + 1 :])
    own = objects[number]
    changes = {"name": new, "id": None} if verb == "rename" else {"nicknames": (*own.nicknames, new)}
    objects[number] = own.model_copy(update=changes | {"confidence": 1.0})
    return object_map.with_objects(numbered(objects, object_map.retired))


def _to_scale(object_map: ObjectMap, found: Object, parts: re.Match[str]) -> ObjectMap:
    if object_map.history:
        raise SpatioRouteError("A live scene takes its metres from the poses that it is given, and cannot be rescaled.")
    if found.partial:
        log.warning(
            "Only part of the %s was seen, so a scale from it may be far out. Prefer a whole thing.", found.name
        )
    mapped = found.sides[2] if parts["side"].lower() == "height" else found.sides[:2].max()
    factor = float(parts["new"]) * METRES_IN[parts["unit"].lower()] / max(float(mapped), 1e-3)
    if not 1 / _MOST_STRETCH < factor < _MOST_STRETCH:
        raise SpatioRouteError(f"It is about {mapped:.2f} m on the map. Is that the right object, and the right unit?")
    return object_map.scaled(factor)


def _with_added(object_map: ObjectMap, objects: list[Object], parts: re.Match[str]) -> ObjectMap:
    x, y, foot = float(parts["x"]), float(parts["y"]), object_map.floor + float(parts["rise"] or 0)
    width, depth, height = map(float, re.findall(_NUMBER, parts["size"]))
    if not 0 < min(width, depth, height) <= max(width, depth, height) < 20:
        raise SpatioRouteError("A size is in metres, along x, along y and upward, and each is above 0.")
    object_map.require_near(x, y)
    centre = np.array([x, y, foot + height / 2])
    twins = [
        n
        for n in object_map.named(parts["name"])
        if ((object_map.low[n] <= centre) & (centre <= object_map.high[n])).all()
    ]
    low, high = (x - width / 2, y - depth / 2, foot), (x + width / 2, y + depth / 2, foot + height)
    kept = [found for number, found in enumerate(objects) if number not in twins]  # A new mapping may have found it.
    added = Object(name=parts["name"], box=Box.between(low, high))
    return object_map.with_objects(
        numbered([*kept, added], object_map.retired), added if foot - object_map.floor < HEAD else None
    )


def _target(object_map: ObjectMap, parts: re.Match[str]) -> int | None:
    name = re.sub(r"^the ", "", parts["name"].lower())
    if parts["x"] is not None:
        same = _nearest(
            object_map, [number for number, own in enumerate(object_map.names) if own == canonical(name)], parts
        )
        return _nearest(object_map, object_map.matching(name, Match.WIDER), parts) if same is None else same
    chosen = object_map.labelled(name) or ([] if name[-1].isdigit() else object_map.named(name))
    if len(chosen) > 1:
        raise SpatioRouteError(
            f"{name!r} may be any of {', '.join(object_map.labels[n] for n in chosen[:20])}. Say which."
        )
    return chosen[0] if chosen else None


def _nearest(object_map: ObjectMap, chosen: list[int], parts: re.Match[str]) -> int | None:
    if parts["x"] is None:
        return None
    place = np.array([[float(parts["x"]), float(parts["y"])]])
    near = [number for number, gap in zip(chosen, object_map.gaps(place, chosen)[0], strict=True) if gap < _NEAR]
    return min(near, key=lambda number: float(np.hypot(*object_map.offsets(place, [number])[0, 0])), default=None)


def _missing(object_map: ObjectMap, parts: re.Match[str]) -> str:
    place = "" if parts["x"] is None else f" at {parts['x']}, {parts['y']}"
    return f"The map has no {parts['name']!r}{place}. It has: {', '.join(sorted(object_map.labels)[:60]) or 'nothing'}."
