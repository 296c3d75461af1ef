"""Gives each request an id, a measurement, perhaps a span and a log line, and masks its crash."""

import logging
import random
import re
from collections.abc import Collection
from time import perf_counter

from opentelemetry import propagate, trace
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from convotree import telemetry
from convotree.server.access import credential_of
from convotree.server.error_reports import shown_for
from convotree.server.responses import refusal
from convotree.settings import Settings

_GIVEN_ID = re.compile(rb"[\w.=-]{8,128}")
_METHODS = ("GET", "HEAD", "POST", "DELETE", "OPTIONS")
_STATUS_OF_SOCKET = {"websocket.accept": 101, "websocket.close": 403}
_NO_ANSWER = 499

logger = logging.getLogger(__name__)


def first_segment(path: str) -> str:
    return "/" + path[1:].partition("/")[0]


class Observer:
    def __init__(self, app: ASGIApp, settings: Settings, routes: Collection[str]) -> None:
        self._app = app
        self._settings = settings
        self._routes = routes
        self._is_tracing = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        route = first_segment(scope["path"].removeprefix(scope.get("root_path", "")))
        route = route if route in self._routes else "other"
        request_id = _request_id(scope)
        earlier_id = telemetry.request_id.set(request_id)
        telemetry.IN_PROGRESS.inc()
        try:
            if self._is_tracing and route not in ("/healthz", "/readyz", "/metrics"):
                await self._trace(scope, receive, send, route, request_id)
            else:
                await self._serve(scope, receive, send, route, request_id)
        finally:
            telemetry.IN_PROGRESS.dec()
            telemetry.request_id.reset(earlier_id)

    async def _serve(
        self, scope: Scope, receive: Receive, send: Send, route: str, request_id: str
    ) -> int:
        started, status = perf_counter(), 0

        async def send_noting(message: Message) -> None:
            nonlocal status
            if not status:
                status = message.get("status") or _STATUS_OF_SOCKET[message["type"]]
                own = (b"x-request-id", request_id.encode())
                message["headers"] = [*message.get("headers", ()), own]
                self._note(scope, route, status, perf_counter() - started)
            await send(message)

        try:
            await self._app(scope, receive, send_noting)
        except Exception as error:
            shown = shown_for(error)
            # A response that has begun is left unfinished, so that the client knows.
            if not status:
                await refusal(shown)(scope, receive, send_noting)
        return status or _NO_ANSWER

    async def _trace(
        self, scope: Scope, receive: Receive, send: Send, route: str, request_id: str
    ) -> None:
        method = _method(scope)
        span = trace.get_tracer("convotree").start_span(
            f"{method} {route}",
            # A host app that is traced has begun the trace already.
            None
            if trace.get_current_span().is_recording()
            else propagate.extract(Headers(scope=scope)),
            trace.SpanKind.SERVER,
            {
                "http.request.method": method,
                "http.route": route,
                "convotree.request_id": request_id,
            },
        )
        earlier_span, status = telemetry.request_span.set(span), _NO_ANSWER
        try:
            with trace.use_span(span, record_exception=False, set_status_on_exception=False):
                status = await self._serve(scope, receive, send, route, request_id)
        finally:
            span.set_attribute("http.response.status_code", status)
            telemetry.end_span(span, has_failed=status >= 500)
            telemetry.request_span.reset(earlier_span)

    def _note(self, scope: Scope, route: str, status: int, seconds: float) -> None:
        telemetry.REQUESTS.observe((route, str(status)), seconds)
        is_slow = seconds > self._settings.slow_request_seconds
        if is_slow or self._settings.log_requests:
            # Not the address: that of a GET holds its query, and so perhaps conversation text.
            credential = credential_of(scope)
            details = {
                "method": _method(scope),
                "route": route,
                "status": status,
                "milliseconds": round(seconds * 1000, 1),
                "tenant": credential and credential.tenant,
                "credential": credential and credential.id,
            }
            logger.info("Slow request" if is_slow else "Request", extra={"details": details})


def _request_id(scope: Scope) -> str:
    """A proxy's own id is kept, so that its log and ours can be joined."""
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _GIVEN_ID.fullmatch(value):
            return str(value.decode())
    return random.randbytes(8).hex()


def _method(scope: Scope) -> str:
    method: str = scope.get("method", "GET")
    return method if method in _METHODS else "_OTHER"
