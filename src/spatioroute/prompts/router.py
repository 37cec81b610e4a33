"""SpatioRoute-L: the conversation that asks a text model for an instruction, and the check on its reply."""

import re

from spatioroute.prompts.wording import Prompts, fill

_WORDS = range(4, 61)
# An instruction opens with a verb. These open an answer, a question or a copy of the input.
_NOT_AN_ORDER = re.compile(
    r"(yes|no|i|my|you|your|it|its|there|the|a|an|this|that|they|we|sorry|sure|situation|question|answer:|"
    r"what|which|where|who|how|is|are|am|can|could|do|does|would|should|will)\b(?! (should|must|need))",
    re.IGNORECASE,
)


def conversation(prompts: Prompts, question: str, situation: str) -> list[tuple[str, str]]:
    def asking(question: str, situation: str) -> tuple[str, str]:
        return "human", fill(prompts.router_input, question=question, situation=situation or "not given")

    shown = [turn for d in prompts.demonstrations for turn in (asking(d.question, d.situation), ("ai", d.instruction))]
    return [("system", prompts.router), *shown, asking(question, situation)]


def instruction_in(reply: str) -> str | None:
    """The router's instruction; None if it is empty, cut off, repetitive, or not an instruction."""
    line = re.sub(r"(?i)^(instruction|prompt):\s*", "", reply.strip()).partition("\n")[0].strip(' "')
    words = line.lower().split()
    if len(words) not in _WORDS or len(set(words)) < len(words) * 0.4 or not line.endswith((".", "!")):
        return None
    return None if _NOT_AN_ORDER.match(line) or not line[0].isalpha() else line
