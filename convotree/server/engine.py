"""Runs GraphQL operations, for every transport."""

import asyncio
from inspect import isawaitable
from typing import Any

from convotree.errors import LimitExceededError
from convotree.operations.runtime import Caller, Runtime
from convotree.resolvers.context import Context
from convotree.schema.root import executable
from convotree.server.documents import Documents, RequestError
from convotree.server.error_reports import report
from convotree.server.executor import LimitedExecutor


def _documents(runtime: Runtime) -> Documents:
    return Documents(runtime.settings)


def prepare(
    caller: Caller, query: str, variables: dict[str, Any] | None, operation_name: str | None
) -> LimitedExecutor:
    """An executor with a fresh context. Raises RequestError when there is nothing to execute."""
    try:
        document = caller.runtime.shared(_documents).get(query)
    except LimitExceededError as error:
        raise RequestError([error]) from None
    executor = LimitedExecutor.build(
        executable,
        document.node,
        context_value=Context(caller, document.message_fields),
        raw_variable_values=variables,
        operation_name=operation_name,
        document_info=document,
    )
    if isinstance(executor, list):
        raise RequestError(list(executor))
    assert isinstance(executor, LimitedExecutor)
    return executor


async def execute(executor: LimitedExecutor, serially: bool | None = None) -> dict[str, Any]:
    """The response. It may hold JSON fragments, so it must be written with orjson."""
    context: Context = executor.context_value
    try:
        async with asyncio.timeout(context.settings.max_request_seconds) as context.timeout:
            result: Any = executor.execute_operation(serially)
            if isawaitable(result):
                result = await result
    except TimeoutError:
        late = context.settings.exceeded("max_request_seconds", "The request's time in seconds")
        return {"data": None, "errors": [report(late)]}
    except LimitExceededError as overflow:
        return {"data": None, "errors": [report(overflow)]}
    if not result.errors:
        return {"data": result.data}
    return {"data": result.data, "errors": [report(error) for error in result.errors]}
