"""Calls through the official client, and what their results hold."""

from typing import Any

from mcp import Client
from mcp.types import CallToolResult, TextContent


def text(result: CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if isinstance(block, TextContent))


def turn(result: CallToolResult) -> Any:
    assert result.meta is not None
    return result.meta["turn"]


async def call(client: Client, tool: str, **arguments: object) -> CallToolResult:
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, text(result)
    return result
