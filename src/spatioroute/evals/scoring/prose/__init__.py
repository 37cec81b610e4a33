"""Finds the short answer in a reply of whole sentences, for scoring. It never sees a reference answer.

A reply that declines to answer is `unknown`. One that no rule can read, or that hedges between candidates, is left as
it is: it then earns nothing, and says nothing that the model did not.
"""

import re
from collections.abc import Sequence

from spatioroute.evals.scoring.prose import choices, values, verdicts
from spatioroute.evals.scoring.prose.clauses import statement_in
from spatioroute.language.words import NUMBER
from spatioroute.prompts.extract import UNKNOWN, is_sentence, outright_verdict, short_answer, tidy
from spatioroute.prompts.sentences import NEGATION, committed, plain, sentences_of, unwrapped

_QUESTION_ENDS = 300  # Characters read from each end of a long question.
_PREAMBLE = re.compile(r"sure|certainly|of course|ok(?:ay)?|alright|well|hm+|(?:good|great) question|let me \w+|.*:")
_SENTENCE_RULES = (values.count, choices.option, verdicts.verdict, values.attribute, values.direction, values.thing)


def read_answer(question: str, text: str, options: Sequence[str] = ()) -> str:
    """Return the short answer that a reply states: "There are 2 pillows on the couch." gives "two".

    Args:
        question: What was asked.
        text: The model's reply.
        options: The choices of a multiple-choice question, whose answer is then a letter.
    """
    question = plain(question[:_QUESTION_ENDS] + question[_QUESTION_ENDS:][-_QUESTION_ENDS:])
    short, said = short_answer(question, text, options), sentences_of(text)
    if not said or short == UNKNOWN or short.isupper():
        return short
    sentences = committed("" if options else question, said)
    stated = [statement_in(sentence) for sentence in sentences if not _PREAMBLE.fullmatch(sentence)] or [""]
    found = None
    if stated[0] and options:
        found = choices.letter(unwrapped(text), stated, options)
    elif stated[0]:
        found = _read_statements(question, list(filter(None, stated)))
    if not found and sentences != said and is_sentence(sentences[0]):  # It declined, and its guess cannot be read.
        return UNKNOWN
    return tidy(found) if found else short


def _read_statements(question: str, sentences: list[str]) -> str | None:
    if outright_verdict(sentences[:1]) and not outright_verdict(sentences):  # The rest takes its yes or no back.
        return None
    if is_sentence(sentences[0]):
        return next(filter(None, (rule(question, sentences) for rule in _SENTENCE_RULES)), None)
    return _read_phrase(question, sentences[0])


def _read_phrase(question: str, phrase: str) -> str:
    """A phrase is an answer already, unless it denies, compares, counts or answers a yes-or-no question."""
    if NEGATION.search(phrase) or re.search(verdicts.COMPARATIVE, phrase):
        phrase = choices.option(question, [phrase]) or phrase
    counts = re.match(rf"(?:{NUMBER}|no) [a-z]+(?: [a-z]+)?$", phrase)
    found = (counts and values.count(question, [phrase])) or verdicts.verdict(question, [phrase])
    return found or short_answer(question, phrase)
