"""Scores how well a text describes a picture, with SigLIP. Weights load only for what is not in the cache."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from spatioroute.cache import ARRAYS, Arrays, Cache, digest
from spatioroute.geometry import Floats
from spatioroute.models.runtime import worker
from spatioroute.models.runtime.batched import Batched
from spatioroute.models.runtime.hub import revision
from spatioroute.models.settings import Settings
from spatioroute.progress import Progress
from spatioroute.scenes.frames import content_id

if TYPE_CHECKING:
    from spatioroute.models.vision.matching import Network

_BATCH = 8


class Matcher:
    def __init__(self, settings: Settings, cache: Cache) -> None:
        self.name, self._device, self._cache = settings.name_of("matcher"), settings.device, cache

    @cached_property
    def identity(self) -> str:
        return digest("matcher", self.name, revision(self.name))

    def embed(self, images: Sequence[Image.Image]) -> Floats:
        """Return an (images, width) array of unit vectors."""
        embed = Batched(lambda some: self._network.embed_images(some), images, lambda: _BATCH)
        progress, vectors = Progress("Checking objects", len(images)), []
        for index, image in enumerate(images):
            vectors.append(self._cached(content_id(image), lambda index=index: embed(index))["vector"])  # type: ignore[misc]
            progress.advance()
        return np.array(vectors, np.float32)

    def score(self, looks: Floats, names: Sequence[str]) -> Floats:
        """Return the (looks, names) log odds that a name describes a picture. A look is a mean of `embed`'s vectors."""
        texts = self._cached(tuple(names), lambda: self._network.embed_names(names))
        return np.asarray(looks @ texts["vectors"].T + texts["bias"])

    def _cached(self, key: Hashable, build: Callable[[], Arrays]) -> Arrays:
        return self._cache.get((self.identity, key), lambda: worker.run(build), ARRAYS)

    @cached_property
    def _network(self) -> "Network":
        from spatioroute.models.vision.matching import Network

        return Network(self.name, self._device)
