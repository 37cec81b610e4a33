"""The two calls into a model that the shared-prefix path makes."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from spatioroute.models.engine.attention import Layers, Rows, Tree
from spatioroute.models.engine.checkpoint import Checkpoint
from spatioroute.models.engine.trie import Trie

_CHUNK = 2048  # Trie nodes a call: enough to keep the matrix products efficient, and activations small.


def new_tree(checkpoint: Checkpoint, prefix: Layers, trie: Trie) -> Tree:
    model = checkpoint.model
    rough = checkpoint.family.small_scores and model.device.type == "cpu" and model.dtype == torch.bfloat16
    return Tree(prefix, trie, model.device, rough)


def read_text(checkpoint: Checkpoint, kv: Tree | Rows, tokens: list[int], positions: Tensor, image: Any) -> Any:
    """The last hidden state of each token. Positions are explicit, so Qwen-VL's `rope_deltas` is never used."""
    model = checkpoint.model
    inputs = torch.tensor([tokens], device=model.device)
    output = model.get_decoder()(input_ids=inputs, position_ids=positions[None], use_cache=False, cache=image, kv=kv)
    return output.last_hidden_state[0]


def read_trie(checkpoint: Checkpoint, tree: Tree, trie: Trie, start: int, image: Any) -> Iterator[Tensor]:
    positions = start + torch.tensor(trie.depths, device=checkpoint.model.device)
    offset = 0
    for chunk in positions.tensor_split(-(-len(positions) // _CHUNK)):
        tree.advance(len(chunk), checkpoint.model.dtype)
        yield read_text(checkpoint, tree, trie.tokens[offset : offset + len(chunk)], chunk, image)
        offset += len(chunk)
