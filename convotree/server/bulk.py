"""Refuses input that would take much time or memory to parse, before it is parsed."""

import re
from collections.abc import Mapping
from typing import Any

from graphql import (
    DocumentNode,
    GraphQLEnumType,
    GraphQLInputObjectType,
    GraphQLList,
    OperationDefinitionNode,
    get_named_type,
    get_nullable_type,
    type_from_ast,
)

from convotree.schema.root import executable
from convotree.settings.limits import Limits

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def check_containers(limits: Limits, text: str | bytes | bytearray) -> None:
    """Parsed, the two bytes of an empty list take thirty times their room."""
    if len(text) > limits.max_json_containers:
        data = text.encode(errors="replace") if isinstance(text, str) else text
        if _brackets(data) > limits.max_json_containers:
            subject = "The number of JSON lists and objects"
            limits.check("max_json_containers", _brackets(_STRING.sub(b"", data)), subject)


def _brackets(data: bytes | bytearray) -> int:
    return data.count(b"[") + data.count(b"{")


def check_variables(limits: Limits, document: DocumentNode, variables: Mapping[str, Any]) -> None:
    """graphql-core coerces a list's items, slowly, before a resolver can refuse their number.

    It also takes forty times a wrong name's length in memory, to suggest a right one.
    """
    given: list[tuple[Any, Any]] = [
        (type_from_ast(executable, declared.type), value)
        for operation in document.definitions
        if isinstance(operation, OperationDefinitionNode)
        for declared in operation.variable_definitions or ()
        if _may_be_large(limits, value := variables.get(declared.variable.name.value))
    ]
    items = 0
    for declared_type, value in given:
        kind, named = get_nullable_type(declared_type), get_named_type(declared_type)
        if isinstance(kind, GraphQLList) and isinstance(value, list):
            if named.name == "MessageInput":
                limits.check("max_batch_messages", len(value), "The number of messages")
            items += len(value)
            limits.check("max_input_items", items, "The number of items in the variables' lists")
            given += [(kind.of_type, item) for item in value]
        elif isinstance(named, GraphQLEnumType) and isinstance(value, str):
            limits.check("max_id_length", len(value), "The length of an enum value")
        elif isinstance(named, GraphQLInputObjectType) and isinstance(value, dict):
            for name, inner in value.items():
                if name not in named.fields:
                    limits.check("max_id_length", len(name), "The length of a field's name")
                elif _may_be_large(limits, inner):
                    given.append((named.fields[name].type, inner))


def _may_be_large(limits: Limits, value: object) -> bool:
    if isinstance(value, str):
        return len(value) > limits.max_id_length
    return isinstance(value, list | dict)
