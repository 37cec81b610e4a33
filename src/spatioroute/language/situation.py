"""Reads a situation as a `Stance`, with a small recurrent network that training/placing.py fits."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from spatioroute.fitted import Weights, load_weights
from spatioroute.geometry import Floats
from spatioroute.language.clauses import FACING_WORDS, Account, account_of, activity_in, faced, is_standing_by, says
from spatioroute.language.parsing.lexicon import stem
from spatioroute.language.parsing.tokens import DETERMINERS, SIDE, THING, WAY, Token, tokens_of
from spatioroute.mapping.names import kinds
from spatioroute.reasoning.query import Clue, Line, Stance

WEIGHTS = Path(__file__).with_suffix(".safetensors")
UNKNOWN_WORD, UNKNOWN_THING = "?", "<?>"
_MOST_TOKENS, _MOST_CHARACTERS = 120, 1000  # The last so many are read.
_MOST_CLUES = 10
_BACKED = [
    "back to",
    "back against",
    "back is to",
    "back is against",
    "in through",
    "in at",
    "came through",
    "entered through",
]


@dataclass(frozen=True)
class Mention:
    place: int  # Among the account's tokens.
    name: str
    angle: float | None
    definite: bool
    near: bool = False


@lru_cache(maxsize=256)
def read_situation(text: str, supposition: tuple[Token, ...] = ()) -> Stance:
    """A question's supposition replaces the situation or, if it only says what is faced, turns the asker."""
    if supposition and (supposed := _stance_of(list(supposition))).located:
        return supposed
    return _stance_of(
        [*tokens_of(text[-_MOST_CHARACTERS:]), *([Token("."), Token("now"), *supposition] if supposition else [])]
    )


def _stance_of(tokens: list[Token]) -> Stance:
    account = account_of(tokens[-_MOST_TOKENS:])
    if not (mentions := mentions_in(account)):
        return Stance()
    weights = load_weights(WEIGHTS)
    symbols = [symbol_of(token, weights.index) for token in account.tokens]
    states = _encode(weights, weights["embedding"][[weights.index[symbol] for symbol in symbols]])
    names = weights["embedding"][[weights.index[name_symbol(m.name, weights.index)] for m in mentions]]
    whole = states.max(axis=0)
    around = np.concatenate([states[[m.place for m in mentions]], names, np.tile(whole, (len(mentions), 1))], axis=1)
    meanings = np.maximum(weights.linear("mention", around), 0)
    clues = tuple(
        Clue(m.name, meaning, m.angle, m.definite, m.near) for m, meaning in zip(mentions, meanings, strict=True)
    )
    context = np.tanh(weights.linear("context", whole))
    located = any(clue.angle != 0 for clue in clues)
    return Stance(clues, context, located, account.oriented, _line_of(account), account.turn, account.doubtful)


def mentions_in(account: Account) -> list[Mention]:
    mentions, start = [], 0
    for clause in account.clauses:
        for place, token in enumerate(clause):
            if token.tag == THING:
                after = next((later for later in clause[place + 1 :] if later.text not in ("is", "are")), Token(""))
                angle = 0 if token is faced(clause) else after.value.angle if after.tag == WAY else None
                backed = says([t for t in clause[:place] if t.text not in DETERMINERS][-3:], _BACKED)
                backed |= token.value.endswith("door") and angle is None and says(account.tokens, ["into the room"])
                angle = 180 if backed else angle
                mentions.append(
                    Mention(
                        start + place,
                        token.value,
                        angle,
                        clause[place - 1].text == "the",
                        backed or place == _stood_at(clause),
                    )
                )
        if use := activity_in(clause):
            named = {token.value for token in account.tokens if token.tag == THING}
            mentions += [] if named & set(use.names) else [Mention(start + use.places[0], use.names[0], None, True)]
        start += len(clause)
    return mentions[:_MOST_CLUES]


def _stood_at(clause: list[Token]) -> int | None:
    """The place of the first thing, if the asker is said to be at, on or by it."""
    place = next(place for place, token in enumerate(clause) if token.tag == THING)
    before = [token for token in clause[:place] if token.text not in DETERMINERS]
    at = before and before[-1].value in ("beside", "on", "in") and not says(before, ["looking", "staring", "pointing"])
    arrived = before and before[-1].text == "to" and says(before, ["walked", "went", "moved", "came"])
    return place if arrived or (at and says(before, ["i", "standing", "sitting", "lying", "stood", "sat"])) else None


def symbol_of(token: Token, known: dict[str, int] | None = None) -> str:
    """What the network is told of a token."""
    if token.tag == THING:
        return name_symbol(token.value, known)
    if token.tag in (WAY, SIDE):
        symbol = f"{token.tag}:{token.value.angle:g}:{token.value.breadth}{':foot' if 'foot' in token.text else ''}"
        return symbol if known is None or symbol in known else _nearest_way(token, known)
    symbol = " ".join(map(stem, token.text.split()))
    return symbol if known is None or symbol in known else UNKNOWN_WORD


def name_symbol(name: str, known: dict[str, int] | None = None) -> str:
    symbols = [f"<{wider}>" for wider in (name, *kinds(name))]
    return next((symbol for symbol in symbols if known is None or symbol in known), UNKNOWN_THING)


def _nearest_way(token: Token, known: dict[str, int]) -> str:
    ways = (symbol for symbol in known if symbol.startswith(f"{token.tag}:") and symbol.count(":") == 2)
    return min(ways, key=lambda symbol: abs((float(symbol.split(":")[1]) - token.value.angle + 180) % 360 - 180))


def _line_of(account: Account) -> Line | None:
    tokens = account.tokens
    things = [place for place, token in enumerate(tokens) if token.tag == THING]
    target = next(filter(None, map(faced, account.clauses)), None)
    if len(things) != 2 or target is None or len({tokens[place].value for place in things}) != 2:
        return None
    rest = [token for token in tokens if token is not target and not set(token.text.split()) <= FACING_WORDS - {"at"}]
    (by,) = (token for token in rest if token.tag == THING)
    backed = says(tokens, _BACKED)
    rest = [token for token in rest if not (backed and token.text in ("with", "back", "to", "is"))]
    return Line(by.value, target.value, backed) if is_standing_by(rest) else None


def _encode(weights: Weights, inputs: Floats) -> Floats:
    """(tokens, 2 x hidden): a GRU, read forwards and backwards."""
    return np.concatenate([_gru(weights, "forward", inputs), _gru(weights, "backward", inputs[::-1])[::-1]], axis=1)


def _gru(weights: Weights, name: str, inputs: Floats) -> Floats:
    state = np.zeros(weights[f"{name}_state.weight"].shape[1], np.float32)
    size, states = len(state), []
    for given in weights.linear(f"{name}_input", inputs):
        carried = weights.linear(f"{name}_state", state)
        gates = 1 / (1 + np.exp(-given[: 2 * size] - carried[: 2 * size]))
        reset, keep = gates[:size], gates[size:]
        state = keep * state + (1 - keep) * np.tanh(given[2 * size :] + reset * carried[2 * size :])
        states.append(state)
    return np.array(states)
