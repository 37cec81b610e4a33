"""Finds the short answer in a model's text. It sees the question, and never a gold answer.

Text that hedges between candidates is left as it is, so that a list of guesses earns nothing.
"""

import re
from collections.abc import Sequence

from spatioroute.prompts.numbers import DIGITS, WORDS

_MAX_CHARACTERS = 4000
_AUXILIARY = r"(?:is|are|am|was|were|(?<!trash )(?<!garbage )can|could|do|does|did|will|would|should|has|have)"
_NUMBER = rf"\d+|{'|'.join(DIGITS)}"
_NEGATION = re.compile(r"\b(?:no|not|cannot|never|unable|none)\b|n't\b")
_UNSURE = re.compile(
    r"\b(?:sorry|unclear|impossible to|(?:not|cannot|can't|unable to) (?:be )?(?:provide|determine|tell))"
)
_COLORS = (
    r"(?:(?:light|dark) )?(?:black|white|gr[ae]y|red|orange|yellow|green|blue|purple|pink|brown|beige|tan|silver|"
    r"gold|cream|teal|maroon)"
)
_SHAPES = r"rectangular|rectangle|square|round|circular|circle|oval|triangular|cylindrical|[lu][ -]shaped?"
_DIRECTIONS = {
    "left": "left",
    "right": "right(?! (?:next|behind|in front|by|there|here|above|below))",
    "forward": "forwards?|straight(?! back)|ahead|in front of (?:you|me)",
    "backward": "backwards?|turn around|behind (?:you|me)|(?:go|walk|move|turn) back",
}
_FILLER = {"image", "video", "room", "object", "item", "person", "background"}
_COPULA = r"\b(?:is|are|would be|appears? to be|seems? to be)\b"
_NOT_AN_OPTION = re.compile(r"(?:me|side|left|right|room|o'clock|er|est)$")  # What ends the question's stem.
_COMPARATIVE = r"(?:closer|closest|nearer|nearest|farther|further|bigger|larger|smaller|taller)\b"
_PADDED_SIDE = re.compile(
    r"(?:(?:turn|go|walk|move|head) )?(?:(?:to|on|towards?) (?:the|your|my) )?(left|right)(?: side)?(?: of the room)?"
)
_PHRASE_END = re.compile(
    r"[,;:(]| (?:that|which|with|where|and|but|because|so|to|on|in|at|near|next|behind|under|above|below|beside|"
    r"by|for|from|against|between|located|placed|sitting|standing|hanging|mounted|is|are|has|attached|if|when|as)\b"
)


def short_answer(question: str, text: str, options: Sequence[str] = ()) -> str:
    return choose(text, options) if options else extract(question, text)


def extract(question: str, text: str) -> str:
    """For example, "There are 2 pillows on the couch." gives "two"."""
    question = " ".join(question.lower().split())
    sentences = _sentences(text)
    if not sentences:
        return ""
    first = sentences[0]
    if not _is_sentence(first):
        return _tidy(_from_phrase(question, first))
    for rule in (_count, _option, _verdict, _attribute, _direction, _thing):
        if found := rule(question, sentences):
            return _tidy(found)
    return _tidy(first)


def choose(text: str, options: Sequence[str]) -> str:
    """The letter of the option that the text names by its letter or its words; else the tidied text."""
    letters = [chr(ord("A") + index) for index in range(len(options))]
    said = _plain(" ".join(_sentences(text)[:1]))
    exact = [letter for letter, option in zip(letters, options, strict=True) if _plain(option) == said]
    named = re.match(
        r"(?i:.*answer(?: is|:))?[\s*(]*(?i:option )?([A-Z](?! [a-z])|[a-z](?! ))\b", text.strip(), re.DOTALL
    )
    if exact:
        return exact[0]
    if named and named[1].upper() in letters:
        return named[1].upper()
    within = [letter for letter, option in zip(letters, options, strict=True) if f" {_plain(option)} " in f" {said} "]
    return within[0] if len(within) == 1 else _tidy(said)


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\d+\.\d+|\w+", text.lower()))


def _sentences(text: str) -> list[str]:
    text = re.sub(r"[*`\"]", "", text.rpartition("</think>")[2][-_MAX_CHARACTERS:].lower()).replace("\u2019", "'")
    marked = re.split(r"\banswer(?: is\b:?|\s*:)", text)
    text = marked[-1] if marked[-1].strip(" .\n") else marked[0]
    parts = (" ".join(part.split()).strip(" .!?") for part in re.split(r"(?<=[.!?])\s+|\n+", text))
    return [part for part in parts if part]


def _is_sentence(text: str) -> bool:
    return (
        bool(re.search(rf"\b(?:{_AUXILIARY}|cannot|you|it's|there's|shows?|appears?|seems?)\b", text)) and " " in text
    )


def _from_phrase(question: str, phrase: str) -> str:
    """A phrase is an answer already; only its padding goes."""
    if match := re.match(r"(yes|no),(?! ?(?:yes|no)\b)", phrase):
        return match[1]
    if "how many" in question and (match := re.fullmatch(rf"({_NUMBER})(?: (?!(?:{_NUMBER})\b)[a-z]+){{1,2}}", phrase)):
        return match[1]
    if (match := _PADDED_SIDE.fullmatch(phrase)) and phrase != f"{match[1]} side":
        return match[1]
    if re.match(_COMPARATIVE, phrase) and (option := _option(question, [phrase])):
        return option
    return phrase


def _claim(sentence: str) -> str:
    """Without what it denies, or compares with: "not red but blue" claims blue."""
    return re.sub(r"(?:\b(?:than|not|compared to|while|whereas)|n't)\b.*?(?=,| but |$)", "", sentence)


def _only(found: Sequence[str]) -> str | None:
    return found[0] if len(set(found)) == 1 else None


def _count(question: str, sentences: list[str]) -> str | None:
    asked = re.search(r"\bhow many\b|^(?:what is|count|tell me) the (?:total )?number of", question)
    return _number(question, sentences) if asked else None


def _number(question: str, sentences: list[str]) -> str | None:
    number = rf"(?<![-.])\b({_NUMBER})\b(?! o'? ?clock|\.\d|-\w)"
    for sentence in sentences[:2]:
        if re.search(rf"{number} (?:or|to) {number}", sentence):
            return None
        if re.match(r"there (?:is|are) no\b", sentence):
            return "zero"
        if stated := re.search(rf"\b(?:there (?:is|are)|see|have|total of) (?:\w+ ){{0,2}}?{number}", sentence):
            return stated[1]
        if found := _only([n for n in re.findall(number, sentence) if not re.search(rf"\b{n}\b", question)]):
            return found
        if _NEGATION.search(sentence) and not _UNSURE.search(sentence):
            return "zero"
        if re.match(r"there is (?:only )?an? ", sentence):
            return "one"
    return None


def _options(question: str) -> list[str]:
    """The alternatives in "open or closed", "round, square or oval", "the desk or the shelf"."""
    if pair := re.search(r"^wh.* (?:\w+er|\w+est)\b.*? between (?:the )?(.+?) and (?:the )?(.+)", question):
        return [_head_phrase(re.split(r" i |\?", side)[0]) for side in pair.groups()]
    head, found, tail = question.rstrip("?. ").rpartition(" or ")
    last = _head_phrase(re.sub(r"^(?:(?:to|on|in|at|is it) )?(?:(?:the|an?|my) )?", "", tail))
    if not found or last in ("", "not", "no") or not head.strip(",;:- "):
        return []
    *earlier, before = (part for part in re.split(r"[,;:] ?| - ", head) if part.strip())
    if re.match(r"(?:the|an?) ", tail) and (named := re.search(r".*\b(?:the|an?) (.+)", before)):
        return [_head_phrase(named[1]), last]
    listed = [part.split()[-1] for part in earlier[-1:] if " " not in before and not _NOT_AN_OPTION.search(part)]
    return [*listed, before.split()[-1], re.sub(r" (?:number|amount|position)\b.*", "", last)]


def _option(question: str, sentences: list[str]) -> str | None:
    options = [option for option in _options(question) if option]
    if set(options) == {"true", "false"} and (verdict := _verdict("is", sentences)):
        return "false" if verdict == "no" or "false" in sentences[0] else "true"
    for sentence in sentences[:2]:
        claim = _claim(sentence)
        subject = re.match(rf"(?:the )?(.+?) (?:is|are) {_COMPARATIVE}", claim)
        if subject and _head_phrase(subject[1]) in options:
            return _head_phrase(subject[1])
        if found := _only([option for option in options if re.search(rf"\b{re.escape(option)}s?\b", claim)]):
            return found
    if {"odd", "even"} <= set(options) and (count := _number(question, sentences)):
        return "odd" if int(DIGITS.get(count, count)) % 2 else "even"
    return None


def _verdict(question: str, sentences: list[str]) -> str | None:
    if match := re.match(r"(yes|no)(?:,|$| (?:it|there|you|i|the)\b)", sentences[0]):
        return match[1]
    polar = re.search(rf"(?:^|[,.;] ){_AUXILIARY}\b", question) and not re.search(
        r"\b(?:what|which|where|how)\b", question
    )
    if not polar or _options(question) or _UNSURE.search(sentences[0]) or _is_description(sentences[0]):
        return None
    if _NEGATION.search(sentences[0]):
        return "no"
    # "The door is closed" is no yes to "Is the door open?". It must repeat what was asked.
    asked = [word for word in re.findall(r"\w+", question) if word not in ("me", "my", "i", "am", "side", "now")]
    return "yes" if asked[-1].rstrip("s") in sentences[0] else None


def _is_description(sentence: str) -> bool:
    return bool(re.match(r"the (?:image|video|picture|scene|frame)s? (?:shows?|depicts?|appears?)", sentence))


def _attribute(question: str, sentences: list[str]) -> str | None:
    kinds = {r"\bcolou?rs?\b": _COLORS, r"\bshape\b": _SHAPES}
    values = next((values for asked, values in kinds.items() if re.search(asked, question)), None)
    if values is None or not re.search(r"\b(?:what|which)\b", question):
        made = re.search(r"\bmade (?:out )?(?:of|from) (.+)", sentences[0])
        return _head_phrase(made[1]) if made and re.search(r"\bmade\b|material", question) else None
    claim = _claim(sentences[0])
    stated = re.search(rf"{_COPULA} +(?:\w+ ){{0,2}}?({values})\b", claim)
    return stated[1] if stated else _only([v for v in re.findall(rf"\b(?:{values})\b", claim) if v not in question])


def _direction(question: str, sentences: list[str]) -> str | None:
    if not re.search(
        r"\b(?:wh(?:ich|at) (?:direction|way|side)|where|how (?:\w+ ){1,4}(?:turn|get|go|move))\b", question
    ):
        return None
    for sentence in map(_claim, sentences[:2]):
        if "where" in question:  # "Left of the desk" is a place, not a direction from the asker.
            sentence = re.sub(
                r"\b(?:left|right)(?: side)? of (?!you|me|the (?:image|room|frame|picture))", "", sentence
            )
        if found := _only([name for name, words in _DIRECTIONS.items() if re.search(rf"\b(?:{words})\b", sentence)]):
            return found
    return None


def _thing(question: str, sentences: list[str]) -> str | None:
    """The first noun phrase that the question did not supply."""
    sentence = re.sub(r"^(?:in|from|based on) the \w+, ", "", sentences[0])
    if _is_description(sentence) or _UNSURE.search(sentence) or re.match(rf"how many|{_AUXILIARY}\b", question):
        return None
    if "where" in question and (place := re.search(rf"{_COPULA} (?:located |placed )?([^,;]+)", sentence)):
        return place[1]
    asked = {word.rstrip("s") for word in re.findall(r"\w+", question)} | _FILLER
    complements = re.findall(rf"(?:{_COPULA}|it's|there's|\bsee) (?=(.+))", sentence)
    introduced = re.findall(r"\b(?:an?|the|some) (?=(.+))", sentence)
    nouns = [rest for rest in complements if re.match(r"(?:an?|the|some) ", rest)] + introduced + complements
    phrases = (_head_phrase(re.sub(r"^(?:an?|the|some) ", "", rest)) for rest in nouns)
    new = (
        p
        for p in phrases
        if p and p.split()[-1].rstrip("s") not in asked and not re.search(r"\b(?:your?|left|right)\b", p)
    )
    return re.sub(rf"^(?:(?:{_COLORS}|small|large|wooden) )+", "", next(new, "")) or None


def _head_phrase(text: str) -> str:
    return _PHRASE_END.split(text, maxsplit=1)[0].strip()


def _tidy(answer: str) -> str:
    answer = re.sub(r"^(?:an?|the) ", "", answer.strip(" ,;:"))
    return WORDS.get(answer, answer)
