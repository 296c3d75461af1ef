"""Health checks."""

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import BaseRoute, Route


async def _alive(_: Request) -> PlainTextResponse:
    return PlainTextResponse("ok\n")


routes: list[BaseRoute] = [Route("/healthz", _alive)]
