"""Runs GraphQL operations, for every transport."""

import asyncio
from typing import Any

from graphql import FieldNode, GraphQLError

from convotree import telemetry
from convotree.errors import LimitExceededError
from convotree.operations.runtime import Caller, Runtime
from convotree.server.documents import Documents
from convotree.server.error_reports import ReportedError, report
from convotree.server.executor import Executor


def _documents(runtime: Runtime) -> Documents:
    return Documents(runtime.settings)


def prepare(
    caller: Caller, query: str, variables: dict[str, Any] | None, operation_name: str | None
) -> Executor:
    """An executor with a fresh context. Raises ReportedError when there is nothing to execute."""
    try:
        document = caller.runtime.shared(_documents).get(query)
        operation = document.operation(operation_name)
        values = operation.variables.values(variables or {}, caller.settings)
    except (GraphQLError, LimitExceededError) as error:
        raise ReportedError.of(error) from None
    return Executor(caller, document, operation.node, values)


async def execute(executor: Executor, event: object = None) -> dict[str, Any]:
    """The response. It may hold JSON fragments, so it must be written with orjson."""
    first, *others = executor.operation.selection_set.selections
    # Validation has made sure that this name is the schema's, and not the caller's choice.
    name = first.name.value if isinstance(first, FieldNode) and not others else "several"
    with telemetry.OPERATIONS(name) as timer:
        response = await _response(executor, event)
        if "errors" in response:
            timer.outcome = "error"
        return response


async def _response(executor: Executor, event: object) -> dict[str, Any]:
    context = executor.context
    try:
        async with asyncio.timeout(context.settings.max_request_seconds) as context.timeout:
            data, errors = await executor.run(event)
    except TimeoutError:
        late = context.settings.exceeded("max_request_seconds", "The request's time in seconds")
        return {"data": None, "errors": [report(late)]}
    except LimitExceededError as overflow:
        return {"data": None, "errors": [report(overflow)]}
    if not errors:
        return {"data": data}
    return {"data": data, "errors": [report(error) for error in errors]}
