"""The small fitted models that ship with the package, as safetensors. The scripts in training/ write them."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Weights:
    arrays: dict[str, NDArray[np.float32]]
    index: dict[str, int]  # The row of each word, name or feature.
    notes: dict[str, Any]

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        return self.arrays[name]

    @cache  # noqa: B019 - weights are loaded once, and kept.
    def words(self, name: str) -> frozenset[str]:
        return frozenset(self.notes[name])

    def linear(self, name: str, inputs: NDArray[Any]) -> NDArray[np.float32]:
        return np.asarray(inputs @ self[f"{name}.weight"].T + self[f"{name}.bias"])


@cache
def load_weights(path: Path) -> Weights:
    with safetensors.safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
        notes = json.loads(file.metadata()["notes"])
    return Weights(arrays, {row: number for number, row in enumerate(notes.pop("rows"))}, notes)


def save_weights(path: Path, arrays: dict[str, NDArray[Any]], rows: list[str], **notes: Any) -> None:
    halved = {name: np.ascontiguousarray(array, np.float16) for name, array in arrays.items()}
    safetensors.numpy.save_file(halved, path, {"notes": json.dumps({"rows": rows, **notes})})


def softmax(scores: NDArray[Any], axis: int | None = -1) -> NDArray[Any]:
    weights = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return np.asarray(weights / weights.sum(axis=axis, keepdims=True))


def sigmoid(values: Any) -> NDArray[Any]:
    return np.asarray(0.5 + 0.5 * np.tanh(np.asarray(values) / 2))
