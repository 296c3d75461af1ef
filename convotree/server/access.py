"""The one check in front of every endpoint."""

import hmac
from collections.abc import Callable
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from convotree.errors import ConvotreeError, ForbiddenError, SetupError, UnauthenticatedError
from convotree.operations.runtime import Caller, Runtime
from convotree.server.responses import refusal

_CALLER = "convotree.caller"


def caller_of(scope: Scope) -> Caller:
    caller: Caller = scope[_CALLER]
    return caller


async def check_address(runtime: Runtime, host: str) -> None:
    """Refuse to listen beyond this machine without a key."""
    if runtime.settings.api_key is None and not _is_loopback(host):
        raise SetupError(
            f"Listening on {host} needs a key: set CONVOTREE_API_KEY to a long random string."
        )


class Guard:
    def __init__(
        self, app: ASGIApp, runtime: Callable[[], Runtime], is_public: Callable[[Scope], bool]
    ) -> None:
        self._app = app
        self._runtime = runtime
        self._is_public = is_public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            try:
                self._admit(scope)
            except ConvotreeError as error:
                await refusal(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _admit(self, scope: Scope) -> None:
        runtime, headers = self._runtime(), Headers(scope=scope)
        key = runtime.settings.api_key
        if key is None:
            _check_local(scope, headers)
        elif self._is_public(scope):
            return
        else:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            matches = hmac.compare_digest(token.strip().encode(), key.get_secret_value().encode())
            if scheme.lower() != "bearer" or not matches:
                raise UnauthenticatedError("Send a valid key as Authorization: Bearer KEY.")
        scope[_CALLER] = runtime.caller(runtime.settings.default_tenant)


def _check_local(scope: Scope, headers: Headers) -> None:
    """Without a key, neither another machine nor a page from another site may get in."""
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        is_local = _is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        is_local = False
    if not is_local or (scope.get("client") and not _is_loopback(scope["client"][0])):
        raise ForbiddenError("Without a key, this server answers only at localhost.")
    if origin is not None and origin.partition("://")[2] != host:
        raise ForbiddenError("Without a key, this server answers no page from another origin.")


def _is_loopback(host: str) -> bool:
    try:
        return host in ("localhost", "127.0.0.1") or ip_address(host).is_loopback
    except ValueError:
        return False
