"""A person's question as typed queries. This is the only way from words to the solver."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from spatioroute.language.clauses import says
from spatioroute.language.intent import Intent, idle_words, intents_of, plain_words
from spatioroute.language.parsing.lexicon import meanings
from spatioroute.language.parsing.phrases import PLACE, phrases_of
from spatioroute.language.parsing.tokens import COLOR, NUMBER, QUALITY, THING, WAY, Token, tokens_of
from spatioroute.language.parts import NotUnderstoodError, Parts
from spatioroute.language.queries import query_of
from spatioroute.language.sentences import Message, message_of
from spatioroute.language.uses import use_in
from spatioroute.mapping.names import KNOWN
from spatioroute.reasoning.query import Kind, Query, Thing, Way

LONGEST = 600  # Characters. A longer question is not read.
_MOST_QUESTIONS = 3
REMEMBERED = 3  # Earlier exchanges through which a follow-up is traced.
_SURE = 0.5  # The kind's chance, below which a question is not understood.
_SEEKING = (Kind.DIRECTION, Kind.WHERE, Kind.LANDMARK)
_OF_ALL_THAT_FIT = (Kind.COUNT, Kind.PARITY, Kind.EXISTS, Kind.IDENTIFY, Kind.POSITION, Kind.CLEAR)
# Their fillers refuse what they cannot use.
_SELF_CHECKED = (Kind.OBSTACLE, Kind.AREA, Kind.FIT, Kind.LAST_SEEN, Kind.MOVED)
_WEIGHTY = set(meanings("weighty"))
NOT_MEASURED = ("looks", "other_bearings")


@dataclass(frozen=True)
class Reading:
    queries: tuple[Query, ...] = ()
    loose: bool = False  # Some of its words were passed over, so the queries are only a guess at it.
    spatial: bool = False  # It is about bearings or metres, whether or not it was understood.
    supposition: tuple[Token, ...] = ()  # Where the question itself puts the asker.
    focus: Thing | None = None  # The one thing whose looks it asks about.


def read_question(text: str, history: Sequence[Sequence[str]] = (), options: Sequence[str] = ()) -> Reading:
    """`history` holds earlier questions and their answers, for "and the sofa?" or "how far is it?"."""
    earlier, reading = None, Reading()
    for question, answer in (*history[-REMEMBERED:], (text, "")):
        stood, reading = reading.supposition, _read(question, earlier)
        if stood and not reading.supposition and follows_on(question):  # The asker is still there.
            reading = replace(reading, supposition=stood)
        earlier = _as_answered(reading, answer) or earlier
    return _among(reading, options)


def follows_on(text: str) -> bool:
    """Whether it leans on the question before."""
    return _read(text, None) != _read(text, Query(Kind.DISTANCE, (Thing(("thing",), words="thing"),)))


def read_thing(text: str) -> Thing | None:
    """A description, such as "the chair next to the desk" or "something to sit on"."""
    tokens = tokens_of(f"the {text[:LONGEST]}", plain_words() - set(text.lower().split()[-1:]))
    first, *rest = phrases_of(tokens)
    if first.tag == THING and first.value.names and not rest:
        return first.value if isinstance(first.value, Thing) else None
    return Thing(use.names, words=text) if (use := use_in(tokens)) else None


@lru_cache(maxsize=256)
def _read(text: str, earlier: Query | None) -> Reading:
    if len(text) > LONGEST:  # Its ends still tell whether a VLM could only guess at it.
        return Reading(loose=True, spatial=any(_read(end, None).spatial for end in (text[:LONGEST], text[-LONGEST:])))
    message = message_of(tokens_of(text, plain_words()))
    readings: list[Reading] = []
    for question in message.questions[:_MOST_QUESTIONS]:
        readings.append(_read_one(question, message, earlier))
        earlier = readings[-1].queries[0] if readings[-1].queries else earlier
    first = readings[0]
    if not first.queries:
        return replace(first, supposition=tuple(message.supposition))
    more = [query for reading in readings[1:] if not reading.loose for query in reading.queries]
    queries = tuple(
        replace(query, turn=message.turn, ways=_as_written(query, text)) for query in (*first.queries, *more)
    )
    return replace(first, queries=queries, supposition=tuple(message.supposition))


def _as_written(query: Query, text: str) -> tuple[tuple[str, Way], ...]:
    """A choice keeps its hyphen: "front-left"."""
    return tuple(
        (joined if (joined := name.replace(" ", "-")) in text.lower() else name, way) for name, way in query.ways
    )


def _read_one(tokens: list[Token], message: Message, earlier: Query | None) -> Reading:
    phrases = phrases_of(tokens)
    if all(phrase.text in ("and", "now", "then", "what", "about") for phrase in phrases):  # "And if I turn around?"
        return Reading((earlier,), spatial=earlier.spatial) if earlier else Reading()
    use = use_in([*tokens, *message.talk])
    said = frozenset([*tokens, *message.talk][place].text for place in use.places) if use else frozenset[str]()
    purpose = Thing(use.names, definite=False, words=use.names[0]) if use else None
    parts, intents = Parts(phrases, phrases_of(message.talk), purpose, said, earlier), intents_of(phrases)
    spatial = intents[0].kind in (*Kind.spatial(), "other_bearings") and intents[0].chance >= _SURE and len(phrases) > 1
    for intent in intents:  # The first kind whose parts are all there.
        if intent.kind in NOT_MEASURED:
            return Reading(
                spatial=spatial,
                loose=intent is not intents[0],
                focus=_focus(parts) if intent.kind == "looks" else None,
            )
        with contextlib.suppress(NotUnderstoodError):
            query = _again(parts) if intent.kind == "again" else query_of(Kind(intent.kind), parts)
            break
    else:
        return Reading(loose=True, spatial=spatial)
    loose = intent.chance < _SURE or _passes_over(intent, query, parts, message.talk)
    several = query.kind in _SEEKING and len(query.things) > 1
    queries = tuple(replace(query, things=(thing,)) for thing in query.things) if several else (query,)
    focus = query.things[0] if query.kind in (Kind.COLOR, Kind.SHAPE) else None
    return Reading(queries, loose, query.spatial and (spatial or intent.chance >= _SURE), focus=focus)


def _focus(parts: Parts) -> Thing | None:
    named = [thing for thing in parts.things if thing.names]
    with contextlib.suppress(NotUnderstoodError):
        return parts.placed(named[0]) if len(named) == 1 and named[0].definite else None
    return None


def _among(reading: Reading, options: Sequence[str]) -> Reading:
    """Options that are all directions are the ways to choose among."""
    read = [(option, tokens_of(option[:LONGEST])) for option in options]
    ways = [(option, tokens[0].value) for option, tokens in read if [token.tag for token in tokens] == [WAY]]
    if not (
        ways and len(ways) == len(options) and reading.queries and reading.queries[0].kind in (*_SEEKING, Kind.CLOCK)
    ):
        return reading
    return replace(reading, queries=(replace(reading.queries[0], kind=Kind.DIRECTION, ways=tuple(ways)),))


def _again(parts: Parts) -> Query:
    """The question before, of another thing or another place. With none before, a bare name asks where it is."""
    if (earlier := parts.earlier) is None or not earlier.things:
        return query_of(Kind.EXISTS if parts.phrases[0].text.startswith("any ") else Kind.WHERE, parts)
    if not parts.things:
        return replace(earlier, things=(_elsewhere(earlier, parts),)) if parts.tagged(PLACE) else earlier
    thing, before = parts.subject, earlier.things[0]
    if parts.says("from") or (earlier.kind == Kind.COMPARE and earlier.origin):
        return replace(earlier, origin=thing)
    if earlier.kind == Kind.IDENTIFY and before.relation:
        return replace(earlier, things=(replace(before, relation=replace(before.relation, anchors=(thing,))),))
    if earlier.kind in (Kind.COUNT, Kind.PARITY, Kind.EXISTS) and not (thing.way or thing.relation):
        thing = replace(thing, way=before.way, relation=before.relation)
    return replace(earlier, things=(thing, *earlier.things[1:]))


def _elsewhere(earlier: Query, parts: Parts) -> Thing:
    """For "and on my left?", or "and on top of it?" after "what is under the desk?"."""
    before = earlier.things[0]
    thing = parts.placed(
        Thing(definite=False) if earlier.kind == Kind.IDENTIFY else replace(before, way=None, relation=None)
    )
    if thing.relation and before.relation and not any(anchor.names for anchor in thing.relation.anchors):
        return replace(thing, relation=replace(thing.relation, anchors=before.relation.anchors))
    return thing


def _as_answered(reading: Reading, answer: str) -> Query | None:
    """After "What is behind me?", "it" is the answer."""
    if not reading.queries:
        return None
    query = reading.queries[-1]
    names = tuple(token.value for token in tokens_of(answer[:LONGEST]) if token.tag == THING)[:1]
    if query.kind == Kind.IDENTIFY and names:
        return replace(query, things=(replace(query.things[0], names=names, words=names[0]),))
    if query.kind == Kind.COMPARE:
        return replace(query, things=tuple(sorted(query.things, key=lambda thing: thing.names != names)))
    return query


def _matters(phrases: list[Token], place: int, kind: Kind) -> bool:
    """A word that this kind's examples lack may be idle, or may say more of a thing: "how many chairs are broken"."""
    stray = phrases[place]
    if stray.text in _WEIGHTY or stray.tag in (COLOR, QUALITY, NUMBER):
        return True
    after_a_thing = any(phrase.tag in (THING, PLACE) for phrase in phrases[:place])
    return stray.text not in idle_words() and (after_a_thing or kind in _OF_ALL_THAT_FIT)


def _passes_over(intent: Intent, query: Query, parts: Parts, talk: list[Token]) -> bool:
    """Whether any word that could change the answer went unused. Why one wants to find a thing changes nothing."""
    phrases = parts.phrases
    why = next(
        (n for n, phrase in enumerate(phrases) if n > 2 and phrase.text in ("to", "for", "so", "can")), len(phrases)
    )
    strays = [n for n in intent.strays if phrases[n].text not in parts.purpose_words]
    strays = [n for n in strays if _matters(phrases, n, query.kind)]
    if query.kind in _SELF_CHECKED:
        return any(phrases[n].text in _WEIGHTY for n in strays)
    if query.kind in (*_SEEKING, Kind.ROUTE):
        return any(place < why for place in strays) and bool(parts.things) and not parts.purpose
    used = {name for thing in query.parts() for name in thing.names}
    named = [phrase.value for phrase in phrases if phrase.tag in (THING, PLACE)]
    unused = [
        t for thing in named for t in thing.parts() if not set(t.names) <= used and t.words not in parts.purpose_words
    ]
    if query.kind in (Kind.IDENTIFY, Kind.EXISTS) and parts.purpose and set(parts.purpose.names) <= used:
        return query.kind == Kind.IDENTIFY and any(thing.names[0] in KNOWN for thing in unused)
    lost_way = any(phrase.tag == WAY for phrase in phrases)
    condition = says(talk, ["if", "when"]) and not says(talk, ["want", "wanted", "need", "needed"])
    return bool(strays or unused or lost_way or condition)
