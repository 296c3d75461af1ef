"""Makes one generator a blocking method of `Client` and a coroutine of `AsyncClient`."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, overload

from convotree_client.exchange import Steps

if TYPE_CHECKING:
    from convotree_client.clients import AsyncClient, Client


class Method[**P, T]:
    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self.steps = steps

    if TYPE_CHECKING:
        # At run time, each client class replaces its Methods with plain functions.

        @overload
        def __get__(self, client: Client, owner: object) -> Callable[P, T]: ...
        @overload
        def __get__(
            self, client: AsyncClient, owner: object
        ) -> Callable[P, Coroutine[Any, Any, T]]: ...
        def __get__(self, client: object, owner: object) -> object: ...
