"""Any other transformers model, through plain `generate`, a prompt at a time."""

from typing import Any

import torch

from spatioroute.errors import SpatioRouteError
from spatioroute.models.engine.loaded import LoadedModel, Prompt
from spatioroute.models.replies import THINKING_TOKENS
from spatioroute.models.request import Completion
from spatioroute.models.runtime.hardware import require_finite


def generate(loaded: LoadedModel, prompt: Prompt) -> Completion:
    model, request = loaded.model, prompt.request
    inputs = _inputs(loaded, prompt)
    length = inputs["input_ids"].shape[1]
    loaded.check_length(prompt, length)
    options: dict[str, Any] = {"do_sample": False}
    if request.temperature:
        options = {"do_sample": True, "temperature": request.temperature, "top_k": 0, "top_p": 1.0}

    def finished(tokens: torch.Tensor, scores: Any, **_: Any) -> torch.Tensor:
        return torch.tensor([loaded.finished(prompt, tokens[0, length:].tolist())], device=tokens.device)

    def checked(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        require_finite(scores.amax(-1))
        return scores

    options |= {"stopping_criteria": [finished], "logits_processor": [checked]}
    with torch.random.fork_rng():
        torch.manual_seed(prompt.seed)
        output = model.generate(**inputs, **options, max_new_tokens=prompt.request.max_tokens + THINKING_TOKENS)
    return loaded.completion(prompt, output[0, length:].tolist(), length)


def _inputs(loaded: LoadedModel, prompt: Prompt) -> dict[str, Any]:
    model, request = loaded.model, prompt.request
    if not request.frames:
        tokens = torch.tensor([prompt.tokens], device=model.device)
        return {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    if request.tools:
        raise SpatioRouteError(f"{loaded.name} cannot be given both tools and images.")
    inputs = loaded.processor.apply_chat_template(
        loaded.messages(request),
        add_generation_prompt=True,
        sanitize_control_tokens=True,
        enable_thinking=False,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    ).to(model.device)
    return {name: t.to(model.dtype) if t.is_floating_point() else t for name, t in inputs.items()}
