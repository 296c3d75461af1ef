"""Calls /mcp with the official SDK's client, under the credential of an `Api`."""

import asyncio
import json


class ToolError(Exception):
    def __init__(self, code, message):
        super().__init__(code, message)
        self.code, self.message = code, message


def connected(api, use, mode="auto"):
    """What `await use(client)` gives. The mode "legacy" is the protocol with a handshake."""
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    headers = {name: value for name, value in api.http.headers.items() if name == "authorization"}

    async def run():
        async with (
            httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
            Client(streamable_http_client(f"{api.url}/mcp", http_client=http), mode=mode) as client,
        ):
            return await use(client)

    return asyncio.run(run())


def call_tool(api, tool, /, **arguments):
    """The tool's answer, as the model reads it."""
    result = connected(api, lambda client: client.call_tool(tool, arguments))
    [block] = result.content
    if result.is_error:
        raise ToolError(*block.text.split(": ", 1))
    assert json.loads(block.text) == result.structured_content
    return result.structured_content
