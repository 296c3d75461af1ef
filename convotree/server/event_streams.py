"""GraphQL over server-sent events, one operation to a connection."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import orjson
from sse_starlette import EventSourceResponse
from starlette.responses import Response
from starlette.types import Scope

from convotree.errors import UnavailableError
from convotree.server import access
from convotree.server.engine import StreamError
from convotree.server.error_reports import report

_COMPLETE = b"event: complete\ndata:\n\n"


def event_stream(scope: Scope, results: AsyncGenerator[dict[str, Any]]) -> Response:
    return EventSourceResponse(_events(scope, results), sep="\n")


async def _events(scope: Scope, results: AsyncGenerator[dict[str, Any]]) -> AsyncGenerator[bytes]:
    # The queue lets the next event be read only once the last has been sent.
    events: asyncio.Queue[bytes] = asyncio.Queue()

    async def produce() -> None:
        try:
            async with aclosing(results):
                while True:
                    events.put_nowait(_next(await anext(results)))
                    await events.join()
        except StopAsyncIteration:
            events.put_nowait(_COMPLETE)
        except StreamError as failure:
            events.put_nowait(_next({"errors": failure.reports}) + _COMPLETE)
        events.put_nowait(b"")

    async def end_with_access() -> None:
        error = await access.ended(scope)
        producing.cancel()
        # A stream that stops without `complete` tells its client to connect again.
        if not isinstance(error, UnavailableError):
            events.put_nowait(_next({"errors": [report(error)]}) + _COMPLETE)
        events.put_nowait(b"")

    producing, ending = asyncio.create_task(produce()), asyncio.create_task(end_with_access())
    try:
        while event := await events.get():
            yield event
            del event
            events.task_done()
    finally:
        producing.cancel()
        ending.cancel()


def _next(response: dict[str, Any]) -> bytes:
    # JSON that came from elsewhere may have line breaks between its tokens.
    data = orjson.dumps(response).replace(b"\n", b" ").replace(b"\r", b" ")
    return b"event: next\ndata: %b\n\n" % data
