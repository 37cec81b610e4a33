"""Tool calls in a local model's text: JSON between <tool_call> tags, as Qwen writes it, or alone, as Llama does."""

import contextlib
import json
import re
import uuid
from typing import Any

from langchain_core.messages.tool import ToolCallChunk, tool_call_chunk

OPENING = "<tool_call>"
_TAGGED = re.compile(rf"{OPENING}(.*?)(?:</tool_call>|$)", re.DOTALL)
_BARE = re.compile(r'\{\s*"name"\s*:\s*"[^"]*"\s*,\s*"(?:arguments|parameters)"')


def forced_opening(template: str, name: str) -> str:
    """The start of a reply that calls this tool or, for "any", some tool."""
    tag, key = (f"{OPENING}\n", "arguments") if OPENING in template else ("", "parameters")
    return tag + '{"name":' + ("" if name == "any" else f' {json.dumps(name)}, "{key}":')


def split_calls(text: str) -> tuple[str, list[ToolCallChunk]]:
    """The words, and the calls. One that is not valid JSON is kept as it is, and LangChain lists it as invalid."""
    if bodies := _TAGGED.findall(text):
        text = _TAGGED.sub("", text).strip()
    elif _BARE.match(text.strip()):
        text, bodies = "", [text[found.start() :] for found in _BARE.finditer(text)]
    calls = [call for body in bodies for call in _calls_in(body)]
    return text, [
        tool_call_chunk(name=name, args=args, id=f"call_{uuid.uuid4().hex[:12]}", index=n)
        for n, (name, args) in enumerate(calls)
    ]


def _calls_in(body: str) -> list[tuple[str | None, str]]:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        parsed: Any = json.JSONDecoder().raw_decode(body.strip())[0]
        rows = parsed if isinstance(parsed, list) else [parsed]
        return [(str(row["name"]), json.dumps(row.get("arguments", row.get("parameters", {})))) for row in rows]
    return [(None, f"unreadable: {body}")]  # LangChain would mend bare JSON that was cut off, and run half of a call.
