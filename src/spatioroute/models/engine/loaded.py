"""A loaded model with its tokenizer, and the way from a request to its tokens."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from spatioroute.cache import digest
from spatioroute.errors import NoToolsError, SetupError, SpatioRouteError
from spatioroute.models.engine import attention
from spatioroute.models.engine.families import family_of, mosaic
from spatioroute.models.replies import THINKING_TOKENS, split_thoughts
from spatioroute.models.request import Completion, Request
from spatioroute.models.runtime import Precision, hardware
from spatioroute.models.runtime.hub import revision
from spatioroute.models.runtime.internals import speed_up
from spatioroute.models.runtime.loading import load_model, pretrained
from spatioroute.models.tool_calls import forced_opening
from spatioroute.scenes.frames import Frame


@dataclass(frozen=True)
class Prompt:
    request: Request
    tokens: tuple[int, ...]  # With one placeholder token for each image.
    thinks: bool
    opening: str = ""  # The start of the reply, which is among the tokens.

    @property
    def max_tokens(self) -> int:
        return self.request.max_tokens + THINKING_TOKENS * self.thinks

    @cached_property
    def seed(self) -> int:
        """From the content, so that a draw depends on neither order nor batch."""
        return int(digest(self.request.seed, self.tokens, [frame.id for frame in self.request.frames])[:15], 16)


class LoadedModel:
    def __init__(self, name: str, device: str | None = None, precision: Precision = "auto") -> None:
        self.name = name
        config = pretrained(transformers.AutoConfig, name)
        self.family = family_of(config)
        self.sees = config.model_type in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
        self.processor = pretrained(transformers.AutoProcessor if self.sees else transformers.AutoTokenizer, name)
        self.tokenizer = self.processor.tokenizer if self.sees else self.processor
        if not self.processor.chat_template:
            raise SetupError(f"{name} has no chat template. Use an instruction-tuned model.")
        kind = transformers.AutoModelForImageTextToText if self.sees else transformers.AutoModelForCausalLM
        options = {"attn_implementation": attention.NAME} if self.family.shared else {}
        self.model = load_model(kind, name, device, precision, **options)
        self.on_gpu = hardware.is_gpu(self.model.device)
        if self.family.shared:
            speed_up(self.model)
            attention.require_in_use(self.model, name)
        self.context = getattr(config.get_text_config(), "max_position_embeddings", None)
        ends = self.model.generation_config.eos_token_id or self.tokenizer.eos_token_id
        self.end_tokens = frozenset([ends] if isinstance(ends, int) else ends)
        # What a cached tensor depends on, beside its input.
        place = self.model.device.type, self.model.dtype, precision.endswith("bit") and precision
        self.identity = digest(name, revision(name), place, self.family, transformers.__version__)

    def prompt(self, request: Request) -> Prompt:
        if request.frames and not self.sees:
            raise SetupError(f"{self.name} is a text model, and cannot look at frames.")
        if self.family.cross_attention and len(request.frames) > 1:
            request = _with_mosaic(request)
        template = self._template(request)
        try:
            tokens = self.tokenizer.apply_chat_template(
                self.messages(request),
                chat_template=template,
                tools=json.loads(request.tools or "null"),
                add_generation_prompt=True,
                sanitize_control_tokens=True,  # "<image>" in a question stays text.
                enable_thinking=False,  # A hybrid model would spend a short answer's allowance on thoughts.
                return_dict=False,
            )
        except Exception as error:  # A template is the model's own code, and can raise any error.
            raise SpatioRouteError(f"The chat template of {self.name} failed on these messages: {error}") from error
        thinks = self.tokenizer.decode(tokens[-8:]).rstrip().endswith("<think>")
        opening = forced_opening(template, request.must_call) if request.must_call and not thinks else ""
        return Prompt(request, (*tokens, *self.tokenizer.encode(opening, add_special_tokens=False)), thinks, opening)

    def _template(self, request: Request) -> str:
        """Some models keep a template of its own for tools."""
        template = self.processor.chat_template
        if isinstance(template, dict):
            template = template["tool_use" if request.tools and "tool_use" in template else "default"]
        if request.tools and not re.search(r"\{[{%][^}]*\btools\b", template):
            raise NoToolsError(
                f"{self.name} cannot call tools: its chat template has no place for them. Qwen2.5 and Qwen3 can."
            )
        return str(template)

    def messages(self, request: Request) -> list[dict[str, Any]]:
        return [
            {
                "role": turn.role,
                "content": list(map(_block, turn.parts)) if self.sees else "".join(map(str, turn.parts)),
            }
            | ({"tool_calls": json.loads(turn.calls)} if turn.calls else {})
            for turn in request.turns
        ]

    def check_length(self, prompt: Prompt, length: int) -> None:
        if self.context and length + prompt.max_tokens > self.context:
            raise SpatioRouteError(
                f"The prompt takes {length:,} tokens and the answer up to {prompt.max_tokens:,}, but {self.name} "
                f"holds {self.context:,}. Use fewer frames (--frames) or a shorter question."
            )

    def finished(self, prompt: Prompt, tokens: list[int]) -> bool:
        if (
            tokens[-1] in self.end_tokens
            or len(tokens) >= self._allowance(prompt, tokens)
            or prompt.request.cancelled()
        ):
            return True
        return bool(prompt.request.stop) and self.completion(prompt, tokens, 0).finish == "stop"

    def _allowance(self, prompt: Prompt, tokens: list[int]) -> int:
        """A model that opens its thoughts itself gets room for them too."""
        if len(tokens) >= prompt.max_tokens and self.tokenizer.decode(tokens[:4]).lstrip().startswith("<think>"):
            return prompt.request.max_tokens + THINKING_TOKENS
        return prompt.max_tokens

    def completion(self, prompt: Prompt, tokens: list[int], prompt_tokens: int) -> Completion:
        written = prompt.opening + self.tokenizer.decode(tokens, skip_special_tokens=True)
        reasoning, text = split_thoughts(written, prompt.thinks)
        text += written[len(written.rstrip()) :] if text else ""  # A stop sequence may be a newline.
        cut = min((text.index(stop) for stop in prompt.request.stop if stop in text), default=None)
        stopped = cut is not None or tokens[-1] in self.end_tokens
        finish: Any = "stop" if stopped else "length"
        return Completion(text[:cut].rstrip(), reasoning, tuple(tokens), prompt_tokens, finish)


def _block(part: str | Frame) -> dict[str, Any]:
    return {"type": "text", "text": part} if isinstance(part, str) else {"type": "image", "image": part.image}


def _with_mosaic(request: Request) -> Request:
    """One mosaic of all the frames, where the first one stood."""
    pending = [Frame.of(mosaic([frame.image for frame in request.frames]))]
    turns = []
    for turn in request.turns:
        parts = [
            part if isinstance(part, str) else pending.pop() for part in turn.parts if pending or isinstance(part, str)
        ]
        turns.append(replace(turn, parts=tuple(parts)))
    return replace(request, turns=tuple(turns))
