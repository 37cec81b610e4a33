"""Reads a question as something to measure."""

import re
from dataclasses import dataclass
from functools import lru_cache

from spatioroute.language.grammar import ARTICLE, GLOSS, NOUN, THEN, parse
from spatioroute.language.phrases import NAME, VIEW, normalise, sector
from spatioroute.reasoning.query import Noun, Sector


@dataclass(frozen=True)
class Query:
    kind: str
    nouns: tuple[Noun, ...] = ()
    anchor: Noun | None = None  # What the nouns are measured from, if not the asker.
    where: Sector | None = None
    detail: str = ""  # The words that refine the kind: the options, a unit, a comparison.
    relation: str = ""  # Of counted things to the anchor: "on", "around".
    situation: str = ""  # From the question's own "If I am standing by...".
    turn: float = 0  # From "if I turn around".

    @property
    def hypothetical(self) -> bool:
        return self.situation.lower().startswith(("if", "when", "while", "suppose", "imagine", "assuming"))

    @property
    def names(self) -> list[str]:
        return [noun.name for noun in (*self.nouns, self.anchor) if noun]


_TURN = re.compile(
    r"(?:^|,? )(?:if|when|after) i turn(?:ed)? (?:my head )?(?:to (?:my|the) )?(around|left|right)(?:,? (?=\w)|$)", re.I
)
# Only these openings are taken for a situation: "Excluding the chair behind me, ..." also places a chair.
_STANDING = re.compile(
    r"(?:(?:if|when|suppose|imagine|assuming|while) )?"
    rf"(?:i (?:am|were|was|stand|sit|face|have)|standing|sitting|facing|looking|from|with|my back|the {NAME} is)\b",
    re.I,
)
_CLAUSE_END = re.compile(r"[,.;] (?:then |so )?(?=\w)")
_LONGEST = 400


@lru_cache(maxsize=1024)
def read_question(question: str) -> Query | None:
    if len(question) > _LONGEST:
        return None
    text = GLOSS.sub("", normalise(question))
    turn = _TURN.search(text)
    text = _TURN.sub(" ", text, count=1).strip()
    cuts = list(_CLAUSE_END.finditer(text)) if _STANDING.match(text) else []
    for situation, rest in [("", text), *((text[: cut.start()], text[cut.end() :]) for cut in cuts)]:
        if parsed := parse(rest):
            return _query(*parsed, situation, turn[1] if turn else "")
    return None


def _query(kind: str, parts: dict[str, str], situation: str, turn: str) -> Query:
    listed = re.findall(rf"(?:^|{THEN})({NOUN})", parts.get("list", ""), re.I)
    in_view = VIEW if "seen" in parts and "everywhere" not in parts else None
    return Query(
        kind,
        nouns=tuple(_noun(phrase) for phrase in listed or ["DOOR" if "exit" in parts else parts.get("noun")] if phrase),
        anchor=_noun(parts["anchor"]) if "anchor" in parts else None,
        where=sector(parts["where"]) if "where" in parts else in_view,
        detail=f"{parts.get('detail') or parts.get('side', '')} {parts.get('unit', '')}".strip().lower(),
        relation=parts.get("relation", "").lower(),
        situation=situation,
        turn={"around": 180, "left": 90, "right": -90, "": 0}[turn],
    )


def _noun(phrase: str) -> Noun:
    match = re.fullmatch(rf"{ARTICLE}((?:nearest|closest) )?({NAME})(?: that is| which is)? ?(.*)", phrase, re.I)
    assert match is not None
    return Noun(match[2].lower(), sector(match[3]) if match[3] else None, bool(match[1]))
