"""Runs the parser's network, with onnxruntime."""

import json
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from spatioroute.language.parser.actions import (
    END,
    MAX_ACTIONS,
    MAX_PIECES,
    MAX_WORDS,
    QueryBuilder,
    TextKind,
    encode_words,
)
from spatioroute.reasoning.queries import Query, QueryError

FOLDER = Path(__file__).parent
_loading = threading.Lock()


class Network:
    def __init__(self, folder: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Questions come on many threads, and one is too small to share out.
        self._encoder, self._decoder = (
            onnxruntime.InferenceSession(folder / f"{name}.onnx", options, ["CPUExecutionProvider"])
            for name in ("encoder", "decoder")
        )
        self._symbols: list[str] = json.loads((folder / "symbols.json").read_text("utf-8"))

    def parse(self, kind: TextKind, words: Sequence[str]) -> tuple[Query, float] | None:
        """Return the likeliest query and its probability, or None if the network writes no valid one."""
        if not 0 < len(words) <= MAX_WORDS:
            return None
        pieces, firsts = encode_words(kind, words)
        if len(pieces) > MAX_PIECES:
            return None
        memory, table = self._encoder.run(None, {"pieces": np.array([pieces]), "firsts": np.array([firsts])})
        builder, actions, parents, log_probability = QueryBuilder(self._symbols, words), [END], [END], 0.0
        try:
            while len(actions) < MAX_ACTIONS:
                written = {"actions": np.array([actions]), "parents": np.array([parents])}
                scores = self._decoder.run(None, {"memory": memory, "table": table, **written})[0][0]
                action = int(scores.argmax())
                log_probability += float(scores[action])
                if action == END:
                    return builder.finish(), float(np.exp(log_probability))
                builder.add(action)
                actions.append(action)
                parents.append(builder.parent)
        except QueryError:
            return None
        return None


def load_network() -> Network:
    with _loading:
        return _load_once()


@cache
def _load_once() -> Network:
    return Network(FOLDER)
