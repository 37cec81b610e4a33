"""Loads transformers models and processors."""

import logging
import threading
from typing import Any

import torch
from transformers.utils.logging import set_tqdm_hook

from spatioroute.errors import require
from spatioroute.models.hardware import pick_device, pick_dtype, precision_name
from spatioroute.models.hub import fetch, obtaining
from spatioroute.models.settings import Precision

log = logging.getLogger(__name__)

_loading = threading.Lock()  # transformers changes torch's default dtype while it loads.


def pretrained(kind: Any, name: str, **options: Any) -> Any:
    folder = fetch(name)
    with obtaining(name), _loading:
        shown = set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
        try:
            return kind.from_pretrained(folder, **options)
        finally:
            set_tqdm_hook(shown)


def load_model(kind: Any, name: str, device: str | None, precision: Precision, **options: Any) -> Any:
    place = pick_device(device)
    dtype = pick_dtype(place, precision)
    if precision in ("4bit", "8bit"):
        options["quantization_config"] = _quantization(precision, dtype)
    log.info("Loading %s (%s, %s)", name, place, precision_name(place, precision), extra={"keep": True})
    return pretrained(kind, name, dtype=dtype, device_map=place, **options).eval().requires_grad_(False)


def _quantization(precision: Precision, dtype: torch.dtype) -> Any:
    from transformers import BitsAndBytesConfig

    require("bitsandbytes", "quantize")
    if precision == "8bit":
        return BitsAndBytesConfig(load_in_8bit=True)
    return BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
