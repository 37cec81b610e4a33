"""Reads a situation ("facing the window, with a desk on my right") as clues to where the speaker stands."""

import re
from functools import lru_cache

from spatioroute.language.phrases import DIRECTION, NAME, sector
from spatioroute.reasoning.query import Clue, Nearness

_ARTICLE = r"(?:(?:the|an?|my|some|another|two|three|one|both) )*"
_MENTION = re.compile(rf"\b(?P<article>{_ARTICLE})(?P<name>{NAME})")
_AFTER = re.compile(
    rf"(?: (?:and|or) {_ARTICLE}{NAME}| with [\w ]{{1,30}}? (?:it|them))?(?: that| which)?(?: is| are)?"
    rf"(?: located| standing)?,? (?P<where>{DIRECTION})",
    re.I,
)
_BEFORE = re.compile(rf"\b(?P<where>{DIRECTION}),? (?:there )?(?:is|are|i have|i see|stands) $")
_BACKED = (
    r"back (?:is )?(?:turned )?(?:to|against)|leaning (?:my back )?(?:on|against)|(?:walk|stepp)\w+ (?:in )?through"
)
_FACING = (
    r"(?:faces?|facing|watching)(?: directly)?|(?:fac|look|star|turn|point|head|walk|orient)\w* "
    r"(?:directly |straight )?(?:at|to|towards?|out|out of|in the direction of)"
)
_BESIDE = (
    r"(?:^|am |stand |stood |sit |\w+ing |seated |located |positioned |from )(?:right |just )?"
    r"(?:by|beside|near|at|next to|close to|alongside|adjacent to|(?:in )?between)|between [\w ]+ and"
)
_USING = (
    r"(?:open|clos|clean|wip|wash|us|fix|adjust|check|pull|push|water|touch|mak|organiz|empty|pack|hold|play|flush)ing"
    r"|drinking from|(?:pick|fill)ing up|turning (?:on|off)|(?:writ|typ|work|cook|knock|draw)ing (?:on|at)"
    r"|(?:reach|look)ing (?:in|into|inside)"
    r"|(?:throw|gett|tak|putt|grabb|plac|dropp|toss|wash)ing [\w ]{1,30} (?:from|in|into|out of|on)"
)
# What the words just before a noun say of it: its nearness, angle and spread. The first match holds.
_LEADS: dict[str, tuple[Nearness, float | None, float]] = {
    _BACKED: ("by", 180, 25),
    r"back (?:is )?(?:turned )?(?:facing|towards?)|away from": ("any", 180, 25),
    _FACING: ("any", 0, 10),
    r"(?:sit|sat|seated|sitting|lying|laying|resting|standing|am)(?: down)? (?:on|in)": ("on", None, 0),
    r"(?:am|stand|standing|sitting|seated|stood)(?: right| directly)? in front of|(?:sitting|seated) at": ("by", 0, 45),
    _BESIDE: ("by", None, 0),
    _USING: ("by", 0, 25),
}
_ROOM = r"(?:the|this) (?:\w*room|kitchen|office)"
_ENTERING = re.compile(rf"\b(?:enter(?:ed|ing)|(?:(?:walk|stepp|com)(?:ed|ing)|came) in(?:to)?) {_ROOM}", re.I)
_LEAVING = re.compile(rf"\b(?:leav(?:e|ing)|exit(?:ing)?|(?:walk|go)ing out of) {_ROOM}", re.I)
_PART_OF = re.compile(
    r"\b(?:the |a |two )?(?:middle|cent(?:er|re)|edge|end|top|head|side|groups?|row|pair) of "
    r"(?!me|my|mine)(?<!left side of )(?<!right side of )",
    re.I,
)
# After these, what the rest of the text says no longer holds.
_MOVED_ON = re.compile(
    r"\b(?:turn|spin|spun|rotat)\w* (?:to (?:my|the) |by )?(?:around|round|left|right|back|\d+)\b"
    r"|\b(?:removed|apart from|except|excluding|besides|other than|ignoring|not counting)\b",
    re.I,
)
_DENIED = re.compile(r"(?:\b(?:no|not|without)|n't)\b(?: \w+){0,3} $")
# Someone or something else faces it: "my left side facing the TV", "the sofa is facing the door".
_NOT_MY_GAZE = re.compile(
    r"\b(?:side|hand|arm|shoulder|(?<!back )(?:is|are))(?: \w+ly)? (?:fac|point|look|turn)\w+( \w+)? $"
)
_NOT_OBJECTS = re.compile(r"\b(?:walls?|floor|room|corner|hands?|face|feet|head|teeth|hair)$")
_WITHIN_REACH = re.compile(r" within (?:\w+ )?reach", re.I)


@lru_cache(maxsize=1024)
def read_situation(text: str) -> tuple[Clue, ...]:
    """The clues in normalised text. A noun that the text does not place gives none."""
    if _MOVED_ON.search(text):
        return ()
    text = _PART_OF.sub("", text)
    clues = [clue for mention in _MENTION.finditer(text) if (clue := _clue_in(mention, text))]
    if _ENTERING.search(text):
        clues.append(Clue("door", "by", 180, 45))
    elif _LEAVING.search(text):
        clues.append(Clue("door", "by", 0, 45))
    return tuple(dict.fromkeys(clues))


def _clue_in(mention: re.Match[str], text: str) -> Clue | None:
    name, before = mention["name"].lower(), text[max(0, mention.start() - 70) : mention.start()].lower()
    if _NOT_OBJECTS.search(name) or _DENIED.search(before) or _NOT_MY_GAZE.search(before):
        return None
    placed = _BEFORE.search(before) or _AFTER.match(text, mention.end())
    lead = next((says for words, says in _LEADS.items() if re.search(rf"\b(?:{words}) $", before)), None)
    if lead and (lead[1] is not None or not placed):
        return Clue(name, *lead)
    if not placed:
        return None
    where = sector(placed["where"])
    near = placed.re is _AFTER and _WITHIN_REACH.match(text, placed.end())
    return Clue(name, lead[0] if lead else "by" if near else "any", where.angle, where.reach * 0.5)
