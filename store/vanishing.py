"""Most reads take no locks, so a node that is deleted during one comes back with nulls."""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import wraps
from typing import Any

from convotree.errors import UnavailableError

_REPEATS = 4


class VanishedError(UnavailableError):
    def __init__(self) -> None:
        super().__init__(
            "Something was deleted while it was read. Try again; if this lasts, run"
            " `convotree check`."
        )


def again_if_vanished[**Arguments, T](
    read: Callable[Arguments, Awaitable[T]],
) -> Callable[Arguments, Coroutine[Any, Any, T]]:
    @wraps(read)
    async def repeating(*arguments: Arguments.args, **named: Arguments.kwargs) -> T:
        for _ in range(_REPEATS):
            with suppress(VanishedError):
                return await read(*arguments, **named)
        return await read(*arguments, **named)

    return repeating
