"""Executes an operation breadth first: each field once, for all the rows that select it.

A row then costs little more than its dict, and a level's size is known before it is built, so a
response that would pass a limit is refused at once. A property test compares the answers with
those of graphql-core's executor.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from inspect import iscoroutine
from itertools import chain, islice
from typing import Any, NamedTuple

from graphql import (
    GraphQLError,
    GraphQLObjectType,
    GraphQLSchema,
    OperationDefinitionNode,
    OperationType,
)
from graphql.execution import VariableValues

from convotree.operations.runtime import Caller
from convotree.resolvers.context import Context
from convotree.schema.root import executable
from convotree.server.documents import Document
from convotree.server.failures import Failure, Row, resolve_failures
from convotree.server.plans import Plan
from convotree.server.response_size import BYTES_PER_VALUE, ResponseSize
from convotree.server.selections import Field, Selection


class _Info(NamedTuple):
    """As much of graphql-core's resolve info as our resolvers and introspection's read."""

    context: Context
    schema: GraphQLSchema


class _Column(NamedTuple):
    field: Field
    rows: list[Row]
    values: list[Any]


class Executor:
    def __init__(
        self,
        caller: Caller,
        document: Document,
        operation: OperationDefinitionNode,
        variables: VariableValues,
    ) -> None:
        self.operation = operation
        self.context = context = Context(caller, document.needs)
        self._document = document
        self._plan = Plan(document, operation, variables)
        self._variables = variables
        self._info = _Info(context, executable)
        self.size = ResponseSize(context.settings)
        self._unfilled: dict[Selection, tuple[list[Any], list[Row]]] = {}
        self._waiting: list[_Column] = []
        self._filled: list[tuple[Selection, list[Row]]] = []
        self._has_failures = False

    def renewed(self) -> Executor:
        """For the next event of a subscription: loaders and size limits start afresh."""
        return Executor(self.context.caller, self._document, self.operation, self._variables)

    def events(self) -> AsyncGenerator[object]:
        """The source of a subscription. Raises what its field refuses."""
        [field] = self._plan.root()
        assert field.definition.subscribe
        source: AsyncGenerator[object] = field.definition.subscribe(
            None, self._info, **self._arguments(field)
        )
        return source

    async def run(self, root: object = None) -> tuple[Row | None, list[GraphQLError]]:
        """The data and the errors. Raises LimitExceededError if the response grows too large."""
        try:
            fields = self._plan.root()
        except GraphQLError as error:
            return None, [error]
        is_serial = self.operation.operation is OperationType.MUTATION
        data: Row | None = {}
        errors: list[GraphQLError] = []
        for group in [(field,) for field in fields] if is_serial else [fields]:
            assert data is not None
            await self._execute(group, root, data)
            if self._has_failures:
                data, found = resolve_failures(data, self._filled)
                errors += found
                if data is None:
                    break
            self._filled, self._has_failures = [], False
        return data, errors

    async def _execute(self, fields: Selection, root: object, data: Row) -> None:
        try:
            await self._fill(fields, [root], [data])
            while self._unfilled or self._waiting:
                # All that can be done without waiting comes first, so that its loads share batches.
                while self._unfilled:
                    level, self._unfilled = self._unfilled, {}
                    for selection, (parents, rows) in level.items():
                        await self._fill(selection, parents, rows)
                await self._wait()
        except BaseException:
            _abandon(self._waiting)
            raise

    async def _fill(self, fields: Selection, parents: list[Any], rows: list[Row]) -> None:
        self._filled.append((fields, rows))
        got: dict[str, list[Any]] = {}
        for field in fields:
            self.size.add(size=len(rows) * (len(field.key) + BYTES_PER_VALUE))
            if field.getter:
                if field.name not in got:
                    got[field.name] = _each(field.getter, parents)
                self._store(field, rows, got[field.name])
            else:
                self._resolve(field, parents, rows)
            if self.size.has_grown_much():
                await asyncio.sleep(0)

    def _resolve(self, field: Field, parents: list[Any], rows: list[Row]) -> None:
        resolve, info = field.definition.resolve, self._info
        assert resolve
        try:
            arguments = self._arguments(field)
        except GraphQLError as error:
            values = [Failure(error)] * len(parents)
        else:
            values = _each(lambda parent: resolve(parent, info, **arguments), parents)
        if waits := sum(hasattr(value, "__await__") for value in values):
            self._waiting.append(_Column(field, rows, values))
            self.size.add(waits=waits)
            for row in rows:
                row[field.key] = None  # Keeps its place among the keys.
        else:
            self._store(field, rows, values)

    def _arguments(self, field: Field) -> dict[str, Any]:
        arguments = field.arguments.values(self._variables) if field.arguments else {}
        if field.lookahead:
            assert isinstance(field.type, GraphQLObjectType)
            # The subfield itself reports what is wrong with it.
            with suppress(GraphQLError):
                for below in self._plan.below(field, field.type):
                    if below.name == field.lookahead:
                        return arguments | {"lookahead": self._arguments(below)}
        return arguments

    async def _wait(self) -> None:
        columns = self._waiting
        # A lone coroutine needs no task to run beside others.
        if len(columns) > 1 or (columns and len(columns[0].values) > 1):
            for _, _, values in columns:
                values[:] = [asyncio.create_task(v) if iscoroutine(v) else v for v in values]
        for field, rows, values in columns:
            for index, value in enumerate(values):
                if hasattr(value, "__await__"):
                    try:
                        values[index] = await value
                    except Exception as error:
                        values[index] = Failure(error)
            self._store(field, rows, values)
            if self.size.has_grown_much():
                await asyncio.sleep(0)
        self._waiting = []

    def _store(self, field: Field, rows: list[Row], values: list[Any]) -> None:
        complete = self._lists if field.is_list else self._items
        key = field.key
        for row, value in zip(
            rows, self._apply(complete, field, values, field.is_required), strict=True
        ):
            row[key] = value

    def _apply(
        self,
        complete: Callable[[Field, list[Any]], list[Any]],
        field: Field,
        values: list[Any],
        are_required: bool,
    ) -> list[Any]:
        """Complete the values that are there, and leave nulls and failures in their places."""
        kinds = set(map(type, values))
        if Failure not in kinds and _NONE not in kinds:
            return complete(field, values)
        if Failure in kinds or are_required:
            self._has_failures = True
            self.size.add(objects=sum(type(value) is Failure for value in values))
        completed = iter(complete(field, [v for v in values if type(v) not in _ABSENT]))
        return [value if type(value) in _ABSENT else next(completed) for value in values]

    def _lists(self, field: Field, lists: list[Any]) -> list[Any]:
        lengths = list(map(len, lists))
        self.size.add(size=sum(lengths) * BYTES_PER_VALUE)
        if field.is_object:
            self.size.expect(sum(lengths))
        flat = list(chain.from_iterable(lists))
        items = iter(self._apply(self._items, field, flat, field.are_items_required))
        return [list(islice(items, length)) for length in lengths]

    def _items(self, field: Field, values: list[Any]) -> list[Any]:
        if field.is_object:
            self.size.add(objects=len(values))
            if isinstance(field.type, GraphQLObjectType):
                return self._rows(field, field.type, values)
            return [self._rows(field, self._type_of(field, v), [v])[0] for v in values]
        if field.is_text:
            self.size.add(size=sum(map(len, values)))
        if field.serialize:
            values = _each(field.serialize, values)
            self._has_failures |= Failure in set(map(type, values))
        return values

    def _rows(self, field: Field, kind: GraphQLObjectType, records: list[Any]) -> list[Any]:
        """Empty rows, to be filled together with all others of their selection."""
        if not records:
            return []
        try:
            selection = self._plan.below(field, kind)
        except GraphQLError as error:
            self._has_failures = True
            return [Failure(error)] * len(records)
        rows: list[Row] = [{} for _ in records]
        parents, unfilled = self._unfilled.setdefault(selection, ([], []))
        parents += records
        unfilled += rows
        return rows

    def _type_of(self, field: Field, record: object) -> GraphQLObjectType:
        abstract: Any = field.type
        kinds: Any = executable.get_possible_types(abstract)
        found: GraphQLObjectType = next(k for k in kinds if k.is_type_of(record, self._info))
        return found


_NONE = type(None)
_ABSENT = (_NONE, Failure)


def _each(function: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    """`map`, with a Failure for each call that raises."""
    results: list[Any] = []
    remaining = map(function, values)
    while True:
        try:
            results.extend(remaining)
        except Exception as error:
            results.append(Failure(error))
        else:
            return results


def _abandon(columns: list[_Column]) -> None:
    for value in chain.from_iterable(column.values for column in columns):
        if iscoroutine(value):
            value.close()
        elif isinstance(value, asyncio.Future) and not value.cancel() and not value.cancelled():
            value.exception()  # Or else asyncio logs it.
