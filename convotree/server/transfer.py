"""Import and export over HTTP. They have a size limit of their own, and no time limit."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, aclosing, suppress
from enum import StrEnum
from typing import IO

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Route
from starlette.types import Receive, Scope, Send

from convotree.errors import BadInputError
from convotree.formats import exporting
from convotree.formats.importing import Import, Rejection
from convotree.formats.names import ExportFormat, ImportFormat
from convotree.formats.sources import Unpacker
from convotree.operations.runtime import Caller
from convotree.server.access import caller_of
from convotree.server.error_reports import report
from convotree.server.responses import json_response

_LINES = "application/x-ndjson"


class _Endpoint:
    """Holds what a handler opened until its response has been sent."""

    def __init__(
        self, handler: Callable[[Request, Caller, AsyncExitStack], Awaitable[Response]]
    ) -> None:
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with AsyncExitStack() as held:
            with suppress(ClientDisconnect):
                response = await self._handler(Request(scope, receive), caller_of(scope), held)
                await response(scope, receive, send)


async def _import(request: Request, caller: Caller, held: AsyncExitStack) -> Response:
    query = request.query_params
    run = Import(caller, query.get("user"), _format(request, ImportFormat))
    files = held.enter_context(ExitStack())
    body = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    await _receive(request, caller, body)
    unpacker = Unpacker(caller.settings, files)
    sources = await asyncio.to_thread(unpacker.stream, query.get("name", "upload"), body)
    batches = await held.enter_async_context(aclosing(run.run(sources)))

    first = await anext(batches)
    if len(sources) == 1 and first and first[0].place is None:
        raise first[0].error
    if _LINES in request.headers.get("accept", ""):
        return StreamingResponse(_progress(run, batches), media_type=_LINES)
    async for _ in batches:
        pass
    return json_response(_outcome(run))


async def _receive(request: Request, caller: Caller, file: IO[bytes]) -> None:
    """A zip archive is read from its end, so the body goes to disk first."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise BadInputError("Send the file itself as the body, not a form: curl --data-binary.")
    declared = request.headers.get("content-length", "")
    size = int(declared) if declared.isdecimal() else 0
    caller.settings.check("max_transfer_bytes", size, "The file's size in bytes")
    async for chunk in request.stream():
        file.write(chunk)
        caller.settings.check("max_transfer_bytes", file.tell(), "The file's size in bytes")


async def _progress(run: Import, batches: AsyncIterator[object]) -> AsyncIterator[bytes]:
    def line(fields: dict[str, object]) -> bytes:
        return orjson.dumps({"progress": run.progress, **fields}) + b"\n"

    try:
        yield line({**run.counts()})
        async for _ in batches:
            yield line({**run.counts()})
    except Exception as error:
        yield line({**_outcome(run), "done": True, "failure": report(error)})
    else:
        yield line({**_outcome(run), "done": True})


def _outcome(run: Import) -> dict[str, object]:
    errors = [_described(rejection) for rejection in run.rejections]
    return {**run.counts(), "errors": errors, "sessionIds": run.session_ids}


def _described(rejection: Rejection) -> dict[str, object]:
    return {
        "file": rejection.file,
        "place": rejection.place,
        "code": rejection.error.code,
        "message": str(rejection.error).encode(errors="replace").decode(),
    }


async def _export(request: Request, caller: Caller, held: AsyncExitStack) -> Response:
    query = request.query_params
    kind = _format(request, ExportFormat) or ExportFormat.CONVOTREE
    export = exporting.export(caller, kind, query.getlist("session"), query.get("user"))
    chunks = await held.enter_async_context(aclosing(export))
    # Until the first bytes are out, a failure can still have its own status.
    first = await anext(chunks, b"")

    async def body() -> AsyncIterator[bytes]:
        yield first
        async for chunk in chunks:
            yield chunk

    writer = exporting.WRITERS[kind]
    headers = {
        "Content-Disposition": f'attachment; filename="convotree-export.{writer.suffix}"',
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(body(), headers=headers, media_type=writer.media_type)


def _format[Name: StrEnum](request: Request, names: type[Name]) -> Name | None:
    name = request.query_params.get("format")
    try:
        return names(name.lower()) if name else None
    except ValueError:
        raise BadInputError(f"format must be one of {', '.join(names)}.") from None


routes: list[BaseRoute] = [
    Route("/import", _Endpoint(_import), methods=["POST"]),
    Route("/export", _Endpoint(_export), methods=["GET"]),
]
