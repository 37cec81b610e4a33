"""The one judge of a model's reply: finished, cut off, empty, refusing or still thinking."""

from dataclasses import dataclass
from typing import Literal

from langchain_core.messages import AIMessage

from spatioroute.errors import SpatioRouteError

THINKING_TOKENS = 2048  # Added to the allowance of a model that thinks before it answers.

Status = Literal["finished", "cut", "empty", "refusing", "thinking"]

# Each client's key for why a reply ended, and the values that matter.
_REASON_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason")
_CUT = {"length", "max_tokens", "max_output_tokens", "incomplete"}
_REFUSED = {"refusal", "content_filter", "safety", "prohibited_content", "blocklist", "recitation", "image_safety"}
_FAULTS = {
    "empty": "sent an empty reply",
    "refusing": "refused to answer",
    "thinking": "was still thinking when it ran out of tokens",
}


class UnusableReplyError(SpatioRouteError):
    pass


@dataclass(frozen=True)
class Reply:
    status: Status
    text: str
    reasoning: str
    reason: str  # The model's own word for why it ended.

    def usable(self, model: str) -> "Reply":
        """A reply that was cut off is still an answer, of which the caller must say so."""
        if self.status in _FAULTS:
            raise UnusableReplyError(f"{model} {_FAULTS[self.status]} (finish reason: {self.reason or 'none given'}).")
        return self


def judge(message: AIMessage) -> Reply:
    reasons = [str(message.response_metadata.get(key) or "").lower() for key in _REASON_KEYS]
    reason, cut = next(filter(None, reasons), ""), not _CUT.isdisjoint(reasons)
    # A server that cuts a reply inside an emoji leaves half of a surrogate pair, which nothing can store or send.
    reasoning, text = split_thoughts(str(message.text).encode(errors="replace").decode())
    reasoning = reasoning or message.additional_kwargs.get("reasoning_content", "")
    status: Status = "cut" if cut else "finished"
    if message.additional_kwargs.get("refusal") or not _REFUSED.isdisjoint(reasons):
        status = "refusing"
    elif not text:  # Servers that hide a model's thoughts send nothing until those end.
        status = "thinking" if cut else "empty"
    return Reply(status, text, reasoning, reason)


def split_thoughts(text: str, opened: bool = False) -> tuple[str, str]:
    """The thoughts and the answer. With `opened`, the chat template began the thoughts, so the text has no tag."""
    text = text.strip()
    if not (opened or text.startswith("<think>") or "</think>" in text):
        return "", text
    thoughts, _, answer = text.removeprefix("<think>").partition("</think>")
    return thoughts.strip(), answer.strip()
