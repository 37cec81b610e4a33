"""The pieces of spatial English that questions and situations share: nouns, and directions from the speaker."""

import re

from spatioroute.reasoning.query import Sector

_HOURS = "one two three four five six seven eight nine ten eleven twelve"
_STOP = (
    "a an the my your me i it its is are am was be been do does can could would should will have has having there "
    "here this that these those which what who where when while if and or but than then so not no of in on at to "
    "from by with without for as into onto out off up down over under above below behind beside between near next "
    "against across around toward towards away through within left right front back ahead forward backward "
    "directly immediately also just very some any another both all each odd even true false o'clock side direction "
    "located situated closer closest nearer nearest farther farthest further furthest divided divisible now "
    "exactly before after because about please total outside inside opposite far apart you we he she they straight dead"
)
_NOT_NAMES = frozenset([*_STOP.split(), *_HOURS.split()])
_ING_NOUN = re.compile(
    r"painting|ceiling|clothing|railing|(?:washing|vending|sewing) machine|dining |recycling |ironing board|"
    r"drying rack|filing cabinet|(?:folding|rocking|rolling) chair|dressing table"
)
# `normalise` puts the words that may be part of a name in capitals, so patterns match with re.IGNORECASE.
_WORD = r"(?-i:[^\W\d_a-z]+(?:'S)?)\b"
NAME = rf"{_WORD}(?: {_WORD}){{0,3}}"

_SIDE = r"(?:front|back|rear) (?:left|right)|(?:left|right) (?:front|back)|left|right|front|back|rear|behind"
_TOWARDS = (
    rf"(?:on|to|at|in|by) (?:my |the |(?=\d))(?:(?:far|direct|immediate) )?(?:{_SIDE}|\d\d? o'clock)"
    r"(?: hand| foot)?(?: side)?(?: direction)?(?: of me| from me)?(?:,? (?:in front of me|behind me))?"
)
_ALONG = (
    r"(?:in front|ahead|behind)(?: of me| me| my back|(?! (?:the|an?|it|my)\b))"
    r"(?:,? (?:and )?(?:on|to) (?:the|my) (?:left|right)(?!(?: side)? (?:is|are|there)\b))?"
)
# A direction from the speaker. "To the left of the bed" is not one.
DIRECTION = (
    r"(?:(?:directly|immediately|right|straight|dead|just|somewhere) )?"
    rf"(?:{_ALONG}|{_TOWARDS}|(?:left|right) of me|(?:that )?i am facing)\b"
    r"(?! of\b| (?:left|right|front|back|side|hand|foot)\b)"
)
ANGLES = {
    "left": 90,
    "right": -90,
    "forward": 0,
    "front": 0,
    "ahead": 0,
    "facing": 0,
    "back": 180,
    "behind": 180,
    "backward": 180,
    "rear": 180,
}


VIEW = Sector(0, 60)


def normalise(text: str) -> str:
    text = text.lower().replace("\u2019", "'").replace("(s)", "s")
    text = re.sub(r"\b(wh\w+|there|it)'s\b", r"\1 is", text.replace("i'm", "i am").replace("i'd", "i would"))
    text = re.sub(r"\bo\W{0,2}clock\b", "o'clock", text.replace("-", " ").replace("infront", "in front"))
    text = " ".join(re.sub(r"\s*([,;:])\s*", r"\1 ", text).split())
    hours = _HOURS.split()
    text = re.sub(rf"\b({'|'.join(hours)}) (?=o'clock)", lambda hour: f"{hours.index(hour[1]) + 1} ", text)
    text = re.sub(r"\b(back|for)wards\b", r"\1ward", text).strip(" .?!")
    return re.sub(r"(?:trash|garbage|waste|rubbish|watering) can\b|[\w']+", _marked, text)


def _marked(word: re.Match[str]) -> str:
    verb = len(word[0]) > 4 and word[0].endswith("ing") and not _ING_NOUN.match(word.string, word.start())
    return word[0] if verb or word[0] in _NOT_NAMES else word[0].upper()


def sector(phrase: str) -> Sector:
    """Of a phrase that `DIRECTION` matches, or an option such as "front left"."""
    phrase = phrase.lower()
    if hour := re.search(r"(\d+) o'clock", phrase):
        return Sector((180 - 30 * int(hour[1])) % 360 - 180, 30)
    words = re.sub(r"^right (?=in|behind|ahead|on|to|at|by)", "", phrase).split()
    angles = {ANGLES[word] for word in words if word in ANGLES}
    across, along = next((a for a in angles if abs(a) == 90), None), next((a for a in angles if abs(a) != 90), None)
    if across is not None and along is not None:
        return Sector(across * (1.5 if along else 0.5), 45)
    narrow = "facing" in words or re.search(r"direct|straight|immediate|dead|^right [ai]", phrase)
    return Sector(across or along or 0, 40 if narrow else 65)
