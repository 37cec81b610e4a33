"""The two calls into a model that the shared-prefix path makes."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from spatioroute.models.engine.attention import DecodeCache, Layers, PrefillCache
from spatioroute.models.engine.loaded import LoadedModel
from spatioroute.models.engine.trie import Trie
from spatioroute.models.runtime.hardware import send
from spatioroute.threads import check_cancelled

_CHUNK = 2048  # Trie nodes a call: enough to keep the matrix products efficient, and activations small.


def new_prefill(loaded: LoadedModel, prefix: Layers, trie: Trie) -> PrefillCache:
    model = loaded.model
    bf16_scores = loaded.family.small_scores and not loaded.on_gpu and model.dtype == torch.bfloat16
    return PrefillCache(prefix, trie, model.device, bf16_scores)


def read_text(
    loaded: LoadedModel, kv: PrefillCache | DecodeCache, tokens: list[int], positions: Tensor, image: Any
) -> Any:
    """The last hidden state of each token. Positions are explicit, so Qwen-VL's `rope_deltas` is never used."""
    check_cancelled()
    model = loaded.model
    inputs = send([tokens], model.device)
    output = model.get_decoder()(input_ids=inputs, position_ids=positions[None], use_cache=False, cache=image, kv=kv)
    return output.last_hidden_state[0]


def read_trie(loaded: LoadedModel, prefill: PrefillCache, trie: Trie, start: int, image: Any) -> Iterator[Tensor]:
    positions = start + torch.tensor(trie.depths, device=loaded.model.device)
    offset = 0
    for chunk in positions.tensor_split(-(-len(positions) // _CHUNK)):
        prefill.advance(len(chunk), loaded.model.dtype)
        yield read_text(loaded, prefill, trie.tokens[offset : offset + len(chunk)], chunk, image)
        offset += len(chunk)
