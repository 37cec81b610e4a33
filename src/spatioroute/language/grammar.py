"""The questions that geometry understands, as patterns over normalised text. Each must match a question whole."""

import re
from functools import cache

from spatioroute.language.phrases import DIRECTION, NAME

ARTICLE = r"(?:(?:the|an?|my|any) )?"
THEN = r"(?:,? or|,? and|,) (?:to |from )?"
_BARE = rf"{ARTICLE}(?:(?:nearest|closest) )?{NAME}"
NOUN = rf"{_BARE}(?:(?: that is| which is)? {DIRECTION})?"
_ROOM = r"(?:the|this) (?:\w*room|scene|space|kitchen|office|house)"
_WAY = (
    r"(?:(?:to|on|at|in) )?(?:(?:my|the) )?(?:(?:front|back) (?:left|right)|left|right|front|forward|ahead|behind|"
    r"backward|back)(?: hand)?(?: side)?(?: of me| me)?"
)
_USE = (
    r"(?:(?:go|get|walk|head|move)(?: over)? to|reach|find|use|access|see|face|watch|open|close|approach|arrive at|"
    r"sit (?:down )?(?:on|in|at)|(?:sleep|lie|lie down|rest|nap) (?:on|in)|look (?:at|in|into|out|out of|through)|"
    r"(?:turn|switch) (?:on|off)|get|grab|take|pick up|water|play|write on|"
    rf"(?:drop|throw|throw away|toss|put|get|grab|take) (?:(?:an?|some|my) )?{NAME} (?:in|into|from|off|out of))"
)
_PIECES = {
    "noun": rf"(?P<noun>{NOUN})",
    "thing": rf"(?P<noun>{_BARE})",
    "things": rf"(?:the )?(?P<noun>{NAME})",
    "list": rf"(?P<list>{NOUN}(?:{THEN}{NOUN})+)",
    "landmark": rf"(?P<anchor>{_BARE})",
    "anchor": rf"(?:me|my position|where i (?:am standing|am|stand)|(?P<anchor>{NOUN}))",
    "where": rf"(?P<where>{DIRECTION})",
    "ways": rf"(?P<detail>{_WAY}(?:(?:,|,? or) {_WAY})*,? or {_WAY})",
    "room": _ROOM,
    # Which of the things a count takes in.
    "scope": (
        r"(?:,? (?:that )?(?:are|is)(?: there| present)?| there are| do (?:i|we) have| can be found| exist|"
        r" (?:do|can) you (?:see|count|find)|"
        r" (?P<seen>(?:can|do|will|would) i(?: be able to)? see|can be seen|are visible|are in (?:my )?view))?"
        r"(?: (?P<relation>on top of|on|around|surrounding|at|next to|near) (?=the )"
        rf"(?!the (?:left|right|front|back)\b)(?P<anchor>{NOUN})| (?P<where>{DIRECTION})|"
        rf" (?P<everywhere>(?:in|inside) {_ROOM}|(?:in )?here))?(?: in total| altogether| without turning my head)?"
    ),
    "which_way": r"(?:(?:in|to|on) )?wh(?:ich|at) (?:direction|way|(?P<side>side)(?: of me)?)",
    "i_go": (
        r"(?:should|do|would|must|can|shall|will) i(?: need to| have to)? (?:go|walk|turn|move|head|look|face|take)"
        r"(?: in)?"
    ),
    "goal": rf"(?:{_USE} (?P<noun>{NOUN})|(?P<exit>(?:exit|leave|get out of|get out)(?: {_ROOM})?))",
    "in_order": r"(?:if i (?:want|wanted|need|needed|wish) to|in order to|so i can|to)",
    "wish": r"(?:(?:if )?(?:i )?(?:want|wanted|need|needed|would like|am about) to|(?:in order )?to)",
    "here": (
        r"(?:,? (?:(?:from|at|relative to|in relation to|with respect to|for) )?(?:me|here|"
        r"where i (?:am standing|am sitting|am lying|am|stand)|my (?:current )?(?:position|point of view|perspective))"
        r"| (?:right )?now)?"
    ),
    "still": r"(?:,? without (?:turning|moving)(?: my head| around| much)?|,? (?:if i look|looking) straight ahead)?",
    "amount": r"(?:the )?(?:total )?(?:number|amount|count) of",
    "parity": r"(?:an )?(?:odd(?: or)?(?: an)? even|even or(?: an)? odd)",
    "compare": r"(?:the )?(?P<detail>close[rs]?t?|nearer|nearest|f[au]rther|f[au]rthest)(?: away)?",
    "unit": r"(?:,? \(?(?:measured )?in (?P<unit>centimet(?:er|re)s|cm|met(?:er|re)s|feet|inches)\)?)?",
}
_PATTERNS = {
    "direction": (
        "{which_way} {i_go},? {in_order} {goal}{here}",
        "{which_way} {i_go} (?:for|to|towards?) {thing}{here}",
        "{which_way} (?:leads|takes me|gets me) to {thing}{here}",
        "(?:where|how) {i_go},? {in_order} {goal}",
        "{wish} {goal}{here}[,.]? (?:{which_way}|where) {i_go}(?: to)?",
        "{which_way}{here} (?:is|are|lies|to|is it to|(?:will|would) i find) {thing}(?: located)?(?: on| in)?{here}",
        "where (?:is|are) {thing}(?: located)?{here}",
        "(?:is|are|would|will|does) {thing}(?: be| located| lie)? {ways}(?: of {landmark})?{here}",
        "(?:{which_way}|where) (?:is|are) {thing}(?: on)?{here}[,:?] {ways}",
        "{ways}[,:?] (?:{which_way}|where) (?:is|are) {thing}(?: on)?",
        "(?:{i_go}|would i want to (?:walk|go|turn)) {ways},? {in_order} {goal}",
        "{wish} {goal},? {i_go} {ways}",
    ),
    "clock": ("(?:at |in )?wh(?:at|ich) (?:o'clock|clock)(?: direction| position)? (?:is|are) {thing}(?: at)?{here}",),
    "lies": ("(?:is|are)(?: there)? {thing} {where}",),
    "what": (
        "what(?: object| furniture| item)? (?:is|lies|stands)(?: there)?"
        "(?: the (?:first|nearest|closest) (?:object|thing))? {where}",
    ),
    "visible": (
        "(?:can|could|do|would|will) i(?: be able to| currently)? (?:see|watch) {thing}{here}{still}{here}",
        "(?:am i able|is it possible) to (?:see|watch) {thing}{here}{still}",
        "(?:is|are|would) {thing}(?: be| currently)? (?:visible(?: to me)?|(?:in|within) (?:my )?(?:current )?"
        "(?:field of (?:view|vision)|line of sight|view|sight)){here}{still}",
    ),
    "reach": ("(?:can|could) i(?: be able to)? (?:reach|touch) {thing}{here}{still}",),
    "compare": (
        "(?:which|what)(?: one| object| of these| of the two)? is {compare}(?: (?:to|from) {anchor})?[,;:?]?"
        "(?: between)? {list}",
        "(?:which|what)(?: one)? am i {compare} (?:to|from)[,;:?]? {list}",
        "(?:which|what) of(?: these objects)? \\(?{list}\\)? is {compare}(?: (?:to|from) {anchor})?",
        "(?:(?:between|of|out of) )?{list}[,:] (?:which|what)(?: one)? is {compare}(?: (?:to|from) {anchor})?",
        "(?:am i(?: standing)?|is {landmark}) {compare} (?:to|from) {list}",
        "is {list} {compare}(?: (?:to|from) {anchor})?",
    ),
    "distance": (
        "how far(?: away)? (?:is|are) {noun}(?: away)?(?: from {anchor})?{here}{unit}",
        "(?:how far(?: away)? am i from|what is (?:the|my) distance (?:from me )?to|how far is it to) {noun}{unit}",
        "(?:what is the (?:direct )?distance (?:between|from)|how far apart are|how far is it from) {anchor} "
        "(?:and|to) {noun}{unit}",
    ),
    "size": (
        "what is the (?:length of the )?(?P<detail>longest) (?:dimension|side)(?: \\(length, width, or height\\))? "
        "of {noun}{unit}",
        "how (?P<detail>tall|long|wide|big|large) is {noun}{unit}",
        "what (?:is|are) the (?P<detail>height|length|width|dimensions) of {noun}{unit}",
    ),
    "count": (
        "(?:how many|how many of|count|(?:what is|tell me|give me) {amount}) {things}{scope}",
        "how many {things} does {room} (?:have|contain|hold)",
    ),
    "parity": (
        "(?:(?:is|are) )?{amount} {things}{scope},? {parity}(?: number)?",
        "(?:(?:is|are) there|does {room} (?:have|contain|hold)) {parity} (?:number|amount) of {things}{scope}",
        "is {things} count{scope},? {parity}",
    ),
    "divisible": (
        "(?:can|is) {amount} {things}{scope}(?: be)? (?:divided|divisible) by (?P<detail>two|three|2|3)",
        "is {amount} {things}{scope} (?P<detail>odd|even)",
        "(?:is|are) there an (?P<detail>odd|even) number of {things}{scope}",
    ),
    "exists": ("(?:is|are) there (?:an?|any) {things}(?: (?:in|inside) {room}| here)?",),
}
# Words that change nothing, or that only explain terms which are measured that way anyway.
_GLOSSES = (
    r"^measuring from the closest point of each object, ",
    r"^(?:please |tell me,? (?=wh|how)|from (?:here|where i stand), |without turning(?: my head| around)?, )",
    r"^if there (?:is|was) an? (?:fire|emergency)(?: emergency)?, ",
    r" (?:because there is|in case of)(?: an?)? (?:fire|emergency)",
    r"\? the directions refer to the quadrants of a cartesian plane \([^)]*\)$",
    r"\? an object is to my back if i would have to turn at least 135 degrees in order to face it$",
)
GLOSS = re.compile("|".join(_GLOSSES), re.I)


def parse(text: str) -> tuple[str, dict[str, str]] | None:
    """The kind of question, and the parts that its pattern names."""
    for kind, patterns in _PATTERNS.items():
        for pattern in patterns:
            if match := _compiled(pattern).fullmatch(text):
                return kind, {name: part for name, part in match.groupdict().items() if part}
    return None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.format(**_PIECES), re.I)
