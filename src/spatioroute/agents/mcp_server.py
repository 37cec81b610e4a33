"""Serves the scene tools over MCP's stdio transport."""

import json
import logging
from importlib.metadata import version
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

log = logging.getLogger(__name__)


async def serve(tools: list[BaseTool]) -> None:
    """Serve `tools` on stdin and stdout until the client goes away."""
    by_name = {tool.name: tool for tool in tools}

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool) for tool in tools])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in by_name:
            return _result(f"There is no tool {params.name!r}. The tools are: {', '.join(by_name)}.", None)
        call = {"type": "tool_call", "id": "mcp", "name": params.name, "args": params.arguments or {}}
        message = await by_name[params.name].ainvoke(call)
        # Half of a surrogate pair, as in a map's names or a file's, would end the server as it wrote the reply.
        return _result(
            *json.loads(json.dumps([message.text, message.artifact], ensure_ascii=False).encode(errors="replace"))
        )

    server = Server(
        "spatioroute-agent", version=version("spatioroute-agent"), on_list_tools=list_tools, on_call_tool=call_tool
    )
    try:
        async with stdio_server() as (reader, writer):  # It sends any other write to stdout on to stderr.
            await server.run(reader, writer, server.create_initialization_options())
    except* OSError:  # A broken pipe, a reset socket or, on Windows, EINVAL. A tool's own errors never come this far.
        log.debug("The client closed the connection.", exc_info=True)


def _listed(tool: BaseTool) -> types.Tool:
    schema = convert_to_openai_function(tool)["parameters"]
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=schema,
        annotations=types.ToolAnnotations(read_only_hint=bool((tool.metadata or {}).get("read_only"))),
    )


def _result(text: str, record: dict[str, Any] | None) -> types.CallToolResult:
    """A tool that failed has no record."""
    content: list[types.ContentBlock] = [types.TextContent(text=str(text))]
    if record and (image := record.pop("image", None)):
        content.append(types.ImageContent(data=image["base64"], mime_type=image["mime_type"]))
    return types.CallToolResult(content=content, structured_content=record, is_error=record is None)
