"""Reads what a situation implies about each thing that it names, with the network that training/placing.py fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spatioroute.fitted import Weights, load_weights
from spatioroute.geometry import Floats
from spatioroute.language.spelling import find_names
from spatioroute.language.words import read_number, split_words
from spatioroute.mapping.names import kinds

WEIGHTS = Path(__file__).with_name("situation.safetensors")
UNKNOWN_WORD, UNKNOWN_NAME = "?", "<?>"
MOST_CLUES = 10
_ARTICLES = ("the", "a", "an")


@dataclass(frozen=True)
class Token:
    """A word, a clock hour such as "3 o'clock", or the canonical name of a thing."""

    text: str
    is_name: bool = False


def split_tokens(text: str) -> list[Token]:
    words = split_words(text)
    names = {places[0]: (places, name) for places, name in find_names(words)}
    tokens, start = [], 0
    while start < len(words):
        hour, following = read_number(words[start]), "".join(words[start + 1 : start + 4]).replace("'", "")
        if hour in range(1, 13) and words[start] not in _ARTICLES and following.startswith(("oclock", "clock")):
            tokens.append(Token(f"{hour:g} o'clock"))
            start = next(end for end in range(start + 1, len(words)) if "ck" in words[end]) + 1
        elif start in names:
            tokens.append(Token(names[start][1], is_name=True))
            start += len(names[start][0])
        else:
            tokens += [Token(words[start])] * (words[start] not in _ARTICLES)
            start += 1
    return tokens


def find_mentions(tokens: Sequence[Token]) -> list[int]:
    """Return the places of the names that count as clues."""
    return [place for place, token in enumerate(tokens) if token.is_name][:MOST_CLUES]


def choose_symbol(token: Token, known: Mapping[str, int] | None = None) -> str:
    """Return the row of the network's word table that stands for a token. A rare name takes that of its wider kind."""
    symbols = [f"<{name}>" for name in (token.text, *kinds(token.text))] if token.is_name else [token.text]
    unknown = UNKNOWN_NAME if token.is_name else UNKNOWN_WORD
    return next((symbol for symbol in symbols if known is None or symbol in known), unknown)


def encode_clues(tokens: Sequence[Token]) -> tuple[Floats, Floats]:
    """Return a (mentions, features) vector for each name, and one vector for the whole. There must be a name."""
    weights, mentions = load_weights(WEIGHTS), find_mentions(tokens)
    inputs = weights["embedding"][[weights.index[choose_symbol(token, weights.index)] for token in tokens]]
    states = np.hstack([_run_gru(weights, "forward", inputs), _run_gru(weights, "backward", inputs[::-1])[::-1]])
    whole = states.max(axis=0)
    around = np.hstack([states[mentions], inputs[mentions], np.tile(whole, (len(mentions), 1))])
    return np.maximum(weights.linear("mention", around), 0), np.tanh(weights.linear("context", whole))


def _run_gru(weights: Weights, name: str, inputs: Floats) -> Floats:
    state = np.zeros(weights[f"{name}_state.weight"].shape[1], np.float32)
    size, states = len(state), []
    for given in weights.linear(f"{name}_input", inputs):
        carried = weights.linear(f"{name}_state", state)
        gates = 1 / (1 + np.exp(-given[: 2 * size] - carried[: 2 * size]))
        reset, keep = gates[:size], gates[size:]
        state = keep * state + (1 - keep) * np.tanh(given[2 * size :] + reset * carried[2 * size :])
        states.append(state)
    return np.array(states)
