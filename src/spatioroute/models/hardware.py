"""Picks the device, and the fastest precision that it really has."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from spatioroute.errors import SetupError
from spatioroute.models.settings import Precision

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


T = TypeVar("T")
_cpu_thread = ThreadPoolExecutor(1, "spatioroute-cpu")


def on_steady_thread(device: str | None, work: Callable[[], T]) -> T:
    """Sends other threads' CPU work to one thread. Each would start an OpenMP pool, and two halve the speed."""
    if threading.current_thread() is threading.main_thread() or pick_device(device).type != "cpu":
        return work()
    return _cpu_thread.submit(work).result()


def pick_device(name: str | None = None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise SetupError(f"The device {name!r} cannot be used: {str(error).splitlines()[0]}") from error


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
    if device.type != "cuda":
        return 2**30
    free, _ = torch.cuda.mem_get_info(device)
    return (free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)) // 2


def precision_name(device: torch.device, precision: Precision) -> str:
    names = {dtype: name for name, dtype in _DTYPES.items()}
    return names[pick_dtype(device)] if precision == "auto" else precision
