"""The local engine: requests in, completions out."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import torch

from spatioroute.cache import Cache
from spatioroute.errors import SpatioRouteError
from spatioroute.models.engine import plain
from spatioroute.models.engine.decode import decode
from spatioroute.models.engine.loaded import LoadedModel, Prompt
from spatioroute.models.engine.prefix import Prefix, Prefixes
from spatioroute.models.engine.sampling import Job
from spatioroute.models.request import Completion, Request
from spatioroute.models.runtime import Precision
from spatioroute.models.runtime.hardware import is_out_of_memory, spare_bytes

log = logging.getLogger(__name__)
Outcome = Completion | SpatioRouteError


class Engine:
    def __init__(
        self, name: str, device: str | None = None, precision: Precision = "auto", cache: Cache | None = None
    ) -> None:
        self.loaded = LoadedModel(name, device, precision)
        self._prefixes = Prefixes(self.loaded, cache or Cache()) if self.loaded.family.shared else None
        if self._prefixes is None:
            log.warning("%s runs on the slower path: plain `generate`, a question at a time.", name)

    def complete(self, requests: Sequence[Request]) -> list[Outcome]:
        """Answers the requests together. One that is at fault gets its error, and spoils no other."""
        outcomes: dict[int, Outcome] = {}
        groups: dict[object, dict[int, Prompt]] = defaultdict(dict)
        with torch.inference_mode():
            for index, request in enumerate(requests):
                try:
                    prompt = self.loaded.prompt(request)
                    self.loaded.check_length(prompt, len(prompt.tokens))
                    groups[self._prefixes.key(prompt) if self._prefixes else index][index] = prompt
                except SpatioRouteError as error:
                    outcomes[index] = error
            for group in groups.values():
                try:
                    outcomes |= self._answer(group)
                except SpatioRouteError as error:
                    outcomes |= dict.fromkeys(group, error)
                except RuntimeError as error:
                    if not is_out_of_memory(error):
                        raise
                    advice = "The GPU ran out of memory. Use fewer frames (--frames), or --precision 4bit."
                    outcomes |= dict.fromkeys(group, SpatioRouteError(advice))
        return [outcomes[index] for index in range(len(requests))]

    def _answer(self, group: dict[int, Prompt]) -> dict[int, Outcome]:
        if self._prefixes is None:
            return {index: plain.generate(self.loaded, prompt) for index, prompt in group.items()}
        shortest = min(group.values(), key=lambda prompt: len(prompt.tokens) + prompt.max_tokens)
        prefix, split = self._prefixes.get(shortest), self._prefixes.split(shortest)
        outcomes: dict[int, Outcome] = {}
        jobs = {}
        for index, prompt in group.items():
            try:
                self.loaded.check_length(prompt, prefix.length + len(prompt.tokens) - split)
                jobs[index] = Job(prompt, prompt.tokens[split:])
            except SpatioRouteError as error:
                outcomes[index] = error
        log.info("Answering")
        self._decode(prefix, sorted(jobs.values(), key=lambda job: job.tail))
        for index, job in jobs.items():
            outcomes[index] = self.loaded.completion(job.prompt, job.tokens, prefix.length + len(job.tail))
        return outcomes

    def _decode(self, prefix: Prefix, jobs: list[Job]) -> None:
        """Halves a wave that would not fit in memory, or that turns out not to."""
        if not jobs:
            return
        if len(jobs) == 1 or self._bytes_for(jobs) <= spare_bytes(self.loaded.model.device):
            try:
                return decode(self.loaded, prefix, jobs)
            except RuntimeError as error:
                if len(jobs) == 1 or not is_out_of_memory(error):
                    raise
        self._decode(prefix, jobs[: len(jobs) // 2])
        self._decode(prefix, jobs[len(jobs) // 2 :])

    def _bytes_for(self, jobs: list[Job]) -> int:
        """The keys and values of a wave, if every answer runs to its limit."""
        config = self.loaded.model.config.get_text_config()
        width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        numbers = 2 * config.num_hidden_layers * config.num_key_value_heads * width
        longest = max(len(job.tail) + job.prompt.max_tokens for job in jobs)
        return int(len(jobs) * longest * numbers * self.loaded.model.dtype.itemsize)
