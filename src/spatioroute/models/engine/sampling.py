"""Picks the next token of every row at once, on the device. Reading them back is a step's one wait for it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from spatioroute.errors import SetupError
from spatioroute.models.engine.loaded import Prompt
from spatioroute.models.runtime.hardware import OVERFLOW, send


@dataclass
class Job:
    prompt: Prompt
    tail: tuple[int, ...]  # The prompt's tokens after the prefix.
    tokens: list[int] = field(default_factory=list)

    @cached_property
    def read(self) -> list[int]:
        """Each of the prompt's tokens, once."""
        return list(set(self.prompt.tokens))

    def draw(self, ahead: int) -> float:
        """From 0 to 1, by its seed and the token's place alone."""
        return random.Random(f"{self.prompt.seed} {len(self.tokens) + ahead}").random()


def pick(logits: Tensor, jobs: Sequence[Job], guesses: list[list[int]], penalty: float) -> list[list[int]]:
    """`logits` are (rows, steps, vocabulary), where each step after the first supposes the guesses before it."""
    if penalty != 1:
        _penalise(logits, jobs, guesses, penalty)
    peaks, tokens = logits.max(-1)
    if any(temperatures := [float(job.prompt.request.temperature) for job in jobs]):
        heat = send(temperatures, logits.device)[:, None]
        running = ((logits - peaks[..., None]) / heat[..., None].clamp(min=1e-6)).exp_().cumsum(-1)
        draws = send([[job.draw(step) for step in range(logits.shape[1])] for job in jobs], logits.device)
        sampled = torch.searchsorted(running, (1 - draws[..., None]).clamp(min=1e-7) * running[..., -1:])[..., 0]
        tokens = torch.where(heat > 0, sampled.clamp(max=logits.shape[-1] - 1), tokens)
    picked: list[list[int]] = torch.where(peaks.isfinite(), tokens, -1).tolist()
    if min(map(min, picked)) < 0:
        raise SetupError(OVERFLOW)
    return picked


def _penalise(logits: Tensor, jobs: Sequence[Job], guesses: list[list[int]], penalty: float) -> None:
    """Makes each token that a row has read or written less likely."""
    # Llama-3.2-Vision's image token has an embedding, but no logit.
    seen = [[token for token in {*job.read, *job.tokens} if token < logits.shape[-1]] for job in jobs]
    width, steps = max(map(len, seen)), logits.shape[1]
    # Rows are padded with a token that they have seen anyway.
    before = send([own + own[:1] * (width - len(own)) for own in seen], logits.device)[:, None].expand(-1, steps, -1)
    supposed = [
        [
            [token if place < step and token < logits.shape[-1] else own[0] for place, token in enumerate([*guess, 0])]
            for step in range(steps)
        ]
        for own, guess in zip(seen, guesses, strict=True)
    ]
    used = torch.cat([before, send(supposed, logits.device)], dim=-1)
    values = logits.gather(-1, used)
    logits.scatter_(-1, used, torch.where(values < 0, values * penalty, values / penalty))
