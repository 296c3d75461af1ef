"""Runs operations within the process's memory, and gives their responses as JSON."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import orjson
from graphql import OperationType

from convotree.errors import LimitExceededError, UnavailableError
from convotree.server import engine
from convotree.server.capacity import Loan
from convotree.server.error_reports import report
from convotree.server.executor import LimitedExecutor


async def answer(executor: LimitedExecutor, loan: Loan) -> bytes:
    """A query that finds no room is refused. A mutation waits, or its client would repeat it."""
    loan.is_patient = executor.operation.operation is OperationType.MUTATION
    response = await engine.execute(executor)
    try:
        return await _written(response, loan, may_wait=loan.is_patient)
    except LimitExceededError as late:
        return orjson.dumps({"data": None, "errors": [report(late)]})


async def events(responses: AsyncGenerator[dict[str, Any]], loan: Loan) -> AsyncGenerator[bytes]:
    """Each keeps its room until the next is asked for. Raises StreamError, as `responses` does."""
    # Subscribers read in a shared queue, where one must not wait. Its read is tried again.
    loan.is_patient, idle_size = False, loan.size
    async with aclosing(responses):
        async for response in responses:
            try:
                yield await _written(response, loan, may_wait=True)
            except LimitExceededError as late:
                raise engine.StreamError([report(late)]) from None
            del response
            loan.shrink(idle_size)


async def _written(response: dict[str, Any], loan: Loan, may_wait: bool) -> bytes:
    body = orjson.dumps(response)
    size = len(body)
    try:
        loan.grow(size)
        return body
    except UnavailableError:
        if not may_wait:
            raise
    del body
    await loan.grow_when_free(size)
    return orjson.dumps(response)
