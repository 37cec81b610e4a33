"""Finds the short answer in a model's text. It sees the question, and never a gold answer.

A reply that declines to answer is `unknown`. One that no rule can read, or that hedges between
candidates, is left as it is: it then earns nothing, and says nothing that the model did not.
"""

import re
from collections.abc import Sequence

from spatioroute.language.parsing.numbers import NUMBER, WORDS
from spatioroute.prompts.extract import choices, values, verdicts
from spatioroute.prompts.extract.sentences import AUXILIARY, NEGATION, committed, plain, sentences_of, unwrapped

UNKNOWN = "unknown"

_QUESTION_ENDS = 300  # Characters read from each end of a long question.
_SENTENCE_RULES = (values.count, choices.option, verdicts.verdict, values.attribute, values.direction, values.thing)
_ASKS_FOR_SIDE = re.compile(r"\b(?:way|direction|side|where|left or|right or|or (?:\w+ ){0,2}(?:left|right))\b")
_PADDED_SIDE = re.compile(
    r"(?:(?:turn|go|walk|move|head) )?(?:(?:to|on|towards?) (?:the|your|my) )?(left|right)(?: side)?(?: of the room)?"
)


def short_answer(question: str, text: str, options: Sequence[str] = ()) -> str:
    return choose(text, options) if options else extract(question, text)


def extract(question: str, text: str) -> str:
    """For example, "There are 2 pillows on the couch." gives "two"."""
    question = plain(question[:_QUESTION_ENDS] + question[_QUESTION_ENDS:][-_QUESTION_ENDS:])
    if not (said := sentences_of(text)):
        return ""
    if not (sentences := committed(question, said)):
        return UNKNOWN
    if not _is_sentence(sentences[0]):
        return _tidy(_from_phrase(question, sentences[0]))
    found = next(filter(None, (rule(question, sentences) for rule in _SENTENCE_RULES)), None)
    return _tidy(found or (sentences[0] if sentences == said else UNKNOWN))


def choose(text: str, options: Sequence[str]) -> str:
    """The letter of the option that the text names by its letter or its words; else the tidied text."""
    if not (said := sentences_of(text)):
        return ""
    if letter := choices.spelled_out(said[0], options):
        return letter
    if not (sentences := committed("", said)):
        return UNKNOWN
    return choices.letter(unwrapped(text), sentences, options) or _tidy(sentences[0])


def _is_sentence(text: str) -> bool:
    return " " in text and bool(
        re.search(rf"\b(?:(?<!that )(?<!which ){AUXILIARY}|you|i|shows?|appears?|seems?|looks)\b", text)
    )


def _from_phrase(question: str, phrase: str) -> str:
    """A phrase is an answer already. Only its padding goes, unless it denies, compares or answers a yes-or-no."""
    # "Turn left" is padded as an answer to "Which way?", but not to "What should I do?".
    if (side := _PADDED_SIDE.fullmatch(phrase)) and phrase != f"{side[1]} side" and _ASKS_FOR_SIDE.search(question):
        phrase = side[1]
    if NEGATION.search(phrase) or re.search(verdicts.COMPARATIVE, phrase):
        phrase = choices.option(question, [phrase]) or phrase
    counts = re.match(rf"(?:{NUMBER}|no) [a-z]+(?: [a-z]+)?$", phrase)
    return (counts and values.count(question, [phrase])) or verdicts.verdict(question, [phrase]) or phrase


def _tidy(answer: str) -> str:
    answer = re.sub(r"^(?:an?|the) ", "", answer.strip(" ,;:"))
    return WORDS.get(answer, answer)
