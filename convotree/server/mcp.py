"""The route of MCP. Its SDK takes over a second to import, so that waits for the first request."""

import asyncio
from importlib import import_module

from starlette.routing import BaseRoute, Route
from starlette.types import Receive, Scope, Send


class _Endpoint:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        module = await asyncio.to_thread(import_module, "convotree.server.mcp_server")
        await module.answer(scope, receive, send)


routes: list[BaseRoute] = [Route("/mcp", _Endpoint(), methods=["POST"])]
