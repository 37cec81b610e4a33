"""Reads a question as something to measure. A question must match a pattern whole, or it is not taken."""

import re
from dataclasses import dataclass
from functools import lru_cache

from spatioroute.geometry.phrases import DIRECTION, NAME, VIEW, Sector, normalise, sector


@dataclass(frozen=True)
class Noun:
    name: str
    where: Sector | None = None  # "The table on my left".
    nearest: bool = False


@dataclass(frozen=True)
class Query:
    kind: str
    nouns: tuple[Noun, ...] = ()
    anchor: Noun | None = None  # What the nouns are measured from, if not the asker.
    where: Sector | None = None
    detail: str = ""  # The words that refine the kind: the options, a unit, a comparison.
    relation: str = ""  # Of counted things to the anchor: "on", "around".
    situation: str = ""  # From the question's own "If I am standing by...".
    turn: float = 0  # From "if I turn around".

    @property
    def names(self) -> list[str]:
        return [noun.name for noun in (*self.nouns, self.anchor) if noun]


_NOUN = rf"(?:(?:the|an?|my|any) )?(?:(?:nearest|closest) )?{NAME}(?:(?: that is| which is)? {DIRECTION})?"
_BARE = rf"(?:(?:the|an?|my|any) )?(?:(?:nearest|closest) )?{NAME}"
_WAY = r"(?:(?:to|on|at|in) )?(?:(?:my|the) )?(?:(?:front|back) (?:left|right)|left|right|front|forward|ahead|behind|backward|back)(?: of me| me| side)?"
_USE = (
    r"(?:go to|get to|walk to|reach|find|use|access|see|face|watch|open|close|approach|sit (?:down )?(?:on|in|at)|"
    r"(?:sleep|lie|lie down|rest|nap) (?:on|in)|look (?:at|in|into|out|out of)|turn (?:on|off)|switch (?:on|off)|get|grab|take|pick up|water|play|head to|"
    rf"write on|look through|(?:drop|throw|throw away|toss|put|get|grab|take) (?:(?:an?|some|my) )?{NAME} (?:in|into|from|off|out of))"
)
_PIECES = {
    "a": rf"(?P<a>{_NOUN})",
    "landmark": rf"(?P<anchor>{_BARE})",
    "thing": rf"(?P<a>{_BARE})",
    "things": rf"(?:the )?(?P<a>{NAME})",
    "list": rf"(?P<list>{_NOUN}(?:(?:,|,? or|,? and) {_NOUN})+)",
    "anchor": rf"(?:me|my position|where i (?:am|stand)|(?P<anchor>{_NOUN}))",
    "where": rf"(?P<where>{DIRECTION})",
    "ways": rf"(?P<detail>{_WAY}(?:(?:,|,? or) {_WAY})*,? or {_WAY})",
    "scope": rf"(?:,? (?:that )?(?:are|is)(?: there)?| there are| do i have| do you see| (?P<seen>(?:can|do|will|would) i(?: be able to)? see|can be seen|are visible|are in (?:my )?view))?"
    rf"(?: (?P<relation>on top of|on|around|surrounding|at|under|next to|near) (?=the )(?!the (?:left|right|front|back)\b)(?P<anchor>{_NOUN})| (?P<where>{DIRECTION})| (?:in|inside) (?:the|this) (?:\w*room|scene|space|kitchen|office)| here)?(?: in total| altogether| without turning my head)?",
    "which_way": r"(?:(?:in|to|on) )?wh(?:ich|at) (?:direction|way|side)",
    "i_go": r"(?:should|do|would|must|can|shall|will) i(?: need to| have to)? (?:go|walk|turn|move|head|look|face|take)(?: in| to)?",
    "goal": rf"(?:{_USE} (?P<a>{_NOUN})|(?P<exit>(?:exit|leave|get out of|get out)(?: (?:the|this) (?:\w*room|kitchen|office|house))?))",
    "in_order": r"(?:if i (?:want|wanted|need|needed|wish) to|in order to|so i can|to)",
    "wish": r"(?:(?:if )?(?:i )?(?:want|wanted|need|needed|would like|am about) to|to)",
    "here": r"(?:,? (?:(?:from|at) )?(?:where i (?:am standing|am sitting|am lying|am|stand)|my (?:current )?position|here)|,? (?:from|relative to|in relation to|for) (?:me|where i am(?: standing)?|my position)| (?:right )?now)?",
    "still": r"(?:,? without (?:turning|moving)(?: my head| around| much)?)?",
    "amount": r"(?:the )?(?:total )?(?:number|amount|count) of",
    "parity": r"(?:an )?(?:odd(?: or)? even|even or odd)",
    "compare": r"(?:the )?(?P<detail>closer|closest|close|nearer|nearest|farther|farthest|further|furthest)(?: away)?",
    "unit": r"(?:,? \(?(?:measured )?in (?P<unit>centimet(?:er|re)s|cm|met(?:er|re)s|feet|inches)\)?)?",
}
_PATTERNS = (
    ("direction", "{which_way} {i_go},? {in_order} {goal}{here}"),
    ("direction", "(?:where|how) {i_go},? {in_order} {goal}"),
    ("direction", "{wish} {goal}[,.]? (?:{which_way}|where) {i_go}"),
    ("direction", "{which_way}{here} (?:is|are|to) {thing}(?: located| on| in)?{here}"),
    ("direction", "where (?:is|are) {thing}(?: located)?{here}"),
    ("direction", "(?:is|are|would|will) {thing}(?: be| located)? {ways}(?: of {landmark})?{here}"),
    ("direction", "(?:{which_way}|where) (?:is|are) {thing}(?: on)?[,:?] {ways}"),
    ("direction", "(?:{i_go}|would i want to (?:walk|go|turn)) {ways},? {in_order} {goal}"),
    ("direction", "{wish} {goal},? {i_go} {ways}"),
    ("clock", "(?:at |in )?wh(?:at|ich) (?:o'clock|clock)(?: direction| position)? (?:is|are) {thing}(?: at| in)?{here}"),
    ("lies", "(?:is|are)(?: there)? {thing} {where}"),
    ("what", "what(?: object| furniture| item)? (?:is|lies|stands)(?: there)?(?: the (?:first|nearest|closest) (?:object|thing))? {where}"),
    ("visible", "(?:can|could|do|would|will) i(?: be able to)? (?:see|watch) {thing}{here}{still}{here}"),
    ("visible", "(?:am i able|is it possible) to (?:see|watch) {thing}{here}{still}"),
    ("visible", "(?:is|are) {thing} (?:visible(?: to me)?|(?:in|within) (?:my )?(?:field of view|line of sight|view|sight)){here}{still}"),
    ("reach", "(?:can|could) i(?: be able to)? (?:reach|touch) {thing}{here}{still}"),
    ("compare", "(?:which|what)(?: one| object| of these)? is {compare}(?: (?:to|from) {anchor})?[,;:?]?(?: between)? {list}"),
    ("compare", "(?:which|what) of(?: these objects)? \\(?{list}\\)? is {compare}(?: (?:to|from) {anchor})?"),
    ("compare", "(?:am i|is {landmark}) {compare} (?:to|from) {list}"),
    ("compare", "is {list} {compare}(?: (?:to|from) {anchor})?"),
    ("distance", "how far(?: away)? (?:is|are) {a}(?: away)?(?: from {anchor})?{here}{unit}"),
    ("distance", "(?:how far(?: away)? am i from|what is (?:the|my) distance (?:from me )?to|how far is it to) {a}{unit}"),
    ("distance", "(?:what is the (?:direct )?distance (?:between|from)|how far apart are|how far is it from) {anchor} (?:and|to) {a}{unit}"),
    ("size", "what is the (?:length of the )?(?P<detail>longest) (?:dimension|side)(?: \\(length, width, or height\\))? of {a}{unit}"),
    ("size", "(?:how (?P<detail>tall|long|wide|big|large) is|what is the (?P<detail2>height|length|width|dimensions?) of) {a}{unit}"),
    ("count", "(?:how many|how many of|count|(?:what is|tell me) {amount}) {things}{scope}"),
    ("count", "how many {things} does (?:the|this) room (?:have|contain)"),
    ("parity", "(?:(?:is|are) )?{amount} {things}{scope},? {parity}(?: number)?"),
    ("parity", "(?:is|are) there {parity} (?:number|amount) of {things}{scope}"),
    ("divisible", "(?:can|is) {amount} {things}{scope}(?: be)? (?:divided by |divisible by |(?=odd|even))(?P<detail>two|three|2|3|odd|even)"),
    ("divisible", "(?:is|are) there an (?P<detail>odd|even) number of {things}{scope}"),
    ("exists", "(?:is|are) there (?:an?|any) {things}(?: (?:in|inside) (?:the|this) room| here)?"),
)
# Sentences that only explain the question's terms, as measured here anyway.
_GLOSS = re.compile(
    r"^measuring from the closest point of each object, |^(?:please |tell me,? (?=wh|how))"
    r"|^if there (?:is|was) an? (?:fire|emergency)(?: emergency)?, | (?:because there is|in case of)(?: an?)? (?:fire|emergency)"
    r"|\? the directions refer to the quadrants of a cartesian plane \([^)]*\)$"
    r"|\? an object is to my back if i would have to turn at least 135 degrees in order to face it$",
    re.I,
)
_TURN = re.compile(r"(?:^|,? )(?:if|when|after) i turn(?:ed)? (?:my head )?(?:to (?:my|the) )?(around|left|right)(?:,? (?=\w)|$)", re.I)
_STANDING = re.compile(r"(?:(?:if|when|suppose|imagine|assuming|while) )?(?:i (?:am|were|was|stand|sit|face)|standing|sitting|facing|from|with)\b", re.I)
_QUESTION_START = re.compile(r"[,.;] (?:then |so )?(?=\w)")
_LONGEST = 400


@lru_cache(maxsize=1)
def _grammar() -> list[tuple[str, re.Pattern[str]]]:
    return [(kind, re.compile(pattern.format(**_PIECES), re.I)) for kind, pattern in _PATTERNS]


@lru_cache(maxsize=1024)
def read_question(question: str) -> Query | None:
    if len(question) > _LONGEST:
        return None
    text = _GLOSS.sub("", normalise(question))
    turn = _TURN.search(text)
    text = _TURN.sub(" ", text, count=1).strip()
    cuts = list(_QUESTION_START.finditer(text)) if _STANDING.match(text) else []
    for situation, rest in [("", text), *((text[: cut.start()], text[cut.end() :]) for cut in cuts)]:
        for kind, pattern in _grammar():
            if match := pattern.fullmatch(rest):
                return _query(kind, match.groupdict(), situation, turn[1] if turn else "")
    return None


def _query(kind: str, parts: dict[str, str | None], situation: str, turn: str) -> Query:
    listed = re.findall(rf"(?:^|(?:,? or|,? and|,) )({_NOUN})", parts.get("list") or "", re.I)
    phrases = listed or ["DOOR" if parts.get("exit") else parts.get("a")]
    return Query(
        kind,
        nouns=tuple(_noun(phrase) for phrase in phrases if phrase),
        anchor=_noun(anchor) if (anchor := parts.get("anchor")) else None,
        where=sector(where) if (where := parts.get("where")) else VIEW if parts.get("seen") else None,
        detail=" ".join(filter(None, map(parts.get, ("detail", "detail2", "unit")))).lower(),
        relation=(parts.get("relation") or "").lower(),
        situation=situation,
        turn={"around": 180, "left": 90, "right": -90, "": 0}[turn],
    )


def _noun(phrase: str) -> Noun:
    match = re.fullmatch(rf"(?:(?:the|an?|my|any) )?((?:nearest|closest) )?({NAME})(?: that is| which is)? ?(.*)", phrase, re.I)
    assert match is not None
    return Noun(match[2].lower(), sector(match[3]) if match[3] else None, bool(match[1]))
