"""Lays out what the VLM is sent: all that belongs to the scene first, then the question."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from spatioroute.graph.policy import Policy
from spatioroute.prompts.hints import describe_hints
from spatioroute.prompts.wording import Prompts, fill
from spatioroute.store.opened import Keyframes

_REMEMBERED = 8  # Earlier exchanges of a conversation that are sent again.


def compose(
    prompts: Prompts, policy: Policy, shown: Keyframes, history: Sequence[Sequence[str]], task: str
) -> list[BaseMessage]:
    blocks = _text(policy.role, prompts.preamble if policy.preamble and shown.frames else "")
    for index, frame in shown.frames.items():
        blocks += _text(fill(prompts.pose, **shown.poses[index]) if index in shown.poses else "")
        blocks.append({"type": "image", "file_id": frame.id})
    blocks += _text(
        prompts.annotation if policy.annotation and policy.long else "", describe_hints(prompts, policy.hints)
    )
    messages: list[BaseMessage] = []
    for question, answer in history[-_REMEMBERED:]:
        asked = {"type": "text", "text": fill(prompts.question, question=question)}
        messages += [HumanMessage([*blocks, asked]), AIMessage(answer)]
        blocks = []
    return [*messages, HumanMessage([*blocks, {"type": "text", "text": task}])]


def transcript(messages: list[BaseMessage]) -> str:
    """The messages' text, for an answer's record."""
    return "\n".join(str(message.text) for message in messages)


def _text(*lines: str) -> list[dict[str, Any]]:
    text = "".join(f"{line}\n" for line in lines if line)
    return [{"type": "text", "text": text}] if text else []
