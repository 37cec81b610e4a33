"""Fills in the queries that a floor plan answers: routes, what is in the way, the room's size, and what will fit."""

import re
from dataclasses import replace
from itertools import dropwhile
from typing import Any

from spatioroute.language.parsing.lexicon import meanings
from spatioroute.language.parsing.phrases import PLACE
from spatioroute.language.parsing.tokens import NUMBER, ROOM, THING, UNIT
from spatioroute.language.parts import NotUnderstoodError, Parts, goal_of, objects_of
from spatioroute.mapping.names import ROOMS, Match, match
from spatioroute.reasoning.query import METRES_IN, Kind, Query, Thing, Way

_EXTENTS = meanings("extent")
_NO_OBJECTS = {
    "way",
    "path",
    "route",
    "step",
    "turn",
    "space",
    "gap",
    "spot",
    "floor",
    "obstacle",
    "hazard",
    "furniture",
}


def route(query: Query, parts: Parts) -> Query:
    if parts.says("clear") and parts.phrases[0].text in ("is", "are"):
        return obstacle(replace(query, kind=Kind.OBSTACLE), parts)
    goal, origin, others = _ends(parts)
    if goal and others and parts.says("without", "avoid", "avoids", "avoiding", "via"):
        raise NotUnderstoodError
    return replace(query, things=(goal or (others[-1] if others else goal_of(parts)),), origin=origin)


def obstacle(query: Query, parts: Parts) -> Query:
    """Its second thing, if it has one, is the one of which it asks whether it is in the way."""
    polar = not parts.says("what", "which", "list", "call out")
    goal, origin, others = _ends(parts)
    if len(others) > polar:
        raise NotUnderstoodError
    ways = [phrase.value.way for phrase in parts.phrases if phrase.tag in (THING, PLACE) and phrase.value.way]
    goal = goal or Thing(way=next(iter(ways), Way(0)), definite=False)
    of_clear = polar and parts.says("clear", "free")
    return replace(query, things=(goal, *others), origin=origin, polar=polar, of_clear=of_clear)


def clear(query: Query, parts: Parts) -> Query:
    stride, *others = _stated_sides(parts) or (None,)
    if any(others):
        raise NotUnderstoodError
    return replace(query, things=(parts.placed(Thing(way=Way(0), definite=False)),), stride=stride)


def area(query: Query, parts: Parts) -> Query:
    """A map does not say where one room ends and the next begins, so "this kitchen" is all of it."""
    named = {thing.names[0] for thing in objects_of(parts.phrases)}
    narrowed = (any(parts.tagged(ROOM)) and not _has_word(parts, "this")) or _has_word(
        parts, "free", "empty", "open", "clear", "usable"
    )
    if named - {"ceiling", "floor", "wall"} - _NO_OBJECTS or parts.tagged(NUMBER) or narrowed:
        raise NotUnderstoodError
    extent: Any = "height" if "ceiling" in named or parts.says("headroom") else parts.meaning(_EXTENTS) or "all"
    return replace(query, extent=extent, unit="ft" if _has_word(parts, "feet", "foot", "footage", "ft") else query.unit)


def fit(query: Query, parts: Parts) -> Query:
    phrases = [phrase.value for phrase in parts.phrases if phrase.tag in (THING, PLACE)]
    relations = [thing.relation for thing in phrases if thing.relation and thing.relation.anchors]
    places = [anchor for relation in relations for anchor in relation.anchors]
    named = [replace(thing, relation=None) for thing in phrases if set(thing.names) - _NO_OBJECTS]
    doors = [thing for thing in named if match("door", thing.names[0]) >= Match.NARROWER]
    if len(things := [thing for thing in named if thing not in doors]) != 1 or len(places := places or doors) > 2:
        raise NotUnderstoodError
    if any(relation.link not in ("beside", "between") for relation in relations) or not all(p.names for p in places):
        raise NotUnderstoodError
    if things[0].room or any(parts.tagged(ROOM)) or (len(places) == 2 and any(p.names == ("wall",) for p in places)):
        raise NotUnderstoodError
    thing = replace(things[0], definite=False) if parts.says("another", "more", "second", "extra") else things[0]
    return replace(query, things=(thing, *places), sides=_stated_sides(parts), through=bool(doors) and not relations)


def _stated_sides(parts: Parts) -> tuple[float | None, ...]:
    """Length, depth and height. Each number takes the next unit, and the side that a word after that names."""
    sides: list[float | None] = [None] * 3
    for place, phrase in enumerate(parts.phrases):
        if phrase.tag == NUMBER:
            rest = list(dropwhile(lambda own: own.tag == NUMBER or own.text in ("by", "x"), parts.phrases[place:]))
            if not rest or rest[0].tag != UNIT:
                raise NotUnderstoodError
            said = {"height": 2, "depth": 1}.get(_EXTENTS.get(rest[1].text.split()[0], "")) if rest[1:] else None
            if (axis := said or next((n for n, side in enumerate(sides) if side is None), None)) is None:
                raise NotUnderstoodError
            sides[axis] = phrase.value * METRES_IN[rest[0].value]
    return tuple(sides) if any(sides) else ()


def _ends(parts: Parts) -> tuple[Thing | None, Thing | None, list[Thing]]:
    """Where a walk ends and starts, and the other things that are named."""
    named = _objects(parts)
    named += [
        Thing(tuple(ROOMS[room][:2]), room=room, definite=False, words=room)
        for room in filter(None, parts.tagged(ROOM))
    ]
    text = " ".join(phrase.text for phrase in parts.phrases)

    def after(leads: str) -> Thing | None:
        led = (t for t in named if re.search(rf"\b(?:{leads}) (?:\S+ ){{0,2}}?{re.escape(t.words)}\b", text))
        return next((thing for thing in led if thing is not origin), None)

    origin = None
    origin = after("(?<!off )from(?! here| me| where)")
    goal = after("to|till|toward|towards|reach|for|before|me and|here and|way of|blocking|off from")
    return goal, origin, [thing for thing in named if thing is not goal and thing is not origin]


def _has_word(parts: Parts, *words: str) -> bool:
    return any(word in words for phrase in parts.phrases for word in phrase.text.split())


def _objects(parts: Parts) -> list[Thing]:
    """ "In my way to the door" names only the door."""
    nested = (
        part
        for thing in objects_of(parts.phrases)
        for part in (thing.parts() if _NO_OBJECTS & set(thing.names) else [thing])
    )
    return [thing for thing in nested if set(thing.names) - _NO_OBJECTS]
