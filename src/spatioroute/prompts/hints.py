"""SpatialPrompting's benchmark annotation: the commonest answers of each question type."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from spatioroute.prompts.wording import Prompts, fill

_PER_TYPE = 20


def commonest(labelled: Iterable[tuple[str, Sequence[str]]]) -> dict[str, tuple[str, ...]]:
    """From (question type, answers) pairs."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for kind, answers in labelled:
        counts[kind].update(answers)
    return {kind: tuple(answer for answer, _ in counts[kind].most_common(_PER_TYPE)) for kind in sorted(counts)}


def describe_hints(prompts: Prompts, hints: Mapping[str, Sequence[str]]) -> str:
    lines = [fill(prompts.hint, type=kind, answers=", ".join(answers)) for kind, answers in hints.items()]
    return "\n".join([prompts.hints, *lines]) if lines else ""
