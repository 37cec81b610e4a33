"""Encodes what questions share (a scene, or the router's demonstrations) once, and keeps it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import safetensors.torch
import torch
from torch import Tensor

from spatioroute.cache import Cache, Codec, digest
from spatioroute.models.engine.attention import Layers
from spatioroute.models.engine.cross import ImageCache, read_image
from spatioroute.models.engine.forward import new_prefill
from spatioroute.models.engine.loaded import LoadedModel, Prompt
from spatioroute.models.engine.trie import Trie
from spatioroute.models.runtime.batched import Batched
from spatioroute.models.runtime.hardware import require_finite, spare_bytes
from spatioroute.scenes.frames import Frame
from spatioroute.threads import check_cancelled

log = logging.getLogger(__name__)
Tensors = dict[str, Tensor]

_GPU_FRAMES = 8  # Through the vision tower together. On a CPU, one alone stays in its cache, and is faster.


@dataclass(frozen=True)
class Prefix:
    layers: Layers
    length: int  # In tokens.
    next_position: int  # Less than the length for Qwen-VL, where an image's tokens share positions.
    image: ImageCache | None = None


class Prefixes:
    """Prefixes, and the frames in them, cached in memory and on disk by content."""

    def __init__(self, loaded: LoadedModel, cache: Cache) -> None:
        self._loaded, device = loaded, loaded.model.device
        self._image_token = loaded.processor.image_token_id if loaded.sees else None
        self._on_gpu = loaded.on_gpu
        # Tensors on a GPU count against its memory, not the host's.
        self._cache = Cache(cache.disk.folder, spare_bytes(device) * 2 // 5) if self._on_gpu else cache
        self._codec: Codec[Tensors] = Codec(
            safetensors.torch.save, lambda data: {k: v.to(device) for k, v in safetensors.torch.load(data).items()}
        )

    def split(self, prompt: Prompt) -> int:
        """Where the prefix ends: after the last image or, with none, after the last turn but one."""
        marks = {self._image_token} if prompt.request.frames else self._loaded.end_tokens
        places = [0, 0, *(index + 1 for index, token in enumerate(prompt.tokens) if token in marks)]
        return places[-1 if prompt.request.frames else -2]

    def key(self, prompt: Prompt) -> str:
        return digest("prefix", prompt.tokens[: self.split(prompt)], [f.id for f in prompt.request.frames])

    def get(self, prompt: Prompt) -> Prefix:
        if not self.split(prompt):
            return Prefix({}, 0, 0)
        # A GPU model's prefix is hundreds of megabytes, and cheap to make again from its cached frames.
        codec = None if self._on_gpu else self._codec
        stored = self._cache.get((self._loaded.identity, self.key(prompt)), partial(self._encode, prompt), codec)
        layers = dict(zip(stored["layers"].tolist(), zip(stored["keys"], stored["values"], strict=True), strict=True))
        image = (
            ImageCache(self._loaded, stored["image_keys"], stored["image_values"]) if "image_keys" in stored else None
        )
        return Prefix(layers, stored["keys"].shape[2], int(stored["next_position"]), image)

    def _encode(self, prompt: Prompt) -> Tensors:
        model, frames = self._loaded.model, prompt.request.frames
        crossing = bool(frames) and self._loaded.family.cross_attention
        seen = [] if crossing else self._frames(prompt)
        expansions = (image["tokens"].tolist() for image in seen)
        head = prompt.tokens[: self.split(prompt)]
        tokens = [t for token in head for t in (next(expansions) if seen and token == self._image_token else [token])]
        self._loaded.check_length(prompt, len(tokens))
        inputs = torch.tensor([tokens], device=model.device)
        positions = self._positions(inputs, seen)
        prefill = new_prefill(self._loaded, {}, Trie.of([tokens]))
        prefill.advance(len(tokens), model.dtype)
        stored = {"next_position": positions.max() + 1}
        if crossing:
            stored |= read_image(self._loaded, inputs, prefill, frames[0])
        else:
            images = {"mm_encoder_outputs": {"image": _as_encoder_output(seen)}} if seen else {}
            model.model(input_ids=inputs, position_ids=positions, use_cache=False, kv=prefill, **images)
        keys, values = (torch.stack(stores) for stores in zip(*prefill.nodes.values(), strict=True))
        require_finite(keys, values)
        return stored | {"layers": torch.tensor(list(prefill.nodes)), "keys": keys, "values": values}

    def _frames(self, prompt: Prompt) -> list[Tensors]:
        frames = prompt.request.frames
        seen: list[Tensors] = []
        see = Batched(self._see, frames, lambda: _GPU_FRAMES if self._on_gpu else 1)
        for number, frame in enumerate(frames):
            check_cancelled()
            log.info("Encoding frame %d of %d", len(seen) + 1, len(frames))
            seen.append(self._cache.get((self._loaded.identity, frame.id), partial(see, number), self._codec))
            if len(seen) == 1:  # Refuse too many frames now, not after encoding them all.
                self._loaded.check_length(prompt, len(prompt.tokens) + len(frames) * (len(seen[0]["tokens"]) - 1))
        return seen

    def _positions(self, inputs: Tensor, seen: list[Tensors]) -> Tensor:
        if not (seen and self._loaded.family.grid_positions):
            return torch.arange(inputs.shape[1], device=inputs.device)[None]
        positions: Tensor = self._loaded.model.model.get_rope_index(
            inputs,
            mm_token_type_ids=inputs.eq(self._loaded.processor.image_token_id).int(),
            image_grid_thw=torch.cat([image["grid"] for image in seen]),
        )[0]
        return positions

    def _see(self, frames: Sequence[Frame]) -> list[Tensors]:
        model, processor = self._loaded.model, self._loaded.processor
        options = {"add_special_tokens": False, "return_tensors": "pt", **self._loaded.family.image_options}
        inputs = [
            processor(text=processor.image_token, images=[frame.image], **options).to(model.device) for frame in frames
        ]
        joined = {
            key: torch.cat([own[key] for own in inputs])
            for key in ("pixel_values", "image_grid_thw")
            if key in inputs[0]
        }
        output = model.model.get_image_features(**joined, return_dict=True)
        levels = [output.pooler_output, *(getattr(output, "deepstack_features", None) or ())]
        seen = [
            {"tokens": own["input_ids"][0], "features": torch.stack([level[number] for level in levels])}
            | ({"grid": own["image_grid_thw"]} if "image_grid_thw" in own else {})
            for number, own in enumerate(inputs)
        ]
        require_finite(*(image["features"] for image in seen))
        return seen


def _as_encoder_output(seen: list[Tensors]) -> SimpleNamespace:
    """Qwen3-VL feeds deeper levels of its vision tower to its first layers."""
    first, *deeper = zip(*(image["features"] for image in seen), strict=True)
    return SimpleNamespace(pooler_output=first, deepstack_features=deeper)
