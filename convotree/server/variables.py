"""Coerces a request's variables in one pass, which also holds their lists to the limits.

graphql-core walks each value twice, visits every field that a message leaves out, and has coerced
a whole list before anyone can refuse its length. A property test compares the two.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from graphql import (
    GraphQLEnumType,
    GraphQLError,
    GraphQLInputObjectType,
    GraphQLList,
    GraphQLNonNull,
    OperationDefinitionNode,
    Undefined,
    is_required_input_field,
)
from graphql.execution.get_variable_signature import get_variable_signature
from graphql.execution.values import VariableValues, VariableValueSource
from graphql.utilities.coerce_input_value import coerce_default_value

from convotree.schema.root import executable
from convotree.server.error_reports import unknown_field
from convotree.settings.limits import Limits


class _InvalidError(Exception):
    """Its text never holds what the caller sent, which may be a message in the wrong place."""

    place = ""


class _Lists:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._items = 0

    def count(self, items: list[Any], are_messages: bool) -> None:
        if are_messages:
            self._limits.check("max_batch_messages", len(items), "The number of messages")
        self._items += len(items)
        subject = "The number of items in the variables' lists"
        self._limits.check("max_input_items", self._items, subject)


type _Coerce = Callable[[Any, _Lists], Any]


class Variables:
    """Those that one validated operation declares."""

    def __init__(self, operation: OperationDefinitionNode) -> None:
        self._declared = []
        for node in operation.variable_definitions or ():
            signature = get_variable_signature(executable, node)
            assert not isinstance(signature, GraphQLError)
            default = coerce_default_value(signature)
            self._declared.append((node, signature, default, _coercer(signature.type)))

    def values(self, given: Mapping[str, Any], limits: Limits) -> VariableValues:
        """Raises GraphQLError for the first that is wrong, or LimitExceededError."""
        values, lists = VariableValues({}, {}), _Lists(limits)
        for node, signature, default, coerce in self._declared:
            name = signature.name
            value = given.get(name, Undefined)
            values.sources[name] = VariableValueSource(signature, value)
            try:
                if value is not Undefined:
                    values.coerced[name] = coerce(value, lists)
                elif default is not Undefined:
                    values.coerced[name] = default
                elif isinstance(signature.type, GraphQLNonNull):
                    raise _InvalidError("It is required, and was not given.")
            except _InvalidError as error:
                raise GraphQLError(f"Variable '${name}{error.place}': {error}", node) from None
        return values


def _coercer(kind: Any) -> _Coerce:
    is_required = isinstance(kind, GraphQLNonNull)
    kind = kind.of_type if is_required else kind
    coerce = _of_list(kind.of_type) if isinstance(kind, GraphQLList) else _of_named(kind)

    def unless_null(value: Any, lists: _Lists) -> Any:
        if value is not None:
            return coerce(value, lists)
        if is_required:
            raise _InvalidError("It must not be null.")
        return None

    return unless_null


def _of_list(item_type: Any) -> _Coerce:
    coerce_item, are_messages = _coercer(item_type), str(item_type).rstrip("!") == "MessageInput"

    def coerce(value: Any, lists: _Lists) -> list[Any]:
        if not isinstance(value, list):
            return [coerce_item(value, lists)]
        lists.count(value, are_messages)
        items: list[Any] = []
        try:
            for item in value:
                items.append(coerce_item(item, lists))
        except _InvalidError as error:
            error.place = f"[{len(items)}]{error.place}"
            raise
        return items

    return coerce


@cache
def _of_named(kind: Any) -> _Coerce:
    if isinstance(kind, GraphQLInputObjectType):
        return _of_object(kind)
    is_enum = isinstance(kind, GraphQLEnumType)
    members = {name: kind.coerce_input_value(name) for name in kind.values} if is_enum else {}

    def coerce_member(value: Any, _: _Lists) -> Any:
        if isinstance(value, str) and value in members:
            return members[value]
        raise _InvalidError(f"The {kind.name} enum has only {', '.join(members)}.")

    def coerce_scalar(value: Any, _: _Lists) -> Any:
        try:
            return kind.coerce_input_value(value)
        except GraphQLError as error:
            # The built-in scalars end by quoting the value.
            raise _InvalidError(error.message.partition(": ")[0].rstrip(".") + ".") from None

    return coerce_member if is_enum else coerce_scalar


def _of_object(kind: GraphQLInputObjectType) -> _Coerce:
    fields = {name: (each.out_name, _coercer(each.type)) for name, each in kind.fields.items()}
    required = [name for name, each in kind.fields.items() if is_required_input_field(each)]
    defaults = {
        each.out_name: default
        for each in kind.fields.values()
        if (default := coerce_default_value(each)) is not Undefined
    }

    def coerce(value: Any, lists: _Lists) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise _InvalidError(f"A {kind.name} must be an object.")
        coerced = defaults.copy()
        for name, given in value.items():
            if name not in fields:
                raise _InvalidError(unknown_field(kind.name))
            out_name, coerce_field = fields[name]
            try:
                coerced[out_name] = coerce_field(given, lists)
            except _InvalidError as error:
                error.place = f".{name}{error.place}"
                raise
        for name in required:
            if name not in value:
                raise _InvalidError(f"The required field {name} was not given.")
        return coerced

    return coerce
