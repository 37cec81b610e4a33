"""A question's phrases, with the things that they name: "it" is filled in, and a loose place joins its thing."""

from dataclasses import dataclass, replace
from typing import Any

from spatioroute.language.clauses import says
from spatioroute.language.parsing.phrases import PLACE, PRONOUN
from spatioroute.language.parsing.tokens import THING, Token
from spatioroute.mapping.names import KNOWN
from spatioroute.reasoning.query import Query, Thing

_PUTTING = ["put", "place", "throw", "toss", "drop", "hang", "set", "dump", "store", "return"]


class NotUnderstoodError(Exception):
    pass


@dataclass(frozen=True)
class Parts:
    phrases: list[Token]
    talk: list[Token]  # The phrases around the question.
    purpose: Thing | None  # What its purpose calls for: a sink, to wash one's hands.
    purpose_words: frozenset[str]
    earlier: Query | None  # The question before, whose things "it" means.

    def tagged(self, *tags: str) -> list[Any]:
        return [phrase.value for phrase in self.phrases if phrase.tag in tags]

    def says(self, *words: str) -> bool:
        return says(self.phrases, list(words))

    def meaning(self, table: dict[str, str]) -> str | None:
        """Of the first of the question's own words that the table has."""
        words = [word for phrase in self.phrases if phrase.tag not in (THING, PLACE) for word in phrase.text.split()]
        pairs = (f"{word} {following}" for word, following in zip(words, [*words[1:], ""], strict=False))
        return next((table[key] for keys in zip(pairs, words, strict=True) for key in keys if key in table), None)

    @property
    def things(self) -> list[Thing]:
        """The noun phrases, with "it" filled in. A place that stands apart goes with the thing before it."""
        things: list[Thing] = []
        for phrase in self.phrases:
            if phrase.tag == THING:
                things.append(phrase.value)
            elif phrase.tag == PRONOUN and not things and (meant := self._antecedent()):
                things.append(narrowed(meant, phrase.value))
        return things

    @property
    def subject(self) -> Thing:
        """The one thing asked about, in whatever place the question puts it."""
        things = self.things or list(filter(None, [self._antecedent()]))
        if not things:
            raise NotUnderstoodError
        return self.placed(things[0])

    def placed(self, thing: Thing) -> Thing:
        for place in self.tagged(PLACE):
            thing = narrowed(thing, place)
        return thing

    def _antecedent(self) -> Thing | None:
        nearby = sorted(objects_of(self.talk), key=lambda thing: KNOWN.isdisjoint(thing.names))
        return next(iter([*nearby, *(self.earlier.things if self.earlier else ())]), None)


def narrowed(thing: Thing, by: Thing) -> Thing:
    if by.relation and thing.relation and by.relation != thing.relation:
        raise NotUnderstoodError
    order = by.order if thing.order is None else thing.order
    return replace(thing, way=by.way or thing.way, relation=by.relation or thing.relation, order=order)


def objects_of(phrases: list[Token]) -> list[Thing]:
    """Each thing that is named, also after a preposition: "look at the clock", "put it on the table"."""
    found: list[Thing] = []
    for number, phrase in enumerate(phrases):
        thing = phrase.value if phrase.tag in (THING, PLACE, PRONOUN) else Thing()
        if thing.relation and thing.relation.link == "holding":
            return [thing]
        moved = says(phrases[:number], _PUTTING) or not thing.names
        found += thing.relation.anchors if thing.relation and moved else [thing]
    return [thing for thing in found if thing.names]


def goal_of(parts: Parts) -> Thing:
    """What the asker wants to find, face or use: a thing that is named, or else what the purpose calls for."""
    named = objects_of(parts.phrases) or ([] if parts.tagged(PRONOUN) and parts.earlier else objects_of(parts.talk))
    # In "get milk from the fridge" it is the fridge; in "wash the dishes" it is the sink.
    fitting = [thing for thing in named if parts.purpose and set(thing.names) & set(parts.purpose.names)]
    known = [thing for thing in named if KNOWN & set(thing.names) and thing.words not in parts.purpose_words]
    asked_outright = named and parts.says("is", "are") and len(parts.purpose_words) < 2 and not parts.talk
    if fitting or known or asked_outright:
        return (fitting or known or named)[0]
    return parts.purpose or (named[-1] if named else parts.subject)
