import pytest
import torch

from spatioroute.models.runtime import kernels


def inputs(shift=0.0):
    """Six query heads on three key heads. `shift` moves every score, which softmax ignores."""
    torch.manual_seed(0)
    query, key, value = torch.randn(6, 40, 16), torch.randn(3, 70, 16), torch.randn(3, 70, 16)
    query[..., 0], key[..., 0] = shift, 4
    mask = torch.zeros(40, 70).masked_fill(torch.ones(40, 70).triu(30).bool(), -torch.inf)
    return [tensor.bfloat16() for tensor in (query, key, value, mask)]


@pytest.mark.parametrize("shift", [0, 200, -200])
@pytest.mark.parametrize("scores", [1, 80 * 70 * 2, 2**21])
def test_bf16_attention_is_softmax_attention_even_when_its_scores_leave_the_range(shift, scores, monkeypatch):
    monkeypatch.setattr(kernels, "_SCORES", scores)
    query, key, value, mask = (tensor.float() for tensor in inputs(shift))
    weights = (query @ key.repeat_interleave(2, 0).mT * 0.25 + mask).softmax(-1)
    expected = weights @ value.repeat_interleave(2, 0)
    assert (kernels.in_bf16(*inputs(shift), 0.25) - expected).abs().max() < 0.03
