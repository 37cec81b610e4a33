"""Image embeddings, which tell how alike two frames look."""

import logging
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from PIL import Image

from spatioroute.cache import ARRAYS, Arrays, Cache, digest
from spatioroute.geometry import Floats
from spatioroute.models.runtime import worker
from spatioroute.models.runtime.hub import revision
from spatioroute.models.settings import Settings
from spatioroute.scenes.frames import content_id

log = logging.getLogger(__name__)


class Embedder:
    """Loads its model only when an image is not in the disk cache."""

    def __init__(self, settings: Settings, cache: Cache) -> None:
        self._settings, self._cache = settings, cache

    def __call__(self, images: Sequence[Image.Image]) -> Floats:
        """One unit vector an image."""
        name = self._settings.name_of("embedder")
        identity, vectors = digest("embedding", name, revision(name)), []
        for number, image in enumerate(images, 1):
            log.info("Embedding frame %d of %d", number, len(images))
            embed = partial(worker.run, partial(self._embed, image))
            vectors.append(self._cache.get((identity, content_id(image)), embed, ARRAYS)["vector"])
        stacked = np.array(vectors, np.float32)
        return np.asarray(stacked / np.linalg.norm(stacked, axis=1, keepdims=True))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoImageProcessor, AutoModel

        from spatioroute.models.runtime.loading import load_model, pretrained

        name = self._settings.name_of("embedder")
        return pretrained(AutoImageProcessor, name), load_model(AutoModel, name, self._settings.device, "auto")

    def _embed(self, image: Image.Image) -> Arrays:
        from spatioroute.models.runtime.hardware import require_finite

        processor, model = self._loaded
        pixels = processor(images=image, return_tensors="pt")["pixel_values"].to(model.device, model.dtype)
        output = getattr(model, "get_image_features", model)(pixel_values=pixels)
        require_finite(output.pooler_output)
        return {"vector": np.asarray(output.pooler_output.flatten().float().cpu())}
