"""Image embeddings, which tell how alike two frames look."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from spatioroute.cache import DiskCache, digest
from spatioroute.models.runtime.hub import revision
from spatioroute.models.settings import Settings
from spatioroute.scenes.cameras import Floats

log = logging.getLogger(__name__)


class Embedder:
    """Loads its model only when an image is not in the disk cache."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __call__(self, images: Sequence[Image.Image]) -> Floats:
        """One unit vector an image."""
        name, disk = self._settings.name_of("embedder"), DiskCache()
        identity = digest("embedding", name, revision(name))
        vectors = []
        for number, image in enumerate(images, 1):
            log.info("Embedding frame %d of %d", number, len(images))
            key = digest(identity, image.size, image.tobytes())
            vectors.append(disk.arrays(key, lambda image=image: {"vector": self._embed(image)})["vector"])
        stacked = np.array(vectors, np.float32)
        return np.asarray(stacked / np.linalg.norm(stacked, axis=1, keepdims=True))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoImageProcessor, AutoModel

        from spatioroute.models.runtime.loading import load_model, pretrained

        name = self._settings.name_of("embedder")
        return pretrained(AutoImageProcessor, name), load_model(AutoModel, name, self._settings.device, "auto")

    def _embed(self, image: Image.Image) -> Floats:
        from spatioroute.models.runtime.hardware import require_finite

        processor, model = self._loaded
        pixels = processor(images=image, return_tensors="pt")["pixel_values"].to(model.device, model.dtype)
        output = getattr(model, "get_image_features", model)(pixel_values=pixels)
        require_finite(output.pooler_output)
        return np.asarray(output.pooler_output.flatten().float().cpu())
