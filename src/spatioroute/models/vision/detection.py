"""The forward passes of the three kinds of detector: OWL, Grounding DINO, and fixed classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torchvision.ops import box_convert

from spatioroute.cache import Arrays
from spatioroute.models.engine import attention
from spatioroute.models.runtime import hardware
from spatioroute.models.runtime.hardware import require_finite
from spatioroute.models.runtime.internals import speed_up
from spatioroute.models.runtime.loading import load_model, pretrained

_MOST_BOXES = 576
_GPU_IMAGES = 16


class Network:
    def __init__(self, name: str, device: str | None, open_vocabulary: bool, owl: bool) -> None:
        kind = (
            transformers.AutoModelForZeroShotObjectDetection
            if open_vocabulary
            else transformers.AutoModelForObjectDetection
        )
        self._processor = pretrained(
            transformers.AutoProcessor if open_vocabulary else transformers.AutoImageProcessor, name
        )
        if owl:
            kernels = {"": "sdpa", "text_config": "sdpa", "vision_config": attention.NAME}
            self._model = load_model(kind, name, device, "auto", attn_implementation=kernels)
            speed_up(self._model.base_model.vision_model)
        else:  # Grounding DINO's deformable attention needs fp32.
            self._model = load_model(kind, name, device, "fp32" if open_vocabulary else "auto")
        self.batch = _GPU_IMAGES if hardware.is_gpu(self._model.device) else 1

    @torch.inference_mode()
    def embed_boxes(self, images: Sequence[Image.Image]) -> list[Arrays]:
        model, head, results = self._model, self._model.class_head, []
        grid = model.image_embedder(self._inputs(images=list(images))["pixel_values"])[0]
        everything = grid.flatten(1, 2)
        corners = box_convert(model.box_predictor(everything, grid).float(), "cxcywh", "xyxy")
        for image, features, boxes in zip(images, everything, corners, strict=True):
            if model.config.model_type == "owlv2":  # It pads the image to a square, and ranks its own boxes.
                kept = model.objectness_predictor(features[None])[0].argsort(descending=True)[:_MOST_BOXES]
                features, boxes = features[kept], boxes[kept] * max(image.size) / boxes.new_tensor(image.size * 2)
            vectors = torch.nn.functional.normalize(head.dense0(features).float(), dim=-1)
            shift, scale = head.logit_shift(features).float(), head.elu(head.logit_scale(features).float()) + 1
            results.append(_arrays(boxes=boxes, vectors=vectors.half(), shift=shift, scale=scale))
        return results

    @torch.inference_mode()
    def embed_names(self, names: Sequence[str]) -> Arrays:
        inputs = self._inputs(text=[f"a photo of a {name}" for name in names], truncation=True)
        vectors = self._model.base_model.get_text_features(**inputs).pooler_output
        return _arrays(vectors=torch.nn.functional.normalize(vectors.float(), dim=-1))

    @torch.inference_mode()
    def ground(self, image: Image.Image, names: Sequence[str]) -> Arrays:
        inputs = self._inputs(images=image, text=". ".join(names) + ".")
        output = self._model(**inputs)
        tokens = inputs["input_ids"][0]
        stops = tokens == self._processor.tokenizer.convert_tokens_to_ids(".")
        phrase = torch.where(stops, -1, stops.cumsum(0))[1:]  # Which name each token after the first belongs to.
        by_token = output.logits[0, :, 1 : len(tokens)].sigmoid()
        scores = torch.stack([by_token[:, phrase == number].amax(1) for number in range(len(names))], dim=1)
        return _arrays(boxes=box_convert(output.pred_boxes[0], "cxcywh", "xyxy"), scores=scores)

    @torch.inference_mode()
    def classify(self, image: Image.Image) -> Arrays:
        size = self._processor.size
        # Enlarging a frame to 800 pixels nearly triples the work, and adds no detail.
        native = (
            {"shortest_edge": min(*image.size, size["shortest_edge"]), "longest_edge": size["longest_edge"]}
            if size.get("shortest_edge") and size.get("longest_edge")
            else size
        )
        output = self._model(**self._inputs(images=image, size=native))
        output.logits, output.pred_boxes = output.logits.float(), output.pred_boxes.float()
        found = self._processor.post_process_object_detection(output, threshold=0.3, target_sizes=[(1, 1)])[0]
        return _arrays(boxes=found["boxes"], scores=found["scores"], labels=found["labels"])

    def _inputs(self, **given: Any) -> Any:
        return self._processor(**given, return_tensors="pt").to(self._model.device, self._model.dtype)


def _arrays(**tensors: torch.Tensor) -> Arrays:
    require_finite(*tensors.values())
    return {name: np.asarray(tensor.cpu()) for name, tensor in tensors.items()}
