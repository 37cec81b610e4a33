"""All use of torch's and transformers' private APIs: cheaper layers with the same maths, and leaner loading."""

import ctypes
import sys
from functools import cache
from typing import Any

import torch
from torch import nn
from transformers.activations import GELUTanh, SiLUActivation

from spatioroute.models.runtime import hardware


class PackedLinear(nn.Module):
    """Keeps its weight in oneDNN's layout; `nn.Linear` rearranges it on every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 256)
        self.bias = linear.bias
        self.then = ("none", "")  # An activation that oneDNN applies in the same pass.

    def forward(self, x: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise.default(x, self.packed, self.bias, self.then[0], [], self.then[1])


class GatedMLP(nn.Module):
    """down(silu(gate(x)) * up(x)), with the activation and the product done inside the matrix products."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.gate, self.up, self.down = mlp.gate_proj, mlp.up_proj, mlp.down_proj
        self.gate.then = ("swish", "")

    def forward(self, x: torch.Tensor) -> Any:
        return self.down(
            torch.ops.mkldnn._linear_pointwise.binary(x, self.gate(x), self.up.packed, self.up.bias, "mul")
        )


class PatchProjection(nn.Module):
    """Qwen-VL's Conv3d sees one patch at a time, so it is a matrix product, which runs far faster."""

    def __init__(self, conv: nn.Conv3d) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(patches.flatten(1), self.weight.flatten(1), self.bias)


def _fused_norm(norm: Any) -> nn.RMSNorm:
    """On a GPU it is one kernel, where transformers launches eight. A CPU gains nothing."""
    fused = nn.RMSNorm(norm.weight.shape, norm.variance_epsilon)
    fused.weight = norm.weight
    return fused


def class_for(kind: Any, config: Any) -> Any:
    """The model class that an Auto class would pick, or None."""
    return getattr(kind, "_model_mapping", {}).get(type(config), None)


@cache
def _can_pack() -> bool:
    """Whether this torch's oneDNN operators are there, and agree with `nn.Linear`. Without them it is only slower."""
    linear, x = nn.Linear(32, 32, dtype=torch.bfloat16), torch.ones(2, 32, dtype=torch.bfloat16)
    try:
        supported = torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return bool(supported and PackedLinear(linear)(x).allclose(linear(x), atol=0.1))
    except (AttributeError, RuntimeError):
        return False


def speed_up(model: Any, but: str | None = None) -> None:
    """Swap in cheaper layers, everywhere but in one submodule."""
    pack = model.device.type == "cpu" and model.dtype == torch.bfloat16 and _can_pack()
    # The layers are taken by name, so that each old weight is freed at once.
    for name in [name for name, _ in model.named_modules() if name.partition(".")[0] != but]:
        module = model.get_submodule(name)
        if pack and type(module) is nn.Linear:
            model.set_submodule(name, PackedLinear(module))
        elif isinstance(module, nn.Conv3d) and name.endswith("patch_embed.proj"):
            model.set_submodule(name, PatchProjection(module))
        elif hardware.is_gpu(model.device) and type(module).__name__.endswith("RMSNorm"):
            model.set_submodule(name, _fused_norm(module))
        elif pack and isinstance(module, nn.Conv2d):  # Or every layer of the tower adds to a transposed tensor.
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    for name, module in list(model.named_modules()):
        if isinstance(getattr(module, "gate_proj", None), PackedLinear) and isinstance(
            module.act_fn, SiLUActivation | nn.SiLU
        ):
            model.set_submodule(name, GatedMLP(module))
        first, activation = getattr(module, "fc1", None), getattr(module, "activation_fn", None)
        if isinstance(first, PackedLinear) and isinstance(activation, GELUTanh):
            first.then, module.activation_fn = ("gelu", "tanh"), nn.Identity()
    # glibc would keep the freed weights' memory: about as much again as the model.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
