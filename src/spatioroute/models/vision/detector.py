"""Any transformers object detector, behind one call. Weights load only for a frame not seen before."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from spatioroute.cache import ARRAYS, Arrays, Cache, digest
from spatioroute.files import read_json
from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.models.runtime import worker
from spatioroute.models.runtime.batched import Batched
from spatioroute.models.runtime.hub import config_file, revision
from spatioroute.models.settings import Settings
from spatioroute.scenes.frames import content_id

if TYPE_CHECKING:
    from spatioroute.models.vision.detection import Network

_OWL = ("owlvit", "owlv2")
_NOT_IN_COCO = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83}  # Listed, like "door", but never annotated.
_GROUNDING = ("grounding-dino", "mm-grounding-dino")


@dataclass(frozen=True)
class Detections:
    boxes: Floats  # (boxes, 4): left, top, right, bottom, as fractions of the image.
    scores: Floats  # (boxes, names), scaled so that 0.5 is a fair detection whatever the detector.


class Detector:
    def __init__(self, settings: Settings, cache: Cache) -> None:
        self.name, self._device = settings.name_of("detector"), settings.device
        self.identity = digest("detector", self.name, revision(self.name))
        config = read_json(config_file(self.name))
        self._kind = config.get("model_type")
        labels = {int(number): label for number, label in config.get("id2label", {}).items()}
        if len(labels) == 91:
            labels = {number: label for number, label in labels.items() if number not in _NOT_IN_COCO}
        # None for an open vocabulary.
        self.labels = None if self._kind in _OWL + _GROUNDING else labels
        self._cache = cache

    def __call__(self, image: Image.Image, names: Sequence[str]) -> Detections:
        return self.detect(content_id(image), lambda: image, names)

    def prepare(self, images: Mapping[str, Image.Image]) -> None:
        """Looks at pictures that `detect` is about to be given, by their content ids. A GPU takes them together."""
        if self._kind in _OWL:
            embed = Batched(
                lambda some: self._network.embed_boxes(some), list(images.values()), lambda: self._network.batch
            )
            for number, content in enumerate(images):
                self._cached(content, partial(embed, number))

    def detect(self, content: str, image: Callable[[], Image.Image], names: Sequence[str]) -> Detections:
        """The image is read only if nothing is cached under its `content` id."""
        if self._kind in _OWL:  # It scores a box by a dot product with a name, so a new name needs no second look.
            seen = self._cached(content, lambda: self._network.embed_boxes([image()])[0])
            texts = self._cached(tuple(names), lambda: self._network.embed_names(names))["vectors"]
            logits = (seen["vectors"].astype(np.float32) @ texts.T + seen["shift"]) * seen["scale"]
            return Detections(seen["boxes"], np.minimum(2.5 * sigmoid(logits), 1.5))
        if self.labels is None:
            found = self._cached((content, *names), lambda: self._network.ground(image(), names))
            return Detections(found["boxes"], np.minimum(found["scores"] / 0.6, 1))
        found = self._cached(content, lambda: self._network.classify(image()))
        named = np.array([self.labels.get(label) for label in found["labels"].tolist()])[:, None] == np.array(names)
        return Detections(found["boxes"], named * found["scores"][:, None] ** 3)

    def _cached(self, key: Hashable, build: Callable[[], Arrays]) -> Arrays:
        return self._cache.get((self.identity, key), lambda: worker.run(build), ARRAYS)

    @cached_property
    def _network(self) -> "Network":
        from spatioroute.models.vision.detection import Network

        return Network(self.name, self._device, open_vocabulary=self.labels is None, owl=self._kind in _OWL)
