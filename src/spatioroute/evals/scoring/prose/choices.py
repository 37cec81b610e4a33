"""The alternative that a reply picks: from "open or closed?", or from a lettered list."""

import re
from collections.abc import Sequence

from spatioroute.evals.scoring.prose import values, verdicts
from spatioroute.evals.scoring.prose.clauses import clauses, is_denied, predicate_start
from spatioroute.evals.scoring.prose.states import State, states_in
from spatioroute.language.words import value_of
from spatioroute.mapping.names import canonical
from spatioroute.prompts.sentences import NEGATION, plain

_NOT_AN_OPTION = re.compile(r"(?:me|side|left|right|room|o'clock|er|est)$")  # What ends the question's stem.
_LETTER = re.compile(r"(?<![\w'-])(?:[B-HJ-Z]|[AI](?! (?!is|and|or|but)[a-z]))(?![\w'-])|^\(?[a-z](?=[.):]|$)")


def option(question: str, sentences: list[str]) -> str | None:
    options = [option for option in _alternatives(question) if option]
    if set(options) == {"true", "false"} and (verdict := verdicts.verdict("", sentences)):
        return "true" if verdict == "yes" else "false"
    if sentences[0] in options or f" or {sentences[0]}" in question:
        return sentences[0]
    compared = [state for match in re.findall(verdicts.COMPARATIVE, question) for state in states_in(match)]
    for sentence in sentences[:2]:
        if found := _picked(options, sentence, compared[0] if compared else None):
            return found
    if {"odd", "even"} <= set(options) and (count := values.number_in(question, sentences)):
        return "odd" if value_of(count) % 2 else "even"
    return None


def letter(text: str, sentences: list[str], options: Sequence[str]) -> str | None:
    letters = [_letter_of(number) for number in range(len(options))]
    opening = re.split(r"(?<=[a-z][.!?])\s|\n", text)[0]
    votes = [
        (match[0][-1].upper(), not NEGATION.search(plain(clause[: match.start()])))
        for clause in clauses(opening)
        for match in _LETTER.finditer(clause)
    ]
    if named := _elected(letters, [(named, upheld) for named, upheld in votes if named in letters]):
        return named
    worded = [_words(plain(option)) for option in options]
    found = _picked(worded, re.sub(r"(?<=\w)-(?=\w)", " ", sentences[0]), None)
    return letters[worded.index(found)] if found else None


def _alternatives(question: str) -> list[str]:
    """Those in "open or closed", "round, square or oval", "the desk or the shelf"."""
    comparing = re.match(rf"wh.*{verdicts.COMPARATIVE}", question)
    if comparing and (pair := re.match(r".* between (?:the )?(.+?) and (?:the )?(.+)", question)):
        return [values.head_phrase(re.split(r" i |\?", side)[0]) for side in pair.groups()]
    head, found, tail = question.rstrip("?. ").rpartition(" or ")
    last = values.head_phrase(re.sub(r"^(?:(?:to|on|in|at|is it) )?(?:(?:the|an?|my) )?", "", tail))
    if not found or last in ("", "not", "no") or not head.strip(",;:- "):
        return []
    *earlier, before = (part for part in re.split(r"[,;:] ?| - ", head) if part.strip())
    rivals = [state for state in states_in(head) if [state.scale] == [s.scale for s in states_in(last)]]
    if rivals and " " not in last and rivals[-1].binary:  # "Is it on in there, or off?"
        return [head[rivals[-1].start :].split()[0], last]
    if re.match(r"(?:to )?(?:the|an?) ", tail) and (named := re.search(r".*\b(?:the|an?) (.+)", before)):
        return [values.head_phrase(named[1]), re.sub(r" (?:side )?of .*", "", last)]
    listed = [part.split()[-1] for part in earlier[-1:] if " " not in before and not _NOT_AN_OPTION.search(part)]
    return [*listed, before.split()[-1], re.sub(r" (?:number|amount|position|side|of)\b.*", "", last)]


def _picked(options: list[str], sentence: str, compared: State | None) -> str | None:
    """Each clause upholds or rules out the options that it names. "The desk is farther" rules it out as the closer."""
    votes = []
    for whole in clauses(sentence):
        clause = re.split(" than | between ", whole)[0]
        if " or " in clause:
            continue
        start = predicate_start(clause)
        named = _mentions(options, clause)
        opposite = compared is not None and any(
            state.scale == compared.scale and state.value != compared.value for state in states_in(clause)
        )
        if in_predicate := [(option, place) for option, place in named if place >= start]:
            votes += [(option, is_denied(clause, place) == opposite) for option, place in in_predicate]
        elif compared is None or re.search(verdicts.COMPARATIVE, clause) or not re.search(r"\b(?:far|near)", clause):
            votes += [(option, bool(NEGATION.search(clause)) == opposite) for option, _ in named]
    return _elected(options, votes)


def _elected(options: list[str], votes: list[tuple[str, bool]]) -> str | None:
    """The only option that is upheld, or else the only one that is not ruled out."""
    upheld, ruled_out = ({option for option, vote in votes if vote == side} for side in (True, False))
    left = upheld or (set(options) - ruled_out if ruled_out else set())
    return left.pop() if len(left) == 1 and not left & ruled_out else None


def _mentions(options: list[str], clause: str) -> list[tuple[str, int]]:
    """Where each option stands, in its own words or others. "Front left" is no mention of "left"."""
    spans = [(option, span) for option in options for span in _spans(option, clause)]
    return [
        (option, start)
        for option, (start, end) in spans
        if not any(other != option and a <= start and end <= b and b - a > end - start for other, (a, b) in spans)
    ]


def _spans(option: str, clause: str) -> list[tuple[int, int]]:
    if " " not in option and (meant := states_in(option, clause)):
        same = (s for s in states_in(clause, option) if (s.scale, s.value) == (meant[0].scale, meant[0].value))
        return [(state.start, state.start + 1) for state in same]
    exact = [match.span() for match in re.finditer(rf"\b{re.escape(option)}s?\b", clause)]
    return exact or [word.span() for word in re.finditer(r"[a-z]+", clause) if canonical(word[0]) == canonical(option)]


def _letter_of(number: int) -> str:
    return chr(ord("A") + number)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\d+\.\d+|\w+", text))
