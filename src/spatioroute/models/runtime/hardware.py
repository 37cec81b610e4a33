"""Picks the device, and the fastest precision that it really has."""

import logging
from typing import Any

import torch

from spatioroute.errors import SetupError
from spatioroute.models.runtime import Precision

log = logging.getLogger(__name__)

OVERFLOW = "The model's numbers overflowed, as they can in fp16. Use --precision bf16 or fp32."
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def pick_device(name: str | None = None) -> torch.device:
    if name is None:
        try:
            return pick_device("cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")
        except SetupError as error:
            log.warning("%s Using the CPU.", error)
            return torch.device("cpu")
    try:
        # It runs a kernel, since a GPU that this build of torch has no code for can still hold a tensor.
        return (torch.ones(1, device=name) + 1).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SetupError(f"The device {name!r} cannot be used: {str(error).splitlines()[0].rstrip('.')}.") from error


def is_gpu(device: torch.device) -> bool:
    """There, few large calls beat many small ones, and each wait for a result costs as much as many calls."""
    return device.type != "cpu"


def send(values: Any, device: torch.device) -> torch.Tensor:
    """Without waiting for the work that the device has queued. MPS would read the host's copy after it was freed."""
    return torch.tensor(values).to(device, non_blocking=device.type == "cuda")


def total_bytes(device: torch.device) -> int:
    """Of a GPU's memory; 0 for any other device."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return torch.mps.recommended_max_memory() if device.type == "mps" else 0


def is_out_of_memory(error: BaseException) -> bool:
    """MPS raises a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or (type(error) is RuntimeError and "out of memory" in str(error))


def require_finite(*tensors: torch.Tensor) -> None:
    """An overflow would otherwise come out as "!!!!", and be cached."""
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise SetupError(OVERFLOW)


def pick_dtype(device: torch.device, precision: Precision = "auto") -> torch.dtype:
    if precision in _DTYPES:
        return _DTYPES[precision]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "mps":
        return torch.bfloat16 if torch.backends.mps.is_macos_or_newer(14, 0) else torch.float16
    return torch.bfloat16 if cpu_has_bf16() else torch.float32


def cpu_has_bf16() -> bool:
    """Other CPUs emulate bf16, more slowly than they run fp32."""
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def spare_bytes(device: torch.device) -> int:
    """The memory that one wave of questions may take."""
    if device.type == "mps":
        return max(total_bytes(device) - torch.mps.current_allocated_memory(), 0) // 2
    if device.type != "cuda":
        return 2**30
    free, _ = torch.cuda.mem_get_info(device)
    return (free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)) // 2


def precision_name(device: torch.device, precision: Precision) -> str:
    names = {dtype: name for name, dtype in _DTYPES.items()}
    return names[pick_dtype(device)] if precision == "auto" else precision
