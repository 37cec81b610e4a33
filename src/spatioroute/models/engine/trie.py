"""Packs many token sequences into one, so that what they share is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Trie:
    """Nodes in depth-first order: a node's subtree is the run from it to its `ends` entry."""

    tokens: list[int]
    depths: list[int]
    ends: list[int]
    paths: list[list[int]]  # The nodes that spell each sequence.

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> "Trie":
        trie = cls([], [], [], [[] for _ in sequences])
        path: list[int] = []
        for index in sorted(range(len(sequences)), key=lambda index: tuple(sequences[index])):
            sequence = sequences[index]
            differing = (i for i, node in enumerate(path[: len(sequence)]) if trie.tokens[node] != sequence[i])
            shared = next(differing, min(len(path), len(sequence)))
            path = path[:shared] + list(range(len(trie.tokens), len(trie.tokens) + len(sequence) - shared))
            trie.tokens.extend(sequence[shared:])
            trie.depths.extend(range(shared, len(sequence)))
            trie.ends.extend([0] * (len(sequence) - shared))
            for node in path:
                trie.ends[node] = len(trie.tokens)
            trie.paths[index] = path
        return trie
