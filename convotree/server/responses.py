"""JSON responses, and the HTTP status of each error."""

from collections.abc import Mapping

import orjson
from starlette.responses import Response

from convotree.errors import ConvotreeError
from convotree.server.error_reports import report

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
    """An error in GraphQL's shape, for a request that was not executed."""
    status = status or _STATUSES.get(error.code, 500)
    return json_response({"errors": [report(error)]}, status, headers)
