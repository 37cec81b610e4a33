"""A sentence as clauses: what it asserts, what it denies, and what it only mentions."""

import re

from spatioroute.prompts.sentences import AUXILIARY, NEGATION

_CLAUSE_BREAK = re.compile(
    r"[,;:(](?!\d{3})|\s[-\u2013\u2014]\s|\b(?:but|while|whereas|although|though|because|since|so|however|therefore)\b"
    rf"|\band(?= not\b| (?:the (?:\w+ ){{1,3}}?|it |you |there |they ){AUXILIARY}\b)"
)
_ASIDE = re.compile(
    r"(?:^|, )(?:unlike|like|as opposed to|in contrast (?:to|with)|compared (?:to|with)|(?:apart|aside) from|besides|"
    r"except|despite|if|unless)\b[^,;]*(?:,|$)"
)
_SUPPOSITION = re.compile(
    r"\b(?:supposed?|imagine|whether|(?<!no )(?<!without a )doubt\w*|anything but|used to be|earlier|previously|"
    r"only (?:looks|seems)|that .* is (?:false|untrue|wrong)|far from (?!(?:the|an?|your?|me|my|it|here|where|each)\b))"
)
# The words that introduce a statement, such as "I wish" before "the door was open".
_INTRODUCTION = re.compile(
    r"(?:^|, )((?:i|we|you|one|it|they|people|some\w*)\b"
    r"(?:[^,;]*? that|(?: (?!(?:the|an?|as(?! if)|and|but|because|so|since|when) )\w+)+?)) "
    rf"(?:the|an?|there|it|you|they) (?:(?!(?:that|which|who|and|but|if|when|as|you|i) )\w+ ){{0,4}}?{AUXILIARY}\b"
)
# An introduction that is made of these words alone affirms its statement, or denies it with a plain negation.
_AFFIRMING = re.compile(
    rf"{AUXILIARY}|{NEGATION.pattern}|i|we|it|that|think|believe|guess|see|say|tell|confirm|appears|seems|looks|like|"
    r"as|if|though|to|me|clear|clearly|likely|sure|certain|true|fairly|quite|pretty|doubt"
)


def statement_in(sentence: str) -> str:
    """Return the sentence without contrasts and conditions, or "" if it only supposes, doubts or reports it."""
    introductions = " ".join(_INTRODUCTION.findall(sentence)).split()
    if _SUPPOSITION.search(sentence) or not all(map(_AFFIRMING.fullmatch, introductions)):
        return ""
    return _ASIDE.sub("", sentence).strip()


def clauses(sentence: str) -> list[str]:
    return [clause for part in _CLAUSE_BREAK.split(sentence) if (clause := part.strip(" )"))]


def asserted(sentence: str) -> str:
    """Without what it denies, or compares with: "not red but blue" asserts blue."""
    return re.sub(rf"(?:{NEGATION.pattern}|\b(?:than|compared to|while|whereas)\b).*?(?=[,;]| but |$)", "", sentence)


def is_denied(clause: str, place: int) -> bool:
    """Whether the word at `place` lies under a negation."""
    return sum(negation.start() < place for negation in NEGATION.finditer(clause)) % 2 == 1


def predicate_start(clause: str) -> int:
    """Where the subject ends. A clause with no verb is all predicate."""
    subject = re.match(r"(?:(?!(?:that|which) )\S+ |(?:that|which) \S+ )*?(?=" + AUXILIARY + r"\b)", clause)
    return subject.end() if subject else 0
