"""HTTP responses, and the status of each error."""

import asyncio
from collections.abc import Mapping

import orjson
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from convotree.errors import ConvotreeError, UnauthenticatedError, UnavailableError
from convotree.server.error_reports import report
from convotree.server.rates import RateLimitedError
from convotree.settings.limits import MIB, Limits

_PART_BYTES = MIB
_STATUSES = {
    "BAD_INPUT": 400,
    "UNAUTHENTICATED": 401,
    "FORBIDDEN": 403,
    "NOT_FOUND": 404,
    "CONFLICT": 409,
    "LIMIT_EXCEEDED": 413,
    "UNAVAILABLE": 503,
}


def json_response(
    body: object,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    media_type: str = "application/json",
) -> Response:
    return Response(orjson.dumps(body), status, headers, f"{media_type}; charset=utf-8")


def refusal(
    error: ConvotreeError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    """An error in GraphQL's shape, with the headers that tell a client what to do about it."""
    match error:
        case RateLimitedError():
            status, headers = 429, {"Retry-After": str(error.retry_after)}
        case UnavailableError():
            headers = {"Retry-After": "1"}
        case UnauthenticatedError():
            headers = {"WWW-Authenticate": "Bearer"}
    status = status or _STATUSES.get(error.code, 500)
    return json_response({"errors": [report(error)]}, status, headers)


def sent_in_parts(
    body: bytes, media_type: str, headers: Mapping[str, str] | None = None
) -> Response:
    """A large body's request lasts, and so keeps its room in memory, until the client has read."""
    kind = _InParts if len(body) > _PART_BYTES else Response
    return kind(body, 200, headers, f"{media_type}; charset=utf-8")


class _InParts(Response):
    """uvicorn takes a whole body into its buffer, and waits for the client only between parts."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limits: Limits = scope["app"].state.runtime.settings
        status, headers = self.status_code, self.raw_headers
        await send({"type": "http.response.start", "status": status, "headers": headers})
        for start in range(0, len(self.body), _PART_BYTES):
            end = start + _PART_BYTES
            part = {"body": self.body[start:end], "more_body": end < len(self.body)}
            try:
                async with asyncio.timeout(limits.max_request_seconds):
                    await send({"type": "http.response.body", **part})
            except TimeoutError:
                return
