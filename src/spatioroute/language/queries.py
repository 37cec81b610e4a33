"""Fills in a `Query` of a known kind from a question's phrases."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from spatioroute.language import floor_queries
from spatioroute.language.clauses import says
from spatioroute.language.parsing.lexicon import meanings
from spatioroute.language.parsing.phrases import PLACE, WAYS
from spatioroute.language.parsing.tokens import BULK, COLOR, NUMBER, QUALITY, RELATION, ROOM, THING, UNIT
from spatioroute.language.parts import NotUnderstoodError, Parts, goal_of, narrowed, objects_of
from spatioroute.mapping.names import KNOWN
from spatioroute.reasoning.query import METRES_IN, Kind, Query, Relation, Thing, Way

_EXTENTS, _SCALES, _BOUNDS = meanings("extent"), meanings("scale"), meanings("bound")
_NOT_WATCHED = {"camera", "person", "object"}  # As in "did anyone move it?" and "what is your camera seeing?"
_OTHER_TIMES = {"first", "move", "moved", "appear", "appeared", "arrive", "disappear"}  # Only the last sight is kept.
_SIDES = (("left", Way(90)), ("right", Way(-90)))
# "What is the mug on?" asks for what holds the mug.
_CONVERSE = {"on": "holding", "in": "holding", "under": "above", "above": "under"}


def query_of(kind: Kind, parts: Parts) -> Query:
    unit: Any = next(iter(parts.tagged(UNIT)), "m")
    return _FILLERS[kind](Query(kind, unit=unit), parts)


def _direction(query: Query, parts: Parts) -> Query:
    ways, seen_from = next(iter(parts.tagged(WAYS)), (_SIDES if parts.says("side", "hand") else (), None))
    named = objects_of(parts.phrases)
    if query.kind == Kind.WHERE and parts.says("from here", "from me"):
        query = replace(query, kind=Kind.DIRECTION)
    if not ways and says(parts.talk, ["o'clock"]):
        query = replace(query, kind=Kind.CLOCK)
    if len(named) == 2 and parts.says("side of the") and not parts.says("turn", "go"):
        return replace(query, things=(named[1],), origin=named[0], ways=ways)
    if len(named) == 2 and parts.says("compared to", "relative to", "in relation to"):
        return replace(query, things=(named[0],), origin=named[1], ways=ways)
    several = len(named) > 1 and any(phrase.text == "and" for phrase in parts.phrases) and not parts.purpose
    return replace(query, things=tuple(named) if several else (goal_of(parts),), origin=seen_from, ways=ways)


def _seen_or_reached(query: Query, parts: Parts) -> Query:
    named, origin = objects_of(parts.phrases), None
    if len(named) == 2 and parts.says(f"from the {named[1].words}", f"from my {named[1].words}"):
        seat = named.pop()
        origin = None if parts.says("from my") else seat
    if len(named) > 1 and not set(named[0].names) - KNOWN and not parts.purpose:
        raise NotUnderstoodError
    return replace(query, things=(goal_of(parts) if named or parts.purpose else parts.subject,), origin=origin)


def _distance(query: Query, parts: Parts) -> Query:
    things = []
    for phrase in parts.phrases:
        if phrase.tag == PLACE and phrase.value.relation:
            things += phrase.value.relation.anchors
        elif phrase.tag == THING and (relation := phrase.value.relation) and parts.says("how close", "how near"):
            things += [replace(phrase.value, relation=None), *relation.anchors]
        elif phrase.tag == THING:
            things.append(phrase.value)
    # The "it" of "how far is it to the door" is no thing, but that of "how far is it from the door" is.
    if not things or (len(things) == 1 and parts.says("it from", "they from", "that from") and parts.earlier):
        things.insert(0, replace(parts, phrases=[]).subject if not parts.purpose else parts.purpose)
    if len(things) == 1 and parts.says("apart", "between", "each other") and not parts.says("me", "i"):
        things *= 2  # "How far apart are the lamps?"
    if len(things) > 2:
        raise NotUnderstoodError
    query = replace(query, on_foot=query.unit == "steps" or parts.says("walk", "walking", "on foot"))
    return replace(query, things=(things[0],), origin=things[1] if things[1:] else None, between=_range(query, parts))


def _size(query: Query, parts: Parts) -> Query:
    extent: Any = "longest" if parts.says("longest") else parts.meaning(_EXTENTS) or "all"
    if extent == "all" and not parts.says(*meanings("size")) and not parts.tagged(UNIT, BULK):
        raise NotUnderstoodError
    extent = "class" if parts.says("what size") and parts.subject.names == ("bed",) else extent
    return replace(query, things=(parts.subject,), extent=extent, between=_range(query, parts))


def _range(query: Query, parts: Parts) -> tuple[float, float] | None:
    """Of "more than 2 metres" or "at least three"."""
    numbers = parts.tagged(NUMBER)
    if parts.says("multiple", "several"):
        return 2, float("inf")
    if not numbers or parts.says("how many"):
        return None
    if len(numbers) > 1 or len(set(parts.tagged(UNIT))) > 1:  # "2 feet 8 inches", or "2,5 metres".
        raise NotUnderstoodError
    counted = query.kind == Kind.COUNT
    value, step = (numbers[0], 1) if counted else (numbers[0] * METRES_IN[query.unit], 0)
    bounds = {
        "over": (value + step, float("inf")),
        "under": (0, value - step),
        "least": (value, float("inf")),
        "most": (0, value),
    }
    return bounds.get(parts.meaning(_BOUNDS) or "", (value, value) if counted else (0.9 * value, 1.1 * value))


def _count(query: Query, parts: Parts) -> Query:
    thing, others = parts.purpose if not parts.things and parts.purpose else parts.subject, parts.things[1:]
    if others and parts.says("have around it", "have on it"):
        thing = replace(thing, relation=Relation("on" if parts.says("on it") else "beside", (others.pop(),)))
    if others and not parts.says("and", "or"):
        raise NotUnderstoodError
    for other in others:  # "How many chairs and tables".
        thing = narrowed(
            replace(thing, names=thing.names + other.names, words=f"{thing.words} and {other.words}"), other
        )
    if parts.says("i see", "visible", "i count") and not (
        thing.way or thing.relation or parts.tagged(ROOM) or parts.says("room")
    ):
        thing = replace(thing, way=Way(0, "view"))
    if parts.says("facing") and not thing.way:
        thing = replace(thing, way=Way(0, "narrow"))
    if not (thing.names or (thing.relation and thing.relation.link in ("on", "under", "in"))):
        raise NotUnderstoodError
    return replace(
        query, things=(_in_room(thing, parts),), between=_range(query, parts) if query.kind == Kind.COUNT else None
    )


def _parity(query: Query, parts: Parts) -> Query:
    query = _count(query, parts)
    if parts.says("odd") and parts.says("even"):
        return query
    return replace(query, divisor=max(int(next(iter(parts.tagged(NUMBER)), 2)), 1), remainder=int(parts.says("odd")))


def _compare(query: Query, parts: Parts) -> Query:
    scale, _, end = (parts.meaning(_SCALES) or "distance least").partition(" ")
    things: list[Thing] = []
    origins: list[Thing] = []
    for number, phrase in enumerate(parts.phrases):
        thing = phrase.value if phrase.tag in (THING, PLACE) else Thing()
        after_to = number > 0 and parts.phrases[number - 1].text in ("to", "from")
        if thing.relation and thing.relation.link in ("nearest", "farthest"):
            origins += thing.relation.anchors
            end, thing = "most" if thing.relation.link == "farthest" else "least", replace(thing, relation=None)
        if thing.names:
            (origins if after_to else things).append(thing)
        elif thing.relation:
            things += thing.relation.anchors
        elif thing.order == -1:
            end = "most"
    if len(things) < 2 <= len(things) + len(origins):  # "Is the lamp closer to the bed or the desk?"
        things, origins = ([*origins, *things[1:]], things[:1]) if len(origins) > 1 else ([*origins, *things], [])
    elif len(origins) == 1 and len(things) == 2 and parts.says(f"{origins[0].words} or"):
        things, origins = [origins[0], things[1]], things[:1]
    if not things and parts.earlier and len(parts.earlier.things) > 1:
        things = list(parts.earlier.things)
    if len(things) < 2 or len(origins) > 1:
        raise NotUnderstoodError
    fields: dict[str, Any] = {
        "scale": scale,
        "most": end == "most",
        "polar": parts.says("than") and not parts.says("or"),
    }
    return replace(query, things=tuple(things), origin=next(iter(origins), None), **fields)


def _exists(query: Query, parts: Parts) -> Query:
    if parts.says("am i"):
        if not (named := objects_of(parts.phrases)):
            raise NotUnderstoodError
        if parts.says("facing", "looking", "in front of"):
            return replace(query, things=(replace(named[0], way=Way(0, "narrow")),))
        on = any(place.relation and place.relation.link in ("on", "in") for place in parts.tagged(PLACE))
        return replace(query, things=(replace(named[0], occupied=on, relation=None if on else Relation("beside", ())),))
    if parts.says("anyone", "anybody", "someone", "somebody") and not parts.things:
        return replace(query, things=(parts.placed(Thing(("person",), definite=False, words="person")),))
    thing = parts.purpose if parts.purpose and parts.says("somewhere") else parts.subject
    if (len(parts.things) > 1 and thing is not parts.purpose) or not (thing.names or thing.way or thing.relation):
        raise NotUnderstoodError
    return replace(query, things=(_in_room(thing, parts),))


def _in_room(thing: Thing, parts: Parts) -> Thing:
    return replace(thing, room=thing.room or next(filter(None, parts.tagged(ROOM)), None))


def _identify(query: Query, parts: Parts) -> Query:
    dangling = next((phrase.value for phrase in reversed(parts.phrases) if phrase.tag == RELATION), None)
    named = [thing for thing in parts.things if thing.names and thing.words not in parts.purpose_words]
    thing = next((thing for thing in parts.things if not thing.names), Thing(definite=False))
    if parts.says("am i") and dangling and not parts.says("looking"):
        on = dangling in ("on", "in")
        thing = replace(thing, occupied=on, relation=None if on else Relation("beside", ()))
    elif (
        named
        and dangling
        and RELATION in (parts.phrases[-1].tag, parts.phrases[-1 - parts.says("on what", "under what")].tag)
    ):
        thing = replace(thing, relation=Relation(_CONVERSE.get(dangling, "beside"), (parts.placed(named[0]),)))  # type: ignore[arg-type]
        return replace(query, things=(thing,))
    elif named and (parts.phrases[0].text == "which" or (len(parts.phrases) == 3 and named[0].singled_out)):
        thing = named[0]
    elif parts.purpose:
        thing = replace(thing, names=parts.purpose.names)
    thing = parts.placed(thing)
    if not (thing.way or thing.relation) and parts.says("facing", "looking", "i see"):
        thing = replace(thing, way=Way(0, "view" if parts.says("i see") else "narrow"))
    if thing.way and parts.says("just", "immediately", "immediate"):
        thing = replace(thing, order=0)
    if thing.relation and parts.earlier:
        anchors = (parts.earlier.things[0] if a.words in ("it", "them") else a for a in thing.relation.anchors)
        thing = replace(thing, relation=replace(thing.relation, anchors=tuple(anchors)))
    return replace(query, things=(replace(thing, color=thing.color or next(iter(parts.tagged(COLOR)), None)),))


def _position(query: Query, parts: Parts) -> Query:
    rooms = tuple(filter(None, parts.tagged(ROOM)))
    return replace(
        query,
        choices=rooms,
        polar=len(rooms) == 1,
        of_room=bool(rooms) or parts.says("which room", "what room", "of room"),
    )


def _quality(query: Query, parts: Parts) -> Query:
    choices = tuple(parts.tagged(COLOR if query.kind == Kind.COLOR else QUALITY))
    return replace(query, things=(parts.subject,), choices=choices, polar=len(choices) == 1)


def _last_seen(query: Query, parts: Parts) -> Query:
    if any(phrase.text.split()[0] in _OTHER_TIMES for phrase in parts.phrases if phrase.text):
        raise NotUnderstoodError
    if not (named := [thing for thing in objects_of(parts.phrases) if thing.names[0] not in _NOT_WATCHED]):
        return replace(query, things=(parts.subject,))
    return replace(query, things=(named[-1] if len(named) > 1 and not KNOWN & set(named[0].names) else named[0],))


def _moved(query: Query, parts: Parts) -> Query:
    named = [thing for thing in objects_of(parts.phrases) if KNOWN & set(thing.names) - _NOT_WATCHED]
    return replace(query, things=tuple(named[:1]), polar=not parts.says("what", "which", "how", "list", "changes"))


def _in_view(query: Query, parts: Parts) -> Query:
    if any(KNOWN & set(thing.names) - _NOT_WATCHED for thing in objects_of(parts.phrases)):
        raise NotUnderstoodError
    return query


_FILLERS: dict[Kind, Callable[[Query, Parts], Query]] = {
    **dict.fromkeys((Kind.DIRECTION, Kind.WHERE, Kind.LANDMARK, Kind.CLOCK), _direction),
    **dict.fromkeys((Kind.VISIBLE, Kind.REACH), _seen_or_reached),
    **dict.fromkeys((Kind.COLOR, Kind.SHAPE), _quality),
    Kind.DISTANCE: _distance,
    Kind.SIZE: _size,
    Kind.COUNT: _count,
    Kind.PARITY: _parity,
    Kind.COMPARE: _compare,
    Kind.EXISTS: _exists,
    Kind.IDENTIFY: _identify,
    Kind.POSITION: _position,
    Kind.CLEAR: floor_queries.clear,
    Kind.ROUTE: floor_queries.route,
    Kind.OBSTACLE: floor_queries.obstacle,
    Kind.AREA: floor_queries.area,
    Kind.FIT: floor_queries.fit,
    Kind.LAST_SEEN: _last_seen,
    Kind.MOVED: _moved,
    Kind.IN_VIEW: _in_view,
}
