"""Unwraps a model's short reply: takes off its markup, labels and padding. It never sees a reference answer.

A reply that declines to answer is `unknown`. Prose is not interpreted here, but returned whole, so an answer never says
what the model did not. `evals.scoring.prose` reads prose, for scoring.
"""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from spatioroute.language.words import NUMBER, WORDS
from spatioroute.mapping.names import canonical
from spatioroute.prompts.sentences import AUXILIARY, NEGATION, committed, plain, sentences_of, unwrapped

UNKNOWN = "unknown"

_VERDICTS = {"yes": "yes", "yeah": "yes", "yep": "yes", "no": "no", "nope": "no"}
_OUTRIGHT = rf"\b({'|'.join(_VERDICTS)})(?:$|[.,;:]| [-(]| (?:it|there|you|i|the|they)\b)"
_VERB = re.compile(rf"\b(?:(?<!that )(?<!which ){AUXILIARY}|you|i|shows?|appears?|seems?|looks)\b")
_ASKS_FOR_SIDE = re.compile(r"\b(?:way|direction|side|where|left or|right or|or (?:\w+ ){0,2}(?:left|right))\b")
_PADDED_SIDE = re.compile(
    r"(?:(?:turn|go|walk|move|head) )?(?:(?:to|on|towards?) (?:the|your|my) )?(left|right)(?: side)?(?: of the room)?"
)
_PRONOUN = re.compile(r"^(?:it is|it's|they are) ")
_COUNT = re.compile(rf"({NUMBER}|no) ((?:[a-z]+ )?[a-z]+)")
_LETTER = re.compile(r"(?i:(?:option|choice) )?\(?([A-Za-z])(?:(?:[.):]+(?=\s|$)| -|\n)\s*(.*))?", re.DOTALL)
_OPTION_PADDING = re.compile(r"\b(?:an?|the|to|on|in|at|of|my|your|me|you|about|turn|go|side|m|meters?|metres?)\b")
_SAME_DIRECTION = {"forward": "front", "ahead": "front", "backward": "back", "behind": "back"}


def short_answer(question: str, text: str, options: Sequence[str] = ()) -> str:
    """Return the answer in a reply, in lower case: "**Answer:** 2 pillows." gives "two".

    Args:
        question: What was asked.
        text: The model's reply.
        options: The choices of a multiple-choice question, whose answer is then a letter.
    """
    if options:
        return choose(text, options)
    question, sentences = plain(question), sentences_of(text)
    if sentences and not committed(question, sentences):
        return UNKNOWN
    if verdict := outright_verdict(sentences):
        return verdict
    if len(sentences) == 1 and (alternative := _echoed_alternative(question, sentences[0])):
        return alternative
    if (phrase := _answering_phrase(text)) is None:
        return _as_written(text)
    if (count := _COUNT.fullmatch(phrase)) and _is_counted(count[2], question):
        return "zero" if count[1] == "no" else tidy(count[1])
    return _padded_side(question, phrase) or tidy(phrase)


def choose(text: str, options: Sequence[str]) -> str:
    """Return the capital letter of the option that a reply is, by letter or by words; else the reply in lower case."""
    reply, letters = unwrapped(text), ascii_uppercase[: len(options)]
    if named := _find_option(reply, options):
        return named
    if (labelled := _LETTER.fullmatch(reply)) and (letter := labelled[1].upper()) in letters:
        rest = labelled[2] or ""
        # The words after a letter must not contradict it, as in "A. No, it is B."
        retracts = NEGATION.search(plain(rest)) or set(re.findall(r"\b[A-Z]\b", rest)) & set(letters) - {letter}
        named = _find_option(rest, options)
        if named == letter or not (named or retracts):
            return letter
    return UNKNOWN if (said := sentences_of(text)) and not committed("", said) else _as_written(text)


def outright_verdict(sentences: list[str]) -> str | None:
    """Return the "yes" or "no" that a reply opens with, unless it goes on to say the other."""
    reply = ". ".join(sentences)
    said = {_VERDICTS[word] for word in re.findall(_OUTRIGHT, reply)}
    return said.pop() if len(said) == 1 and re.match(_OUTRIGHT, reply) else None


def _echoed_alternative(question: str, sentence: str) -> str | None:
    """Return "closed" for "the door is closed", if the question was "open or closed?" and the rest only echoes it."""
    offered, words = re.search(r"(\w+) or (\w+)", question), re.findall(r"[\w']+", sentence)
    if not offered or NEGATION.search(sentence) or not set(words) <= {"is", "are", *re.findall(r"[\w']+", question)}:
        return None
    said = [word for word in offered.groups() if word in words]
    # What follows the word, as "size" does in "adult or kid size", may be a part of it.
    whole = r"(?:^|\b(?:is|are) ){}(?:$| (?:to|on|in|at|behind) (?:my|me|front)\b)"
    return said[0] if len(said) == 1 and re.search(whole.format(said[0]), sentence) else None


def _padded_side(question: str, phrase: str) -> str | None:
    """Return "left" or "right" for a phrase such as "turn left", if the question asks for a side."""
    side = _PADDED_SIDE.fullmatch(phrase)
    return side[1] if side and phrase != f"{side[1]} side" and _ASKS_FOR_SIDE.search(question) else None


def is_sentence(text: str) -> bool:
    """Return whether text in the form that `plain` gives has a verb, and so is more than a phrase."""
    return " " in text and bool(_VERB.search(text))


def _as_written(text: str) -> str:
    """Return the whole of an unwrapped reply, on one line and in lower case."""
    return tidy(" ".join(unwrapped(text).lower().split()).strip(" .!?"))


def tidy(answer: str) -> str:
    """Return the answer without its article, and a number up to twenty as a word."""
    answer = re.sub(r"^(?:an?|the) ", "", answer.strip(" ,;:"))
    return WORDS.get(answer, answer)


def _answering_phrase(text: str) -> str | None:
    """Return the phrase that is the whole reply, or that the rest bears out, as in "Red. The sofa is red."."""
    first, *others = re.split(r"(?<=[.!?])\s+|\n+", unwrapped(text).lower())
    phrase, rest = _PRONOUN.sub("", " ".join(first.split()).strip(" .!?")), plain(" ".join(others))
    repeated = re.search(rf"\b{re.escape(phrase)}\b", rest) and not NEGATION.search(rest)
    return phrase if phrase and not is_sentence(plain(phrase)) and (repeated or not rest) else None


def _is_counted(noun: str, question: str) -> bool:
    """Return whether the question asks how many there are of this noun, so that "two chairs" can lose it."""
    asked = {canonical(word) for word in re.findall(r"[a-z]+", question)}
    return "how many" in question and all(canonical(word) in asked for word in noun.split())


def _find_option(text: str, options: Sequence[str]) -> str | None:
    """Return the letter of the option that is the whole text: word for word, or else but for padding and synonyms."""
    for form in (_words, _meaning):
        found = [letter for letter, option in zip(ascii_uppercase, options, strict=False) if form(option) == form(text)]
        if found and form(text):
            return found[0] if form is _words or len(found) == 1 else None
    return None


def _words(text: str) -> str:
    return " ".join(WORDS.get(word, word) for word in re.findall(r"\d+\.\d+|\w+", plain(text)))


def _meaning(text: str) -> str:
    words = _OPTION_PADDING.sub("", _words(text)).split()
    return canonical(" ".join(_SAME_DIRECTION.get(word, word) for word in words))
