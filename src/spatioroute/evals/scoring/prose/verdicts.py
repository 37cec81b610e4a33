"""Yes or no, from a reply that says so, or that repeats or contradicts what was asked."""

import re
from itertools import pairwise

from spatioroute.evals.scoring.prose.clauses import clauses, is_denied, predicate_start
from spatioroute.evals.scoring.prose.states import COLORS, State, states_in
from spatioroute.language.words import NUMBER, value_of
from spatioroute.mapping.names import canonical
from spatioroute.prompts.extract import outright_verdict
from spatioroute.prompts.sentences import AUXILIARY, NEGATION

COMPARATIVE = r"\b(?:closer|closest|nearer|nearest|f[au]rther|f[au]rthest|bigger|larger|smaller|taller|shorter)\b"

_ASKS_FOR_MORE = re.compile(
    r"(?:^|[,.;:] |\b(?:me|know) )(?:what|which|where|how)\b|\bwh(?:at|ich) (?!is|are|has|have|i\b)"
    r"| or (?!not\W*$|not to\b)"
)
_FUNCTION_WORDS = re.compile(
    rf"{AUXILIARY}|{NEGATION.pattern}|\w+ly|an?|the|any|some|i|me|my|you|your|we|it|its|they|them|this|that|these|"
    r"those|there|here|be|been|able|to|of|at|side|now|indeed|also|still|think|believe|see|room|scene|image|video|"
    r"located|placed|present|out|within|possible|for|or|and|turned|switched"
)
_DESCRIPTIVE = re.compile(rf"{NUMBER}|{'|'.join(re.split('[ /]', COLORS))}|small|large|big|wooden|several")


def verdict(question: str, sentences: list[str]) -> str | None:
    if outright := outright_verdict(sentences):
        return outright
    if not _is_polar(question):
        return None
    if closing := outright_verdict(clauses(sentences[-1])[::-1]):  # "The door is shut, so no."
        return closing
    asked = re.sub(r",? or not\b", "", re.split(rf"[,.;] (?={AUXILIARY}\b)", question)[-1]).strip("?. ")
    if NEGATION.search(asked) or " or " in sentences[0]:  # What yes means to a negative question is unsettled.
        return None
    found = holds(asked, sentences[0])
    return None if found is None else "yes" if found else "no"


def holds(asked: str, sentence: str) -> bool | None:
    """What the sentence says of the thing asked about. Its clauses on other things do not count."""
    topic, mention = _content(asked), 0
    readings: dict[int, set[bool]] = {}  # By how early the question names the clause's subject.
    for clause in clauses(sentence):
        subject = _content(clause[: predicate_start(clause)])
        if subject:  # A clause with no subject of its own goes on about the one before.
            mention = min((topic.index(word) for word in subject if word in topic), default=len(topic))
        asks_again = re.match(rf"{AUXILIARY} (?:i|you|the|there|it)\b", clause)
        if mention < len(topic) and not asks_again and (reading := _reading(asked, clause)) is not None:
            readings.setdefault(mention, set()).add(reading)
    nearest = readings[min(readings)] if readings else set()
    return nearest.pop() if len(nearest) == 1 else None


def _is_polar(question: str) -> bool:
    opens = re.search(rf"(?:^|[,.;] ){AUXILIARY}\b", question)
    other = _ASKS_FOR_MORE.search(question)
    # "Is the number odd even?" and "Is it open/closed?" offer a choice without an "or".
    states = states_in(question)
    offers = any(
        a.scale == b.scale and not re.search(r"\w \w.* ", question[a.start : b.start]) for a, b in pairwise(states)
    )
    return bool(opens and not other and not offers)


def _reading(asked: str, clause: str) -> bool | None:
    start = predicate_start(clause)
    wanted = states_in(asked, clause)
    if not re.search(rf"\b{AUXILIARY}\b|{NEGATION.pattern}|^(?:i|you|it) ", clause):
        # A bare "unlocked" answers a question that ends in "locked". "Blue" or "three" stand as they are.
        ending = [state for state in wanted if state.binary and " " not in asked[state.start :].partition(" than ")[0]]
        wanted = [state for state in ending if state.scale in {said.scale for said in states_in(clause, asked)}]
        if not wanted:
            return None
    pairs = [(w, said) for w in wanted for said in states_in(clause, asked) if w.scale == said.scale]
    if pairs := [(w, said) for w, said in pairs if said.start >= start]:
        # Other states that the question names only say which thing it means: "the open door on my left".
        if pairs[-1][0] != wanted[-1] and _agrees(*pairs[-1], asked, clause) and not _repeats(asked, clause):
            return None
        readings = {_agrees(*pair, asked, clause) for pair in pairs if pair[0] == pairs[-1][0]}
        return readings.pop() if len(readings) == 1 else None
    return _by_number(asked, clause) if _numbers(asked) and _numbers(clause) else _by_echo(asked, clause)


def _agrees(wanted: State, said: State, asked: str, clause: str) -> bool | None:
    same, denied = wanted.value == said.value, is_denied(clause, said.start)
    if denied and not same and not wanted.binary:  # "Not blue" does not make it red.
        return None
    if _is_turned_round(wanted, asked, clause):
        return (same == denied) if wanted.binary or (same and not denied) else None
    return same != denied


def _is_turned_round(wanted: State, asked: str, clause: str) -> bool:
    """Whether it speaks from the other side, as "the chair is bigger" does of "Is the bed bigger than the chair?"."""
    if " than " in asked:
        first, second = (set(_content(part)) for part in asked.split(" than ", 1))
        return bool((second - first) & set(_content(clause.partition(" than ")[0])))
    first, second = set(_content(asked[: wanted.start])), set(_content(asked[wanted.start :])[1:])
    subject = set(_content(clause[: predicate_start(clause)]))
    return bool(subject & second and not subject & first)


def _numbers(text: str) -> list[int]:
    return [value_of(number) for number in re.findall(rf"\b({NUMBER})\b(?! o'? ?clock)", text)]


def _by_number(asked: str, clause: str) -> bool | None:
    if re.search(r"\b(?:than|least|most|by)\b", f"{asked} {clause}") or len(_numbers(clause)) > 1:
        return None
    if _numbers(asked)[0] == _numbers(clause)[0]:
        return _by_echo(asked, clause)
    return None if NEGATION.search(clause) else False


def _by_echo(asked: str, clause: str) -> bool | None:
    """A clause that repeats the question's words, and brings in none of its own before they end."""
    start, topic = predicate_start(clause), _content(asked)
    words = [word for word in re.finditer(r"[a-z]+|\d+", clause) if word.start() >= start]
    said = [(canonical(word[0]), word.start()) for word in words if not _FUNCTION_WORDS.fullmatch(word[0])]
    end = max((place for word, place in said if word in topic), default=len(clause))
    if any(place < end and word not in topic and not _DESCRIPTIVE.fullmatch(word) for word, place in said):
        return None
    if end == len(clause) and (said or not start):  # It repeats nothing, and is no plain "it is not".
        return None
    if is_denied(clause, end):
        return False
    unmentioned = [state for state in states_in(asked) if state.scale not in {s.scale for s in states_in(clause)}]
    return True if not said or (_repeats(asked, clause) and not unmentioned) else None


def _repeats(asked: str, clause: str) -> bool:
    """Whether it has the word that the question ends on, leaving aside "from where I am" and the like."""
    core = _content(re.split(r" (?:from|without|if|when|while) ", asked)[0])
    return bool(core) and core[-1] in _content(clause)


def _content(text: str) -> list[str]:
    return [canonical(word) for word in re.findall(r"[a-z]+|\d+", text) if not _FUNCTION_WORDS.fullmatch(word)]
