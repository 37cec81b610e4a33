"""Llama-3.2-Vision reads its one image by cross-attention, not as tokens in the prompt."""

from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from spatioroute.models.engine.attention import PrefillCache
from spatioroute.models.engine.loaded import LoadedModel
from spatioroute.scenes.frames import Frame


class ImageCache(DynamicCache):
    """Holds the image's keys and values for the cross-attention layers. The other layers keep theirs in `kv`."""

    def __init__(self, loaded: LoadedModel, keys: Any = (), values: Any = ()) -> None:
        super().__init__()
        self.crossing = loaded.model.config.text_config.cross_attention_layers
        for layer, key, value in zip(self.crossing, keys, values, strict=False):
            self.update(key[None], value[None], layer)

    def update(self, key_states: Tensor, value_states: Tensor, layer_idx: int, *args: Any, **kwargs: Any) -> Any:
        if layer_idx not in self.crossing:
            return key_states, value_states
        return super().update(key_states, value_states, layer_idx)


def read_image(loaded: LoadedModel, tokens: Tensor, prefill: PrefillCache, frame: Frame) -> dict[str, Tensor]:
    """Runs a prefix that ends with the image token, and returns the keys and values of the image's real tiles."""
    model, cache = loaded.model, ImageCache(loaded)
    inputs = loaded.processor(images=[frame.image], return_tensors="pt").to(model.device)
    tiles = inputs["aspect_ratio_mask"][0, 0]
    sees = torch.zeros(1, tokens.shape[1], 1, len(tiles), dtype=tiles.dtype, device=model.device)
    sees[0, -1, 0] = tiles
    positions = torch.arange(tokens.shape[1], device=model.device)[None]
    model.model(input_ids=tokens, position_ids=positions, cross_attention_mask=sees, cache=cache, kv=prefill, **inputs)
    real = tiles.bool().repeat_interleave(model.model.vision_model.num_patches)
    layers = [cache.layers[layer] for layer in cache.crossing]
    return {
        f"image_{kind}": torch.cat([getattr(layer, kind)[:, :, real] for layer in layers])
        for kind in ("keys", "values")
    }
