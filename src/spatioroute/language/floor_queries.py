"""Fills in the queries that a floor plan answers: routes, what is in the way, the room's size, and what will fit."""

from dataclasses import replace
from typing import Any

from spatioroute.language.parsing.lexicon import meanings
from spatioroute.language.parsing.phrases import PLACE
from spatioroute.language.parsing.tokens import NUMBER, ROOM, THING, UNIT
from spatioroute.language.parts import NotUnderstoodError, Parts, goal_of, objects_of
from spatioroute.mapping.names import ROOMS, Match, match
from spatioroute.reasoning.query import METRES_IN, Query, Thing, Way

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
    named = _objects(parts)
    origin = next((thing for thing in named if parts.says(f"from the {thing.words}")), None)
    goals = [thing for thing in named if thing is not origin]
    led_to = [thing for thing in goals if parts.says(f"to the {thing.words}", f"till the {thing.words}")]
    if not goals and (room := next(filter(None, parts.tagged(ROOM)), None)):  # "Take me to the bathroom".
        goals = [Thing(tuple(ROOMS[room][:2]), definite=False, words=room)]
    return replace(query, things=((led_to or goals or [goal_of(parts)])[-1],), origin=origin)


def obstacle(query: Query, parts: Parts) -> Query:
    polar = not parts.says("what", "which", "list", "call out")
    if _objects(parts) or any(parts.tagged(ROOM)):
        return replace(route(query, parts), polar=polar)
    ways = [phrase.value.way for phrase in parts.phrases if phrase.tag in (THING, PLACE) and phrase.value.way]
    return replace(query, things=(Thing(way=next(iter(ways), Way(0)), definite=False),), polar=polar)


def area(query: Query, parts: Parts) -> Query:
    named = {thing.names[0] for thing in objects_of(parts.phrases)}
    if named - {"ceiling", "floor", "wall"} - _NO_OBJECTS or parts.tagged(NUMBER):
        raise NotUnderstoodError
    extent: Any = "height" if "ceiling" in named or parts.says("headroom") else parts.meaning(_EXTENTS) or "all"
    return replace(query, extent=extent)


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
    if parts.tagged(NUMBER) and not parts.tagged(UNIT):
        raise NotUnderstoodError
    lengths = tuple(number * METRES_IN[query.unit] for number in parts.tagged(NUMBER))
    return replace(query, things=(things[0], *places), lengths=lengths, through=bool(doors) and not relations)


def _objects(parts: Parts) -> list[Thing]:
    """ "In my way to the door" names only the door."""
    nested = (
        part
        for thing in objects_of(parts.phrases)
        for part in (thing.parts() if _NO_OBJECTS & set(thing.names) else [thing])
    )
    return [thing for thing in nested if set(thing.names) - _NO_OBJECTS]
