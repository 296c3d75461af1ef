"""GraphQL over HTTP, by the specification of that name."""

import asyncio
from typing import Any

import orjson
from graphql import OperationType
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from convotree.errors import BadInputError, ConvotreeError
from convotree.server import answers, engine, graphiql
from convotree.server.access import caller_of, loan_of
from convotree.server.error_reports import ReportedError
from convotree.server.event_streams import event_stream, single_event
from convotree.server.parameters import Parameters, parameters_from, parse_json
from convotree.server.responses import json_response, refusal, sent_in_parts
from convotree.settings.limits import Limits

_JSON = "application/json"
_GRAPHQL_JSON = "application/graphql-response+json"
_EVENTS = "text/event-stream"


def wants_page(request: Request) -> bool:
    return request.method != "POST" and "text/html" in request.headers.get("accept", "")


async def _graphql(request: Request) -> Response:
    if wants_page(request):
        return await graphiql.page(request)
    caller, loan = caller_of(request.scope), loan_of(request.scope)
    content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    # A page on another site cannot send this type without asking first.
    if request.method == "POST" and content_type != _JSON:
        return refusal(BadInputError(f"The Content-Type must be {_JSON}."), 415)
    accept = request.headers.get("accept", "")
    media_type = _GRAPHQL_JSON if _GRAPHQL_JSON in accept else _JSON
    # Some clients offer to take events with every request, and want them only for subscriptions.
    needs_events = _EVENTS in accept and "json" not in accept
    try:
        parameters = await _parameters(request, caller.settings)
        executor = engine.prepare(caller, *parameters)
    except ConvotreeError as error:
        return refusal(error)
    except ReportedError as failure:
        errors = {"errors": failure.reports}
        if needs_events:
            return single_event(orjson.dumps(errors))
        return json_response(errors, 200 if media_type == _JSON else 400, None, media_type)
    except ClientDisconnect:
        return Response(status_code=400)
    kind = executor.operation.operation
    if kind is OperationType.MUTATION and request.method != "POST":
        return refusal(BadInputError("A mutation must be sent with POST."), 405, {"Allow": "POST"})
    if kind is not OperationType.SUBSCRIPTION:
        body = await answers.answer(executor, loan)
        return single_event(body) if needs_events else sent_in_parts(body, media_type)
    if _EVENTS in accept:
        return event_stream(request.scope, answers.events(executor, loan))
    return refusal(BadInputError(f"A subscription needs a WebSocket, or Accept: {_EVENTS}."))


async def _parameters(request: Request, limits: Limits) -> Parameters:
    if request.method == "POST":
        return parameters_from(parse_json(await _body(request, limits), limits))
    given: dict[str, Any] = dict(request.query_params)
    for name in given.keys() & {"variables", "extensions"}:
        given[name] = parse_json(given[name] or "null", limits)
    return parameters_from(given)


async def _body(request: Request, limits: Limits) -> bytearray:
    subject = "The request's size in bytes"
    limits.check("max_request_bytes", int(request.headers.get("content-length", 0)), subject)
    body = bytearray()
    try:
        async with asyncio.timeout(limits.max_request_seconds):
            async for chunk in request.stream():
                body += chunk
                limits.check("max_request_bytes", len(body), subject)
    except TimeoutError:
        raise limits.exceeded("max_request_seconds", "The wait for the request's body") from None
    return body


routes: list[BaseRoute] = [Route("/graphql", _graphql, methods=["GET", "POST"])]
