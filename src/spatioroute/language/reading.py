"""A text as a query, with how far that reading can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from spatioroute.language.coverage import find_unused
from spatioroute.language.parser.actions import TextKind
from spatioroute.language.parser.network import load_network
from spatioroute.language.spelling import mend_word
from spatioroute.language.words import split_words
from spatioroute.reasoning.queries import Node, Query, names_in, rewrite

LONGEST = 600  # Characters. Only the end of a longer text is parsed, and that reading is not trusted.
_SURE = 0.55  # The parser's probability, below which a text is not understood.


@dataclass(frozen=True)
class Reading:
    query: Query | None = None
    probability: float | None = None  # That the query is what was meant. A chat model gives none.
    unused: tuple[str, ...] = ()  # The words that matter, and that the query leaves out.

    @property
    def understood(self) -> bool:
        return self.query is not None and not self.unused and (self.probability is None or self.probability >= _SURE)


Parser = Callable[[TextKind, str], Reading]


@lru_cache(maxsize=256)
def parse(kind: TextKind, text: str) -> Reading:
    """Read a text with the learned parser. No text makes it raise."""
    words = split_words(text[-LONGEST:])
    if (parsed := load_network().parse(kind, words)) is None:
        return Reading()
    query, probability = parsed
    names = set(names_in(*query.statements))

    def mend(node: Node) -> Node | None:
        return " ".join(map(mend_word, node.split())) if isinstance(node, str) and node in names else None

    mended = Query(tuple(rewrite(statement, mend) for statement in query.statements))
    return Reading(mended, probability if len(text) <= LONGEST else 0, tuple(find_unused(words, query)))
