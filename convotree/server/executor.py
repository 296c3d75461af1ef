"""graphql-core's executor, with a short way for plain fields and a limit on the response's size.

It rests on internals, so a property test compares it with the stock executor.
"""

from asyncio import Future
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, TypeGuard

from graphql import (
    FieldNode,
    GraphQLEnumType,
    GraphQLError,
    GraphQLField,
    GraphQLObjectType,
    GraphQLOutputType,
    GraphQLResolveInfo,
    GraphQLScalarType,
    get_named_type,
    get_nullable_type,
    is_non_null_type,
)
from graphql.execution import Executor
from graphql.execution.collect_fields import CollectedFields, FieldDetailsList, GroupedFieldSet
from graphql.pyutils import Path

from convotree.errors import LimitExceededError
from convotree.schema.fields import GETTER, LOOKAHEAD
from convotree.schema.root import executable
from convotree.server.arguments import FieldArguments
from convotree.server.documents import Document

_UNCHANGED = ("String", "ID", "Boolean", "Int", "DateTime")
_TEXT = ("String", "JSON")
_BYTES_PER_VALUE = 16
_MEMO_ENTRIES = 200


class _Leaf(NamedTuple):
    """A scalar or an enum that is read straight from its record."""

    get: Callable[[Any], Any]
    convert: Callable[[Any], Any] | None
    is_required: bool
    is_text: bool


def _leaf(field: GraphQLField) -> _Leaf | None:
    returns, convert = get_nullable_type(field.type), None
    if GETTER not in field.extensions:
        return None
    if isinstance(returns, GraphQLEnumType):
        convert = {value.value: name for name, value in returns.values.items()}.__getitem__
    elif not isinstance(returns, GraphQLScalarType):
        return None
    elif returns.name not in _UNCHANGED:
        convert = returns.coerce_output_value
    getter = field.extensions[GETTER]
    return _Leaf(getter, convert, is_non_null_type(field.type), returns.name in _TEXT)


_LEAVES = {
    owner: {name: leaf for name, field in owner.fields.items() if (leaf := _leaf(field))}
    | {"__typename": _Leaf(lambda _, name=owner.name: name, None, True, False)}  # type: ignore[misc]
    for owner in executable.type_map.values()
    if isinstance(owner, GraphQLObjectType)
}


def _is_awaitable(value: object) -> TypeGuard[Awaitable[Any]]:
    return hasattr(value, "__await__")


class LimitedExecutor(Executor[Any]):
    def __init__(self, *arguments: Any, document_info: Document, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._limits = self.context_value.settings
        self.is_awaitable = _is_awaitable
        self._document = document_info
        self._memo = {} if document_info.has_directives else document_info.subfields
        self._coerced: dict[object, dict[str, Any]] = {}
        self._objects = self._bytes = self._waits = 0
        self.overflow: LimitExceededError | None = None

    def _spend(self, objects: int, size: int) -> None:
        """Counts as it goes: page sizes multiplied beforehand would refuse ordinary queries."""
        self._objects += objects
        self._bytes += size
        if self._objects > self._limits.max_response_objects:
            subject = "The response's number of objects"
            self.overflow = self._limits.exceeded("max_response_objects", subject)
        elif self._waits > self._limits.max_response_objects:
            subject = "The response's number of fields that wait for the database"
            self.overflow = self._limits.exceeded("max_response_objects", subject)
        elif self._bytes > self._limits.max_response_bytes:
            self.overflow = self._limits.exceeded("max_response_bytes", "The response's size")
        if self.overflow:
            raise self.overflow.with_traceback(None)

    def handle_field_error(
        self, raw_error: Exception, return_type: GraphQLOutputType, *place: Any
    ) -> None:
        # An error takes room as well, and past the limit no field may absorb it.
        self._spend(1, 0)
        super().handle_field_error(raw_error, return_type, *place)

    def collect_subfields(
        self, return_type: GraphQLObjectType, field_details_list: FieldDetailsList
    ) -> CollectedFields:
        key = (return_type, *[id(details.node) for details in field_details_list])
        collected: CollectedFields | None = self._memo.get(key)
        if collected is None:
            collected = super().collect_subfields(return_type, field_details_list)
            if len(self._memo) < _MEMO_ENTRIES:
                self._memo[key] = collected
        return collected

    def execute_fields(
        self,
        parent_type: GraphQLObjectType,
        source_value: Any,
        path: Path | None,
        grouped_field_set: GroupedFieldSet,
        position_context: Any,
    ) -> Any:
        self._spend(1, _frame_size(grouped_field_set))
        return super().execute_fields(
            parent_type, source_value, path, grouped_field_set, position_context
        )

    def execute_field(
        self,
        parent_type: GraphQLObjectType,
        source: Any,
        field_details_list: FieldDetailsList,
        path: Path,
        position_context: Any,
    ) -> Any:
        node = field_details_list[0].node
        if leaf := _LEAVES[parent_type].get(node.name.value):
            value = leaf.get(source)
            if value is not None:
                if leaf.is_text:
                    self._spend(0, len(value))
                return leaf.convert(value) if leaf.convert else value
            if not leaf.is_required:
                return None
        field = parent_type.fields.get(node.name.value)
        if field is None or field.resolve is None:
            return super().execute_field(
                parent_type, source, field_details_list, path, position_context
            )
        nodes = [details.node for details in field_details_list]
        info = self.build_resolve_info(field, nodes, parent_type, path)
        place = (field.type, field_details_list, info, path)
        try:
            arguments = self._arguments(field, node) if field.args else {}
            if subfield := field.extensions.get(LOOKAHEAD):
                arguments = arguments | {"lookahead": self._look_ahead(field, node, subfield)}
            result = field.resolve(source, info, **arguments)
            # What a loader has at hand needs no task, which a loop would make by the thousand.
            if isinstance(result, Future) and result.done():
                result = result.result()
            elif _is_awaitable(result):
                self._waits += 1
                return self.complete_awaitable_value(*place, result, position_context)
            completed = self.complete_value(*place, result, position_context)
        except Exception as error:
            self.handle_field_error(error, field.type, field_details_list, path)
            return None
        if _is_awaitable(completed):
            return self._absorbing_errors(completed, field.type, field_details_list, path)
        return completed

    async def _absorbing_errors(self, completed: Awaitable[Any], *place: Any) -> Any:
        try:
            return await completed
        except Exception as error:
            self.handle_field_error(error, *place)
            return None

    def _arguments(self, field: GraphQLField, node: FieldNode) -> dict[str, Any]:
        key = (id(field), id(node))
        if key not in self._coerced:
            if key not in self._document.arguments:
                self._document.arguments[key] = FieldArguments(field, node)
            self._coerced[key] = self._document.arguments[key].values(self.variable_values)
        return self._coerced[key]

    def _look_ahead(self, field: GraphQLField, node: FieldNode, name: str) -> object:
        """The arguments of a subfield that is sure to be executed, or else None."""
        parent = get_named_type(field.type)
        assert isinstance(parent, GraphQLObjectType)
        for child in node.selection_set.selections if node.selection_set else ():
            if isinstance(child, FieldNode) and child.name.value == name and not child.directives:
                with suppress(GraphQLError):
                    return self._arguments(parent.fields[name], child)
        return None

    def complete_leaf_value(self, return_type: Any, result: Any) -> Any:  # type: ignore[override]
        self._spend(0, len(result) if isinstance(result, str) else _BYTES_PER_VALUE)
        return super().complete_leaf_value(return_type, result)

    def complete_iterable_value(
        self,
        item_type: GraphQLOutputType,
        field_details_list: FieldDetailsList,
        info: GraphQLResolveInfo[Any],
        path: Path,
        items: Iterable[Any],
        position_context: Any,
    ) -> Any:
        row_type = get_nullable_type(item_type)
        if isinstance(row_type, GraphQLObjectType) and isinstance(items, list | tuple):
            fields = self.collect_subfields(row_type, field_details_list).grouped_field_set
            if (rows := self._plain_rows(_LEAVES[row_type], fields, items)) is not None:
                return rows
        return super().complete_iterable_value(
            item_type, field_details_list, info, path, items, position_context
        )

    def _plain_rows(
        self, leaves: dict[str, _Leaf], fields: GroupedFieldSet, items: Any
    ) -> list[dict[str, Any]] | None:
        """Complete a list a column at a time. None if any field needs the long way."""
        selected = [leaves.get(details[0].node.name.value) for details in fields.values()]
        if not selected or None in selected:
            return None
        self._spend(len(items), len(items) * _frame_size(fields))
        columns = []
        for get, convert, is_required, is_text in filter(None, selected):
            column = list(map(get, items))
            if is_required and None in column:
                return None
            if is_text:
                self._spend(0, sum(map(len, filter(None, column))))
            if convert:
                column = [None if value is None else convert(value) for value in column]
            columns.append(column)
        keys = list(fields)
        return [dict(zip(keys, row)) for row in zip(*columns)]  # noqa: B905 (strict is slower)


def _frame_size(fields: GroupedFieldSet) -> int:
    return sum(map(len, fields)) + _BYTES_PER_VALUE * len(fields)
