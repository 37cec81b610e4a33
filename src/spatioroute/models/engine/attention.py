"""Attention over a shared prefix, plugged into transformers' own layers.

The model is called with `kv=`, an object that holds the keys and values and knows who may see
what. Tensors here are (heads, tokens, width).
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from spatioroute.errors import SetupError
from spatioroute.models.engine.trie import Trie
from spatioroute.models.runtime import hardware, kernels

NAME = "spatioroute"
Layers = dict[int, tuple[Tensor, Tensor]]

_UNSUPPORTED = "Its answers would be wrong. Install the version of transformers that spatioroute-agent declares."
_BLOCK, _GPU_BLOCK = 128, 2048  # Queries a block. A block reads only the keys that one of its queries can see.
_GROWTH = 32  # Tokens reserved at a time for each row.


class PrefillCache:
    """The keys and values of a prefix, then of a trie whose nodes see it and their own ancestors."""

    def __init__(self, prefix: Layers, trie: Trie, device: torch.device, bf16_scores: bool) -> None:
        self.prefix, self.bf16_scores = prefix, bf16_scores
        self.nodes: Layers = {}
        self._ends = torch.tensor(trie.ends, device=device)
        self._block = _GPU_BLOCK if hardware.is_gpu(device) else _BLOCK
        self._is_plain = not (prefix or bf16_scores) and len(set(trie.ends)) == 1  # One sequence, after nothing.
        self._done = 0
        self._blocks: list[tuple[slice, Tensor, Tensor]] = []

    def advance(self, count: int, dtype: torch.dtype) -> None:
        """Plans the next `count` nodes; every layer then follows the plan."""
        start, self._done = self._done, self._done + count
        seen = next((keys.shape[1] for keys, _ in self.prefix.values()), 0)
        nodes = torch.arange(self._done, device=self._ends.device)
        self._blocks = []
        if self._is_plain and not start:  # It needs no mask, which would rule out flash attention.
            return
        for first in range(start, self._done, self._block):
            rows = nodes[first : first + self._block, None]
            columns = nodes[(nodes <= rows[-1]) & (self._ends[: self._done] > first)]
            hidden = (columns > rows) | (self._ends[columns] <= rows)
            mask = torch.zeros(len(rows), seen + len(columns), dtype=dtype, device=nodes.device)
            mask[:, seen:].masked_fill_(hidden, -torch.inf)
            self._blocks.append((slice(first - start, first - start + len(rows)), columns, mask))

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        if layer not in self.nodes:
            shape = (key.shape[0], len(self._ends), key.shape[2])
            self.nodes[layer] = key.new_empty(shape), value.new_empty(shape)
        for store, new in zip(self.nodes[layer], (key, value), strict=True):
            store[:, self._done - new.shape[1] : self._done] = new
        if not self._blocks:
            causal = scaled_dot_product_attention(
                query[None], key[None], value[None], is_causal=True, scale=scale, enable_gqa=True
            )
            return causal[0].transpose(0, 1)
        result = query.new_empty(query.shape[1], query.shape[0], query.shape[2])
        kernel = kernels.in_bf16 if self.bf16_scores else kernels.fused
        for rows, columns, mask in self._blocks:
            visible = [store.index_select(1, columns) for store in self.nodes[layer]]
            if self.prefix:
                visible = [torch.cat(pair, dim=1) for pair in zip(self.prefix[layer], visible, strict=True)]
            result[rows] = kernel(query[:, rows], visible[0], visible[1], mask, scale).transpose(0, 1)
        return result


class DecodeCache:
    """Decoding: each row sees the one shared prefix, and its own tokens in a buffer reserved ahead."""

    def __init__(self, prefill: PrefillCache, paths: list[list[int]]) -> None:
        sample = next(iter(prefill.nodes.values()))[0]
        self._exact = sample.dtype if prefill.bf16_scores else torch.float32
        self._prefix = {layer: (k.to(self._exact).mT.contiguous(), v) for layer, (k, v) in prefill.prefix.items()}
        self._device = sample.device
        self._lengths = [len(path) for path in paths]  # On the host: no step waits to read them.
        self._capacity = (max(map(len, paths)) // _GROWTH + 1) * _GROWTH
        index = torch.tensor([path + [0] * (self._capacity - len(path)) for path in paths], device=sample.device)
        self._own: Layers = {}  # (heads, rows, capacity, width)
        while prefill.nodes:
            layer, pair = prefill.nodes.popitem()
            keys, values = (store.index_select(1, index.flatten()).unflatten(1, index.shape) for store in pair)
            self._own[layer] = keys.to(self._exact), values

    def keep(self, rows: list[int], gained: list[int]) -> None:
        """Drops the other rows. Each keeps the first `gained` of its newest tokens, and forgets the rest."""
        if len(rows) < len(self._lengths):
            index = hardware.send(rows, self._device)
            for layer, (keys, values) in self._own.items():
                self._own[layer] = keys.index_select(1, index), values.index_select(1, index)
        self._lengths = [self._lengths[row] + count for row, count in zip(rows, gained, strict=True)]

    def advance(self, count: int) -> Tensor:
        """Makes room for `count` more tokens in every row, and returns their places in their rows."""
        places = hardware.send(self._lengths, self._device)[:, None] + torch.arange(count, device=self._device)
        if max(self._lengths) + count > self._capacity:
            self._capacity += _GROWTH
            for layer, pair in self._own.items():
                keys, values = (pad(store, (0, 0, 0, _GROWTH)) for store in pair)
                self._own[layer] = keys, values
        self._unseen = (torch.arange(self._capacity, device=places.device) > places[..., None])[:, :, None]
        self._slots = (torch.arange(len(places), device=places.device)[:, None] * self._capacity + places).flatten()
        return places.flatten()

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        keys, values = self._own[layer]
        heads, rows, capacity, width = keys.shape
        keys.view(heads, -1, width).index_copy_(1, self._slots, key.to(self._exact))
        values.view(heads, -1, width).index_copy_(1, self._slots, value)
        grouped = (
            (query.to(self._exact) * scale).unflatten(0, (heads, -1)).transpose(1, 2).reshape(heads, rows, -1, width)
        )
        scores = grouped @ keys.mT
        scores.view(heads, *self._unseen.shape[:2], -1, capacity).masked_fill_(self._unseen, -torch.inf)
        if self._prefix:
            shared = grouped.flatten(1, 2) @ self._prefix[layer][0]
            scores = torch.cat([scores, shared.unflatten(1, (rows, -1))], dim=-1)
        weights = scores.softmax(-1).to(values.dtype)
        result: Tensor = weights[..., :capacity].contiguous() @ values
        if self._prefix:
            result += (weights[..., capacity:].flatten(1, 2) @ self._prefix[layer][1]).view_as(result)
        return result.view(heads, query.shape[1], -1, width).transpose(0, 1).reshape(query.shape[1], -1, width)


def require_in_use(model: Any, name: str) -> None:
    """Runs one token, and checks that every self-attention layer went through our cache."""
    config, prefill = model.config.get_text_config(), PrefillCache({}, Trie.of([[0]]), model.device, False)
    prefill.advance(1, model.dtype)
    zero = torch.zeros(1, 1, dtype=torch.long, device=model.device)
    model.get_decoder()(input_ids=zero, position_ids=zero, use_cache=False, kv=prefill)
    if len(prefill.nodes) != config.num_hidden_layers - len(getattr(config, "cross_attention_layers", ())):
        raise SetupError(f"The layers of {name} do not use our attention. {_UNSUPPORTED}")


def _forward(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    kv: PrefillCache | DecodeCache | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    if getattr(module, "is_causal", False):
        if kv is None:  # transformers builds no mask for an attention function that it does not know.
            raise SetupError(f"A causal layer was called without its cache. {_UNSUPPORTED}")
        return kv.attend(module.layer_idx, query[0], key[0], value[0], scaling)[None], None
    # A vision tower, or cross-attention to an image: no order, and nothing to keep.
    if hardware.is_gpu(query.device) or query.dtype != torch.bfloat16:
        together = scaled_dot_product_attention(query, key, value, attention_mask, scale=scaling, enable_gqa=True)
        return together.transpose(1, 2), None
    masks = [None] * len(query) if attention_mask is None else attention_mask[:, 0]
    images = [kernels.in_bf16(*image, scaling) for image in zip(query, key, value, masks, strict=True)]
    return torch.stack([image.transpose(0, 1) for image in images]), None


AttentionInterface.register(NAME, _forward)
