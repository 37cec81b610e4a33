"""The one generation loop: many prompts after one prefix, decoded together."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from spatioroute.models.attention import Rows
from spatioroute.models.checkpoint import Checkpoint, Prompt
from spatioroute.models.forward import new_tree, read_text, read_trie
from spatioroute.models.prefix import Prefix
from spatioroute.models.trie import Trie


@dataclass
class Job:
    prompt: Prompt
    tail: tuple[int, ...]  # The prompt's tokens after the prefix.
    tokens: list[int] = field(default_factory=list)
    generator: torch.Generator = field(default_factory=torch.Generator)


def decode(checkpoint: Checkpoint, prefix: Prefix, jobs: list[Job]) -> None:
    """Fills in each job's tokens."""
    for job in jobs:
        job.tokens = []
        job.generator.manual_seed(job.prompt.seed)
    trie = Trie.of([job.tail for job in jobs])
    tree = new_tree(checkpoint, prefix.layers, trie)
    hidden = torch.cat(list(read_trie(checkpoint, tree, trie, prefix.next_position)))
    hidden = hidden[[path[-1] for path in trie.paths]]
    rows = None
    while going := _extend(checkpoint, jobs, hidden):
        if rows is None:
            rows = Rows(tree, [trie.paths[row] for row in going])
        elif len(going) < len(jobs):
            rows.keep(going)
        jobs = [jobs[row] for row in going]
        positions = prefix.next_position + rows.lengths
        rows.advance()
        hidden = read_text(checkpoint, rows, [job.tokens[-1] for job in jobs], positions)


def _extend(checkpoint: Checkpoint, jobs: list[Job], hidden: Tensor) -> list[int]:
    """Adds one token to each job, and returns the rows that go on."""
    logits = checkpoint.model.lm_head(hidden).float()
    if (penalty := checkpoint.model.generation_config.repetition_penalty or 1) != 1:
        for row, job in zip(logits, jobs, strict=True):
            used = list({*job.prompt.tokens, *job.tokens})
            row[used] = torch.where(row[used] < 0, row[used] * penalty, row[used] / penalty)
    for job, row, best in zip(jobs, logits, logits.argmax(-1).tolist(), strict=True):
        temperature = job.prompt.request.temperature
        job.tokens.append(_draw(row, temperature, job.generator) if temperature else best)
    return [row for row, job in enumerate(jobs) if not checkpoint.finished(job.prompt, job.tokens)]


def _draw(logits: Tensor, temperature: float, generator: torch.Generator) -> int:
    return int(torch.multinomial((logits.cpu() / temperature).softmax(-1), 1, generator=generator))
