"""Runs GraphQL operations, for every transport."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from inspect import isawaitable
from typing import Any

from graphql import ExecutionResult, FieldNode, OperationType, create_source_event_stream

from convotree import telemetry
from convotree.errors import ConvotreeError, LimitExceededError
from convotree.operations.runtime import Caller, Runtime
from convotree.resolvers.context import Context
from convotree.schema.root import executable
from convotree.server import bulk
from convotree.server.documents import Document, Documents, RequestError
from convotree.server.error_reports import masked, report
from convotree.server.executor import LimitedExecutor


class StreamError(Exception):
    """Ends a stream of results."""

    def __init__(self, reports: list[dict[str, Any]]) -> None:
        self.reports = reports


def _documents(runtime: Runtime) -> Documents:
    return Documents(runtime.settings)


def prepare(
    caller: Caller, query: str, variables: dict[str, Any] | None, operation_name: str | None
) -> LimitedExecutor:
    """An executor with a fresh context. Raises RequestError when there is nothing to execute."""
    try:
        document = caller.runtime.shared(_documents).get(query)
        bulk.check_lists(caller.settings, document.node, variables or {})
    except LimitExceededError as error:
        raise RequestError([error]) from None
    return _build(caller, document, variables, operation_name)


def _build(
    caller: Caller, document: Document, variables: dict[str, Any] | None, name: str | None
) -> LimitedExecutor:
    executor = LimitedExecutor.build(
        executable,
        document.node,
        context_value=Context(caller, document.message_fields, document.selects_version),
        raw_variable_values=variables,
        operation_name=name,
        document_info=document,
    )
    if isinstance(executor, list):
        raise RequestError(list(executor))
    assert isinstance(executor, LimitedExecutor)
    return executor


async def execute(executor: LimitedExecutor, serially: bool | None = None) -> dict[str, Any]:
    """The response. It may hold JSON fragments, so it must be written with orjson."""
    first, *others = executor.operation.selection_set.selections
    # Validation has made sure that this name is the schema's, and not the caller's choice.
    name = first.name.value if isinstance(first, FieldNode) and not others else "several"
    with telemetry.OPERATIONS(name) as timer:
        response = await _response(executor, serially)
        if "errors" in response:
            timer.outcome = "error"
        return response


async def _response(executor: LimitedExecutor, serially: bool | None) -> dict[str, Any]:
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


async def results(
    caller: Caller, query: str, variables: dict[str, Any] | None, operation_name: str | None
) -> AsyncGenerator[dict[str, Any]]:
    """A response for each event of a subscription, or the one of any other operation.

    Raises StreamError if the operation cannot start or cannot go on.
    """
    try:
        first = prepare(caller, query, variables, operation_name)
    except RequestError as failure:
        raise StreamError([report(error) for error in failure.errors]) from None
    if first.operation.operation is not OperationType.SUBSCRIPTION:
        yield await execute(first)
        return
    source: Any = create_source_event_stream(first)
    if isinstance(source, ExecutionResult):
        raise StreamError([report(error) for error in source.errors or ()])
    document = caller.runtime.shared(_documents).get(query)

    async def respond(event: object) -> dict[str, Any]:
        # Loaders and the size limits start afresh, as for a request of its own.
        executor = _build(caller, document, variables, operation_name)
        executor.root_value = event
        response = await execute(executor)
        # To go on would leave the client with a gap.
        if response["data"] is None:
            raise StreamError(response["errors"])
        return response

    async with aclosing(source):
        try:
            while True:
                yield await respond(await anext(source))
        except StopAsyncIteration:
            return
        except StreamError:
            raise
        except Exception as error:
            shown = error if isinstance(error, ConvotreeError) else masked(error)
            raise StreamError([report(shown)]) from None
