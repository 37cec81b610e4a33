"""Loads transformers models and processors."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from transformers import AutoConfig, BitsAndBytesConfig, GenerationConfig
from transformers.utils.logging import set_tqdm_hook

from spatioroute.errors import SetupError, require
from spatioroute.models.runtime import Precision
from spatioroute.models.runtime.hardware import is_out_of_memory, pick_device, pick_dtype, precision_name
from spatioroute.models.runtime.hub import fetch, obtaining
from spatioroute.models.runtime.internals import class_for

log = logging.getLogger(__name__)


def pretrained(kind: Any, name: str, **options: Any) -> Any:
    """A config or a processor."""
    folder = fetch(name)
    with obtaining(name):
        return kind.from_pretrained(folder, **options)


def load_model(kind: Any, name: str, device: str | None, precision: Precision, **options: Any) -> Any:
    folder, place = fetch(name), pick_device(device)
    options |= {"dtype": pick_dtype(place, precision), "device_map": place}
    if precision in ("4bit", "8bit"):
        options["quantization_config"] = _quantization(precision, options["dtype"], _outside_decoder(kind, folder))
    log.info("Loading %s (%s, %s)", name, place, precision_name(place, precision), extra={"keep": True})
    with obtaining(name):
        shown = set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
        try:
            model = _read(kind, folder, options) if place.type == "cpu" else kind.from_pretrained(folder, **options)
        except SafetensorError as error:
            raise SetupError(f"The weights in {folder} are damaged: {error}") from error
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise SetupError(
                f"{name} does not fit in the memory of {place}. Use a smaller model, --precision 4bit or --device cpu."
            ) from None
        finally:
            set_tqdm_hook(shown)
    return model.eval().requires_grad_(False)


def _read(kind: Any, folder: Path, options: dict[str, Any]) -> Any:
    """transformers maps the whole file while it converts it, which for fp32 to bf16 triples the memory needed."""
    config, file = AutoConfig.from_pretrained(folder), folder / "model.safetensors"
    if not file.exists() or config.dtype == options["dtype"] or not class_for(kind, config):
        return kind.from_pretrained(folder, **options)
    with safe_open(file, "pt", backend="pread") as stored, _on_this_thread():
        slices = {key: stored.get_slice(key) for key in stored.keys()}  # noqa: SIM118
        model = class_for(kind, config).from_pretrained(None, config=config, state_dict=slices, **options)
    if (folder / "generation_config.json").exists():
        model.generation_config = GenerationConfig.from_pretrained(folder)
    return model


@contextlib.contextmanager
def _on_this_thread() -> Iterator[None]:
    """Weights that other threads read would lie in their malloc arenas, which this one cannot reuse to pack them."""
    switch = "HF_DEACTIVATE_ASYNC_LOAD"
    before, os.environ[switch] = os.environ.get(switch), "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(switch, None)
        else:
            os.environ[switch] = before


def _quantization(precision: Precision, dtype: torch.dtype, skipped: list[str]) -> Any:
    require("bitsandbytes", "quantize")
    if precision == "8bit":
        return BitsAndBytesConfig(load_in_8bit=True, llm_int8_skip_modules=skipped)
    return BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype, llm_int8_skip_modules=skipped
    )


def _outside_decoder(kind: Any, folder: Path) -> list[str]:
    """The linear layers that are not the language model's. Quantising a small model's vision tower blinds it."""
    with torch.device("meta"):
        outline = kind.from_config(AutoConfig.from_pretrained(folder))
    language = set(outline.get_decoder().modules())
    return [
        name for name, part in outline.named_modules() if isinstance(part, torch.nn.Linear) and part not in language
    ]
