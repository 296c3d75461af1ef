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
from convotree.server.capacity import SMALL_BYTES
from convotree.server.error_reports import ReportedError, report
from convotree.server.responses import sent_in_parts

_COMPLETE = b"event: complete\ndata:\n\n"
_COMMENT = b":\n\n"


def single_event(body: bytes) -> Response:
    """For anything but a subscription, which stays a request like any other."""
    headers = {"Cache-Control": "no-store"}
    return sent_in_parts(_next(body) + _COMPLETE, "text/event-stream", headers)


def event_stream(scope: Scope, bodies: AsyncGenerator[bytes]) -> Response:
    access.loan_of(scope).become_stream()
    return EventSourceResponse(_events(scope, bodies), sep="\n")


async def _events(scope: Scope, bodies: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    # The queue lets the next event be read only once the last has been sent.
    events: asyncio.Queue[bytes] = asyncio.Queue()

    async def produce() -> None:
        try:
            async with aclosing(bodies):
                async for body in bodies:
                    events.put_nowait(_next(body))
                    # uvicorn buffers what it is given, and waits for the client only before more.
                    if len(body) > SMALL_BYTES:
                        events.put_nowait(_COMMENT)
                    del body
                    await events.join()
            events.put_nowait(_COMPLETE)
        except ReportedError as failure:
            events.put_nowait(_failed(failure.reports))
        events.put_nowait(b"")

    async def end_with_access() -> None:
        error = await access.ended(scope)
        producing.cancel()
        # A stream that stops without `complete` tells its client to connect again.
        if not isinstance(error, UnavailableError):
            events.put_nowait(_failed([report(error)]))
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


def _next(body: bytes) -> bytes:
    # JSON that came from elsewhere may have line breaks between its tokens.
    return b"event: next\ndata: %b\n\n" % body.replace(b"\n", b" ").replace(b"\r", b" ")


def _failed(reports: list[dict[str, Any]]) -> bytes:
    return _next(orjson.dumps({"errors": reports})) + _COMPLETE
