"""The loops that ours is measured against, written on stock transformers.

Each stands in for the engine, so it is sent exactly the requests that ours is, and only the time
spent inside it is counted.
"""

import time
from collections import defaultdict
from typing import Any

import torch
import transformers
from PIL import Image

from spatioroute.models.chat import LocalChatModel
from spatioroute.models.engine.families import family_of
from spatioroute.models.request import Completion
from spatioroute.models.runtime.loading import load_model, pretrained
from spatioroute.scenes.frames import spread


class Stock:
    """A model as transformers loads it, with its default attention."""

    def __init__(self, name, device=None, precision="auto", sees=True):
        kind = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
        self.name, self.sees = name, sees
        self.model = load_model(kind, name, device, precision)
        self.processor = pretrained(transformers.AutoProcessor if sees else transformers.AutoTokenizer, name)
        self.tokenizer = self.processor.tokenizer if sees else self.processor
        self.image_options = family_of(self.model.config).image_options
        ends = self.model.generation_config.eos_token_id
        self.ends = [ends] if isinstance(ends, int) else list(ends)

    def text(self, request):
        def content(turn):
            if not self.sees:
                return "".join(turn.parts)
            return [{"type": "text", "text": p} if isinstance(p, str) else {"type": "image"} for p in turn.parts]

        messages = [{"role": turn.role, "content": content(turn)} for turn in request.turns]
        return self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)

    def inputs(self, text, images):
        seen = {"images": images, **self.image_options} if images else {}
        return self.processor(text=text, **seen, add_special_tokens=False, return_tensors="pt").to(self.model.device)

    def completion(self, tokens):
        return Completion(self.tokenizer.decode(tokens, skip_special_tokens=True).strip(), "", tuple(tokens), 0, "stop")

    def generate(self, request, inputs):
        output = self.model.generate(**inputs, do_sample=False, use_cache=True, max_new_tokens=request.max_tokens)
        return self.completion(output[0, inputs["input_ids"].shape[1] :].tolist())


class Baseline(LocalChatModel):
    loop: Any
    seconds: float = 0

    def _complete(self, requests):
        started = time.perf_counter()
        with torch.inference_mode():
            completions = self.loop(requests)
        self.seconds += time.perf_counter() - started
        return completions


def decode(video, count):
    import decord

    reader = decord.VideoReader(str(video))
    return [Image.fromarray(frame) for frame in reader.get_batch(spread(len(reader), count)).asnumpy()]


def papers_loop(stock, video):
    """(a) For each question: decode the frames, run the processor, and call `generate`."""

    def answer(request):
        images = decode(video, len(request.frames)) if request.frames else []
        return stock.generate(request, stock.inputs(stock.text(request), images))

    return lambda requests: [answer(request) for request in requests]


class TunedLoop:
    """(b) The prefix is encoded once. Questions reuse its KV cache in padded batches, which drop finished rows."""

    def __init__(self, stock, video, batch):
        self.stock, self.video, self.batch = stock, video, batch
        self.prefixes = {}

    def __call__(self, requests):
        groups, done = defaultdict(list), {}
        for number, request in enumerate(requests):
            head, tail = self.split(request)
            groups[head].append((self.stock.tokenizer.encode(tail, add_special_tokens=False), number))
        for head, tails in groups.items():
            if head not in self.prefixes:
                self.prefixes[head] = self.encode(head, len(requests[tails[0][1]].frames))
            tails.sort(key=lambda pair: len(pair[0]))  # Less padding.
            for start in range(0, len(tails), self.batch):
                rows, numbers = zip(*tails[start : start + self.batch], strict=True)
                written = self.decode(self.prefixes[head], rows, requests[numbers[0]].max_tokens)
                done |= dict(zip(numbers, map(self.stock.completion, written), strict=True))
        return [done[number] for number in range(len(requests))]

    def split(self, request):
        text = self.stock.text(request)
        mark = self.stock.processor.image_token if request.frames else self.stock.tokenizer.eos_token
        cut = text.rindex(mark, 0, len(text) if request.frames else text.rindex(mark)) + len(mark)
        return text[:cut], text[cut:]

    def encode(self, head, frames):
        model = self.stock.model
        inputs = self.stock.inputs(head, decode(self.video, frames) if frames else [])
        cache = model(**inputs, use_cache=True, logits_to_keep=1).cache
        shift = getattr(model.model, "rope_deltas", None)
        return [(layer.keys, layer.values) for layer in cache.layers], 0 if shift is None else int(shift)

    def decode(self, prefix, rows, max_tokens):
        model, (layers, shift), width = self.stock.model, prefix, max(map(len, rows))
        cache = transformers.DynamicCache([[t.expand(len(rows), -1, -1, -1) for t in layer] for layer in layers])
        tokens = torch.tensor([[0] * (width - len(row)) + row for row in rows], device=model.device)
        known = layers[0][0].shape[2]
        mask = tokens.new_tensor([[1] * known + [0] * (width - len(row)) + [1] * len(row) for row in rows])
        written, live = [[] for _ in rows], list(range(len(rows)))
        for _ in range(max_tokens):
            positions = mask.cumsum(1)[:, -tokens.shape[1] :] - 1 + shift
            output = model(
                input_ids=tokens,
                attention_mask=mask,
                position_ids=positions,
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            tokens = output.logits[:, -1].argmax(-1, keepdim=True)
            for row, token in zip(live, tokens[:, 0].tolist(), strict=True):
                written[row].append(token)
            going = [slot for slot, row in enumerate(live) if written[row][-1] not in self.stock.ends]
            if not going:
                break
            if len(going) < len(live):
                cache.batch_select_indices(tokens.new_tensor(going))
                live, tokens, mask = [live[slot] for slot in going], tokens[going], mask[going]
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
        return written
