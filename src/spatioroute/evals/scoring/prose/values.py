"""Open answers: a count, a colour, a direction or a thing. Each is taken whole, and only where it is asserted."""

import re

from spatioroute.evals.scoring.prose.clauses import asserted, clauses
from spatioroute.evals.scoring.prose.states import COLORS, SHAPES
from spatioroute.language.words import NUMBER, value_of
from spatioroute.mapping.names import canonical, kinds
from spatioroute.prompts.sentences import AUXILIARY

_COLOR = rf"(?:(?:light|dark) )?(?:{'|'.join(re.split('[ /]', COLORS))})"
_COLORS = rf"{_COLOR}\b(?:(?:,? and |,? or |, |[-/ ]){_COLOR}\b)*"
_SHAPES = rf"(?:{'|'.join(re.split('[ /]', SHAPES))}|[lu][ -]shaped?)\b"
_ATTRIBUTES = {r"\bcolou?rs?\b": _COLORS, r"\bshape\b": _SHAPES}
_DIRECTIONS = {
    "left": "left",
    "right": "right(?! (?:next|behind|in front|by|there|here|now|above|below))",
    "forward": "forwards?|straight(?! back)|ahead|in front of (?:you|me)",
    "backward": "backwards?|turn around|behind (?:you|me)|(?:go|walk|move|turn) back",
}
_FILLER = {"image", "video", "room", "object", "item", "person", "background"}
_COPULA = r"\b(?:is|are|would be|appears? to be|seems? to be|looks?|appears?|seems?)\b"
_COUNT = re.compile(rf"(?<![-.])\b({NUMBER})\b(?! o'? ?clock|\.\d|-\w| (?:m|meters?|metres?|feet|degrees)\b)")
_NONE = re.compile(r"\b(?:no(?! (?:more|fewer|less))(?= \w)|none|not (?:\w+ ){0,2}any)\b")
_PHRASE_END = re.compile(
    r"[,;:(]| (?:that|which|with|where|and|but|because|so|to|on|in|at|near|next|behind|under|above|below|beside|"
    r"by|for|from|against|between|located|placed|sitting|standing|hanging|mounted|is|are|has|attached|if|when|as)\b"
)


def head_phrase(text: str) -> str:
    return _PHRASE_END.split(text, maxsplit=1)[0].strip()


def count(question: str, sentences: list[str]) -> str | None:
    asked = re.search(r"\bhow many\b|^(?:what is|count|tell me) the (?:total )?number of", question)
    return number_in(question, sentences) if asked and not re.search(r"\b(?:odd|even)\b", sentences[0]) else None


def number_in(question: str, sentences: list[str]) -> str | None:
    counted = re.search(r"(?:how many|(?:number|amount) of) (?:the )?(.+)", question)
    noun = canonical(head_phrase(re.split(rf" {AUXILIARY}\b|\?", counted[1])[0]).rpartition(" ")[2]) if counted else ""
    for sentence in sentences[:2]:
        if re.search(rf"\b(?:{NUMBER}) (?:or|to) (?:{NUMBER})\b|\bthan\b", sentence):
            return None
        opening, claim = next(iter(clauses(sentence)), ""), asserted(sentence)
        if _says_none(opening, noun):
            return "zero"
        numbers = list(_COUNT.finditer(claim))
        # Numbers that stand before the thing counted, or else any that the question did not supply.
        found = [match[1] for match in numbers if noun in _following(claim, match.end())]
        found = found or [match[1] for match in numbers if not re.search(rf"\b{match[1]}\b", question)]
        if len(found) == 1 or (len(found) > 2 and value_of(found[0]) == sum(map(value_of, found[1:]))):
            return found[0]
        if not numbers and re.match(r"there is (?:only )?an? (?!lot|few|couple|pair|number|row|set|group)", claim):
            return "one"
    return None


def attribute(question: str, sentences: list[str]) -> str | None:
    pattern = _attribute_asked(question)
    claim = asserted(sentences[0])
    if not re.search(r"\b(?:what|which)\b", question):
        return None
    if pattern is None:
        made = re.search(r"\bmade (?:out )?(?:of|from) (?:(\w+ and \w+)$|(.+))", claim)
        return made[1] or head_phrase(made[2]) if made and re.search(r"\bmade\b|material", question) else None
    asked = {canonical(word) for word in re.findall(r"[a-z]+", question)} | {"color", "colour", "shape", "one"}
    unnamed = not asked.isdisjoint({"thing", "object", "item", "furniture"})  # Then any subject may be the one meant.
    found = []
    for clause in re.split(rf";|,(?! (?:and |or )?{pattern})|\b(?:but|and(?= the ))\b", claim):
        subject, *predicate = re.split(_COPULA, clause, maxsplit=1)
        nouns = _following(subject.partition("the ")[2], 0) if predicate else []
        if nouns and not unnamed and (asked | _FILLER).isdisjoint([*nouns, *kinds(nouns[-1])]):
            continue
        for value in re.finditer(rf"\b{pattern}", predicate[0] if predicate else clause):
            described = _following(value.string, value.end())  # In "next to the red sofa", red is the sofa's.
            its_own = not described or not asked.isdisjoint(described) or f"made of {value[0]}" in clause
            if its_own and (predicate or value[0] not in question):
                found.append(value[0])
    return _only(found)


def _attribute_asked(question: str) -> str | None:
    """Return the pattern of the values that answer a question about a colour or a shape."""
    return next((pattern for asked, pattern in _ATTRIBUTES.items() if re.search(asked, question)), None)


def direction(question: str, sentences: list[str]) -> str | None:
    if not re.search(
        r"\b(?:wh(?:ich|at) (?:direction|way|side)|where|how (?:\w+ ){1,4}(?:turn|get|go|move))\b", question
    ):
        return None
    for sentence in map(asserted, sentences[:2]):
        if diagonal := re.search(r"\b(front|back)[ -](left|right)\b", sentence):
            return f"{diagonal[1]} {diagonal[2]}"
        if "where" in question:  # "Left of the desk" is a place, not a direction from the asker.
            sentence = re.sub(
                r"\b(?:left|right)(?: side)? of (?!you|me|the (?:image|room|frame|picture))", "", sentence
            )
        if found := _only([name for name, words in _DIRECTIONS.items() if re.search(rf"\b(?:{words})\b", sentence)]):
            return found
    return None


def thing(question: str, sentences: list[str]) -> str | None:
    """The first noun phrase that the question did not supply."""
    sentence = re.sub(r"^(?:in|from|based on) the \w+, ", "", sentences[0])
    describes = re.match(r"the (?:image|video|picture|scene|frame)s? (?:shows?|depicts?|appears?)", sentence)
    if describes or re.match(rf"how many|{AUXILIARY}\b|wh(?:at|ich) (?:is the )?(?:colou?r|shape)", question):
        return None
    if re.match(r"(?:there is )?nothing\b(?!.* but )", sentence):
        return "nothing"
    # A clause that denies anything goes whole: in "the sofa is not behind you", the sofa is no answer.
    sentence = ", ".join(c for c in clauses(sentence) if asserted(c) == c and (" or " not in c or " or " in question))
    if "where" in question and (place := re.search(rf"{_COPULA} (?:located |placed )?([^,;]+)", sentence)):
        return place[1]
    asked = {word.rstrip("s") for word in re.findall(r"\w+", question)} | _FILLER
    complements = re.findall(rf"(?:{_COPULA}|\bsee) (?=(.+))", sentence)
    introduced = re.findall(r"\b(?:an?|the|some) (?=(.+))", sentence)
    nouns = [rest for rest in complements if re.match(r"(?:an?|the|some) ", rest)] + introduced + complements
    phrases = (head_phrase(re.sub(rf"^(?:(?:an?|the|some) )?(?:{_COLORS} (?=\w))?", "", rest)) for rest in nouns)
    new = (
        phrase
        for phrase in phrases
        if phrase and phrase.split()[-1].rstrip("s") not in asked and not re.search(r"\b(?:your?|left|right)\b", phrase)
    )
    return re.sub(rf"^(?:(?:{_COLOR}|small|large|wooden) )+", "", next(new, "")) or None


def _says_none(clause: str, noun: str) -> bool:
    none = _NONE.search(clause)
    if not none or _COUNT.search(clause[: none.start()]):
        return False
    return none[0] == "none" or not noun or noun in _following(clause, none.end())


def _following(text: str, place: int) -> list[str]:
    """The words of the noun phrase that starts at `place`."""
    return [canonical(word) for word in head_phrase(" " + text[place:].strip()).split()[:4]]


def _only(found: list[str]) -> str | None:
    return found[0] if len(set(found)) == 1 else None
