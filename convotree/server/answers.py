"""Runs operations within the process's memory, and gives their responses as JSON."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any

import orjson
from graphql import OperationType

from convotree.errors import LimitExceededError, UnavailableError
from convotree.server import engine
from convotree.server.capacity import Loan
from convotree.server.error_reports import ReportedError, report
from convotree.server.executor import Executor


async def answer(executor: Executor, loan: Loan) -> bytes:
    """A query that finds no room is refused. A mutation waits, or its client would repeat it."""
    loan.is_patient = executor.operation.operation is OperationType.MUTATION
    response = await engine.execute(executor)
    try:
        return await _written(response, executor, loan, loan.make_room)
    except LimitExceededError as late:
        return orjson.dumps({"data": None, "errors": [report(late)]})


async def events(first: Executor, loan: Loan) -> AsyncGenerator[bytes]:
    """A subscription's responses, each of which keeps its room until the next is asked for.

    Whatever ends it early is raised as a ReportedError.
    """
    # Subscribers read in a shared queue, where one must not wait. Its read is tried again.
    loan.is_patient, idle_size = False, loan.size

    async def respond(event: object) -> bytes:
        executor = first.renewed()
        response = await engine.execute(executor, event)
        # To go on would leave the client with a gap.
        if response["data"] is None:
            raise ReportedError(response["errors"])
        return await _written(response, executor, loan, loan.grow_when_free)

    try:
        async with aclosing(first.events()) as source:
            while True:
                yield await respond(await anext(source))
                loan.shrink(idle_size)
    except StopAsyncIteration:
        return
    except ReportedError:
        raise
    except Exception as error:
        raise ReportedError.of(error) from None


async def _written(
    response: dict[str, Any],
    executor: Executor,
    loan: Loan,
    make_room: Callable[[int], Awaitable[None]],
) -> bytes:
    """Room comes first: aliases can make the JSON many times as large as what was loaded."""
    # The count includes what errors have nulled, so it errs on the safe side.
    if response["data"] is not None:
        await make_room(executor.size.bytes)
    body = orjson.dumps(response)
    size = len(body)
    with suppress(UnavailableError):
        loan.grow(size)
        return body
    del body
    await make_room(size)
    return orjson.dumps(response)
