"""Two ways to compute attention. Tensors are (heads, tokens, width), and `mask` is added to the scores.

Query heads that share a key head are stacked as extra rows, so key heads are never copied.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

_SCORES = 2**21  # Scores a matrix product, so that they stay in the CPU's cache.
_SAFE_TOTAL = 2.0**80  # A row's weights may sum to this, or its inverse, with none that matters out of bf16's range.


def fused(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """The library's kernel. Given both a mask and shared key heads, CUDA would pick its slowest one."""
    stacked = query.reshape(1, len(key), -1, query.shape[2])
    if mask is not None:
        mask = mask.expand(query.shape[1], -1).repeat(len(query) // len(key), 1)
    return scaled_dot_product_attention(stacked, key[None], value[None], mask, scale=scale).reshape(query.shape)


def in_bf16(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """Keeps the scores in bf16, which on a CPU is three times as fast as `fused`.

    Softmax takes each row's peak off its scores, only to keep them in range. bf16 has fp32's range, so that pass is
    skipped, and the rare call that needed it is redone. The division by the total waits for the much smaller result.
    """
    stacked = query.reshape(len(key), -1, query.shape[2])
    rows, columns = stacked.shape[1], key.shape[1]
    heads = max(1, _SCORES // (rows * columns))
    scratch = query.new_empty(min(heads, len(key)), rows, columns)
    result, totals = query.new_empty(stacked.shape), query.new_empty(len(key), rows, 1)
    parts = (stacked, key.mT.contiguous(), value.contiguous(), result, totals)
    for q, k, v, weighted, total in zip(*(part.split(heads) for part in parts), strict=True):
        scores = scratch[: len(q)].baddbmm_(q, k, beta=0, alpha=scale / math.log(2))
        if mask is not None:
            scores.view(-1, *mask.shape).add_(mask)
        weights = scores.exp2_()
        torch.sum(weights, -1, keepdim=True, out=total)
        torch.bmm(weights, v, out=weighted)
    least, most = totals.aminmax()
    if not (least > 1 / _SAFE_TOTAL and most < _SAFE_TOTAL):
        return fused(query, key, value, mask, scale)
    return result.div_(totals).view(query.shape)
