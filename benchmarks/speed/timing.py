"""The one timing loop. Standard library only, since it also runs in the library's environment."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Protocol

Call = dict[str, Any]
COMPARED_ANSWERS = 3


@dataclass
class Round:
    latencies: list[float]
    seconds: float
    answers: list[Any]


class Side(Protocol):
    async def run(self, operation: str, calls: list[Call], clients: int, seconds: float) -> Round:
        """Make calls until they or the time run out. Keeps the first answers, as plain rows."""


async def time_calls(
    clients: Sequence[Callable[[Any], Awaitable[Any]]], calls: Sequence[Any], seconds: float
) -> Round:
    """Each client makes its next call as soon as its last is answered."""
    waiting = enumerate(calls)
    latencies, answers = [], {}

    async def work(client: Callable[[Any], Awaitable[Any]]) -> None:
        for number, call in waiting:
            sent = perf_counter()
            answers[number] = await client(call)
            answered = perf_counter()
            latencies.append(answered - sent)
            if answered - start > seconds:
                return

    start = perf_counter()
    await asyncio.gather(*map(work, clients))
    return Round(latencies, perf_counter() - start, [answers[n] for n in sorted(answers)])
