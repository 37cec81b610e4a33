"""How the network writes a query: as a sequence of actions, each a symbol or a pointer at one of the text's words.

Names and numbers are pointed at, so that they are copied and never made up. The symbols are the operators, and the few
names that a purpose can stand for.
"""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import TYPE_CHECKING, Literal

from spatioroute.language.spelling import load_vocabulary
from spatioroute.language.words import join_words, read_number
from spatioroute.reasoning.queries import Call, Node, Query, QueryError

if TYPE_CHECKING:
    from tokenizers import BertWordPieceTokenizer

TextKind = Literal["question", "description", "situation"]
END, CLOSE = 0, 1  # The first two symbols. The end also starts a sequence, and is the parent of its statements.
MAX_WORDS, MAX_PIECES, MAX_ACTIONS = 160, 256, 96
IMPLIED_NUMBER = 2  # The one number that need not be in the text, as in "the next tallest".


class Pointer(IntEnum):
    """Word `w` has the actions `len(symbols) + len(Pointer) * w + pointer`."""

    NAME_START = 0
    NAME_END = 1
    NUMBER = 2


@cache
def _load_tokenizer() -> "BertWordPieceTokenizer":
    from tokenizers import BertWordPieceTokenizer

    return BertWordPieceTokenizer(load_vocabulary())


def encode_words(kind: TextKind, words: Sequence[str]) -> tuple[list[int], list[int]]:
    """Return the ids of a text's word pieces, and for each word the place of its first piece."""
    encoding = _load_tokenizer().encode([kind, *words], is_pretokenized=True)
    firsts = {word: place for place, word in reversed(list(enumerate(encoding.word_ids)))}
    return encoding.ids, [firsts.get(word + 1, 0) for word in range(len(words))]


class QueryBuilder:
    """Builds a query from actions, one at a time. `add` raises `QueryError` as soon as the query cannot be valid."""

    def __init__(self, symbols: Sequence[str], words: Sequence[str]) -> None:
        self._symbols, self._words = symbols, words
        self._open: list[tuple[int, list[Node]]] = [(END, [])]  # Each unfinished call's symbol and arguments.
        self._name_start: int | None = None

    @property
    def parent(self) -> int:
        """The symbol of the call that the next action adds to."""
        return self._open[-1][0]

    def finish(self) -> Query:
        if len(self._open) > 1:
            raise QueryError("a call is not closed")
        return Query(tuple(self._open[0][1]))

    def add(self, action: int) -> None:
        word, pointer = divmod(action - len(self._symbols), len(Pointer))
        if (word >= 0 and pointer == Pointer.NAME_END) != (self._name_start is not None):
            raise QueryError("a name has a start and then an end")
        if word < 0:
            self._add_symbol(action)
        elif pointer == Pointer.NAME_START:
            self._name_start = word
        elif pointer == Pointer.NAME_END:
            self._open[-1][1].append(join_words(self._words[self._name_start : word + 1]))
            self._name_start = None
        elif (number := read_number(self._words[word])) is not None:
            self._open[-1][1].append(float(number))
        else:
            raise QueryError("that word is no number")

    def _add_symbol(self, action: int) -> None:
        symbol = self._symbols[action]
        if action == CLOSE:
            if len(self._open) == 1:
                raise QueryError("no call is open")
            opener, arguments = self._open.pop()
            self._open[-1][1].append(Call(self._symbols[opener].removesuffix("("), tuple(arguments)))
        elif symbol.endswith("("):
            self._open.append((action, []))
        elif symbol == str(IMPLIED_NUMBER):
            self._open[-1][1].append(float(symbol))
        else:
            self._open[-1][1].append(symbol.strip('"') if symbol.startswith('"') else Call(symbol))
