"""Makes one generator a blocking method of `Client` and a coroutine of `AsyncClient`."""

from collections.abc import Callable, Coroutine
from functools import update_wrapper
from inspect import signature
from typing import TYPE_CHECKING, Any, Concatenate, get_args, overload

from convotree_client.exchange import Steps

if TYPE_CHECKING:
    from convotree_client.clients import AsyncClient, Client


class Method[**P, T]:
    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self.steps = steps

    def as_function(self, driver: Callable[[Any], Any]) -> Any:
        """What `driver` makes of the steps, with their name and docstring, and T as its result."""
        function: Any = update_wrapper(driver(self.steps), self.steps)
        declared = signature(self.steps)
        [result] = get_args(declared.return_annotation)
        function.__signature__ = declared.replace(return_annotation=result)
        function.__annotations__ = self.steps.__annotations__ | {"return": result}
        return function

    if TYPE_CHECKING:
        # At run time, each client class replaces its Methods with plain functions.

        @overload
        def __get__(self, client: Client, owner: object) -> Callable[P, T]: ...
        @overload
        def __get__(
            self, client: AsyncClient, owner: object
        ) -> Callable[P, Coroutine[Any, Any, T]]: ...
        def __get__(self, client: object, owner: object) -> object: ...
