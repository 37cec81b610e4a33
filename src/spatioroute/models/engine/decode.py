"""The one generation loop: many prompts after one prefix, decoded together."""

from itertools import cycle, islice

import torch
from torch import Tensor

from spatioroute.models.engine.attention import DecodeCache
from spatioroute.models.engine.forward import new_prefill, read_text, read_trie
from spatioroute.models.engine.loaded import LoadedModel
from spatioroute.models.engine.prefix import Prefix
from spatioroute.models.engine.sampling import Job, pick
from spatioroute.models.engine.trie import Trie

_SPARE_TOKENS = 64  # Up to this many, a step costs far less than in proportion to its tokens.
_LONGEST_GUESS = 12


def decode(loaded: LoadedModel, prefix: Prefix, jobs: list[Job]) -> None:
    """Fills in each job's tokens."""
    for job in jobs:
        job.tokens = []
    trie = Trie.of([job.tail for job in jobs])
    prefill = new_prefill(loaded, prefix.layers, trie)
    hidden = torch.cat(list(read_trie(loaded, prefill, trie, prefix.next_position, prefix.image)))
    hidden = hidden[[path[-1] for path in trie.paths]]
    guesses: list[list[int]] = [[] for _ in jobs]
    rows = None
    while gained := _extend(loaded, jobs, hidden, guesses):
        if rows is None:
            rows = DecodeCache(prefill, [trie.paths[row] for row in gained])
        else:
            rows.keep(list(gained), list(gained.values()))
        jobs = [jobs[row] for row in gained]
        guesses = _guesses(jobs)
        positions = prefix.next_position + rows.advance(1 + len(guesses[0]))
        tokens = [token for job, guess in zip(jobs, guesses, strict=True) for token in (job.tokens[-1], *guess)]
        hidden = read_text(loaded, rows, tokens, positions, prefix.image)


def _extend(loaded: LoadedModel, jobs: list[Job], hidden: Tensor, guesses: list[list[int]]) -> dict[int, int]:
    """Adds the model's tokens to each job for as long as its guess held. Returns how many, for the rows that go on."""
    logits = loaded.model.lm_head(hidden).float().unflatten(0, (len(jobs), -1))
    picked, gained = pick(logits, jobs, guesses, loaded.model.generation_config.repetition_penalty or 1), {}
    for row, job in enumerate(jobs):
        for step, guess in enumerate([*guesses[row], None]):
            job.tokens.append(picked[row][step])
            if loaded.finished(job.prompt, job.tokens):
                break
            if job.tokens[-1] != guess:
                gained[row] = step + 1
                break
    return gained


def _guesses(jobs: list[Job]) -> list[list[int]]:
    """Answers often repeat their question or themselves, so what followed their last words before is a good guess.

    A step reads all the weights however few tokens it carries. Checking guesses in the spare room is
    nearly free, and only the model's own tokens are ever kept.
    """
    room = min(_SPARE_TOKENS // len(jobs) - 1, _LONGEST_GUESS)
    found = [_continuation([*job.tail, *job.tokens], room) if room > 0 else [] for job in jobs]
    width = max(map(len, found))
    return [guess + [0] * (width - len(guess)) for guess in found]


def _continuation(tokens: list[int], count: int) -> list[int]:
    for size in (4, 2, 1):
        ending = tokens[-size:]
        for end in range(len(tokens) - 1, size - 1, -1):
            if tokens[end - 1] == ending[-1] and tokens[end - size : end] == ending:
                return list(islice(cycle(tokens[end:]), min(count, 3 * size)))
    return []
