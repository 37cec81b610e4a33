"""Metric depth from one image."""

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForDepthEstimation

from spatioroute.errors import SetupError
from spatioroute.geometry import Floats
from spatioroute.models.runtime.loading import load_model, pretrained

_METRIC_FAMILIES = ("zoedepth", "depth_pro", "glpn")


class DepthModel:
    def __init__(self, name: str, device: str | None = None) -> None:
        self._processor = pretrained(AutoImageProcessor, name)
        self._model = load_model(AutoModelForDepthEstimation, name, device, "fp32")
        config = self._model.config
        if getattr(config, "depth_estimation_type", None) != "metric" and config.model_type not in _METRIC_FAMILIES:
            raise SetupError(f"{name} gives relative depth, not metres. Name a metric depth model.")

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> Floats:
        """Metres, at the image's size."""
        output = self._model(**self._processor(images=image, return_tensors="pt").to(self._model.device))
        size = [(image.height, image.width)]
        sizes = {"source_sizes": size} if self._model.config.model_type == "zoedepth" else {"target_sizes": size}
        return np.asarray(self._processor.post_process_depth_estimation(output, **sizes)[0]["predicted_depth"].cpu())
