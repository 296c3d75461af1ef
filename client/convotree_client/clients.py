"""The two clients. They differ only in how they wait and send."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import Any, ClassVar, Self

import httpx

from convotree_client.exchange import Attempt, Outcome, Steps
from convotree_client.methods import Method
from convotree_client.operations import Operations

# Below uvicorn's five seconds, so that no request meets a connection just as it closes.
_LIMITS = httpx.Limits(max_connections=100, keepalive_expiry=3)


class _Base[Http: (httpx.Client, httpx.AsyncClient)](Operations):
    _http_class: ClassVar[Callable[..., Any]]

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        retries: int = 4,
        timeout: float | None = 120,
        **httpx_options: Any,
    ) -> None:
        """`url` is the server's, without /graphql.

        It defaults to CONVOTREE_URL, or else http://127.0.0.1:8000, and `key` to CONVOTREE_API_KEY.
        Further options, such as `verify` or `headers`, go to httpx.
        """
        address = httpx.URL(url or os.environ.get("CONVOTREE_URL") or "http://127.0.0.1:8000")
        if address.scheme not in ("http", "https"):
            raise ValueError("The server's URL must start with http:// or https://.")
        path = address.path.rstrip("/").removesuffix("/graphql")
        self.retries = retries
        self._url = address.copy_with(path=f"{path}/graphql")
        self._http: Http = type(self)._http_class(
            **{"timeout": timeout, "limits": _LIMITS, **httpx_options}
        )
        self._http.headers["Content-Type"] = "application/json"
        if key := os.environ.get("CONVOTREE_API_KEY") if key is None else key:
            self._http.headers["Authorization"] = f"Bearer {key.strip()}"


def _advance(steps: Steps[object], outcome: Outcome | None) -> object:
    """The next attempt to make, or else the operation's result."""
    try:
        return next(steps) if outcome is None else steps.send(outcome)
    except StopIteration as finished:
        return finished.value


def _blocking(operation: Callable[..., Steps[Any]]) -> Callable[..., Any]:
    def method(self: Client, /, *arguments: Any, **named: Any) -> Any:
        steps = operation(self, *arguments, **named)
        outcome: Outcome | None = None
        while isinstance(step := _advance(steps, outcome), Attempt):
            time.sleep(step.pause)
            try:
                outcome = self._http.post(self._url, content=step.body)
            except httpx.RequestError as error:
                outcome = error
        return step

    return method


def _awaitable(operation: Callable[..., Steps[Any]]) -> Callable[..., Any]:
    async def method(self: AsyncClient, /, *arguments: Any, **named: Any) -> Any:
        steps = operation(self, *arguments, **named)
        outcome: Outcome | None = None
        while isinstance(step := _advance(steps, outcome), Attempt):
            await asyncio.sleep(step.pause)
            try:
                outcome = await self._http.post(self._url, content=step.body)
            except httpx.RequestError as error:
                outcome = error
        return step

    return method


class Client(_Base[httpx.Client]):
    """Blocks while it waits. Threads can share one."""

    _http_class = httpx.Client

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base[httpx.AsyncClient]):
    """The same methods, to be awaited. The tasks of one event loop can share one."""

    _http_class = httpx.AsyncClient

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


for _name, _method in vars(Operations).items():
    if isinstance(_method, Method):
        setattr(Client, _name, _method.as_function(_blocking))
        setattr(AsyncClient, _name, _method.as_function(_awaitable))
