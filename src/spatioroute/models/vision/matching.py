"""SigLIP's two forward passes."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers
from PIL import Image
from torch.nn.functional import normalize

from spatioroute.cache import Arrays
from spatioroute.errors import SetupError
from spatioroute.models.engine import attention
from spatioroute.models.runtime.hardware import require_finite
from spatioroute.models.runtime.internals import speed_up
from spatioroute.models.runtime.loading import load_model, pretrained

_TEXTS_TOGETHER = 32


class Network:
    def __init__(self, name: str, device: str | None) -> None:
        if (kind := pretrained(transformers.AutoConfig, name).model_type) != "siglip":
            raise SetupError(f"The matcher must be a SigLIP model, and {name} is a {kind}.")
        self._images = pretrained(transformers.AutoImageProcessor, name)
        self._tokenizer = pretrained(transformers.PreTrainedTokenizerFast, name)  # SigLIP's own needs SentencePiece.
        kernels = {"": "sdpa", "text_config": "sdpa", "vision_config": attention.NAME}
        self._model = load_model(transformers.AutoModel, name, device, "auto", attn_implementation=kernels)
        for tower in (self._model.vision_model, self._model.text_model):
            speed_up(tower, but="head")  # Its pooling head reads its layers' weights directly.

    @torch.inference_mode()
    def embed_images(self, images: Sequence[Image.Image]) -> list[Arrays]:
        pixels = self._images(images=list(images), return_tensors="pt")["pixel_values"]
        vectors = self._model.get_image_features(pixels.to(self._model.device, self._model.dtype)).pooler_output
        require_finite(vectors)
        return [{"vector": np.asarray(own)} for own in normalize(vectors.float()).half().cpu()]

    @torch.inference_mode()
    def embed_names(self, names: Sequence[str]) -> Arrays:
        """Return the names' vectors, scaled so that a dot product and the bias give log odds."""
        model, texts = self._model, [f"a photo of a {name.lower()}." for name in names]
        length = model.config.text_config.max_position_embeddings  # It was trained on texts padded to this length.
        tokens = self._tokenizer(texts, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
        parts = tokens["input_ids"].to(model.device).split(_TEXTS_TOGETHER)
        vectors = torch.cat([model.get_text_features(part).pooler_output for part in parts]).float()
        require_finite(vectors)
        scaled = normalize(vectors) * model.logit_scale.float().exp()
        return {"vectors": np.asarray(scaled.cpu()), "bias": np.asarray(model.logit_bias.float().cpu())}
