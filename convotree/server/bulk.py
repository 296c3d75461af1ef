"""Large requests and responses, which must not take a process's time or memory from all others."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any

from graphql import (
    DocumentNode,
    GraphQLInputObjectType,
    GraphQLList,
    OperationDefinitionNode,
    get_named_type,
    get_nullable_type,
    type_from_ast,
)
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from convotree.schema.root import executable
from convotree.server.access import make_room
from convotree.settings.limits import MIB, Limits

_PART_BYTES = MIB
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


def check_lists(limits: Limits, document: DocumentNode, variables: Mapping[str, Any]) -> None:
    """graphql-core coerces a list's items, slowly, before a resolver can refuse their number."""
    given: list[tuple[Any, Any]] = [
        (type_from_ast(executable, declared.type), value)
        for operation in document.definitions
        if isinstance(operation, OperationDefinitionNode)
        for declared in operation.variable_definitions or ()
        if isinstance(value := variables.get(declared.variable.name.value), list | dict)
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
        elif isinstance(named, GraphQLInputObjectType) and isinstance(value, dict):
            given += [
                (named.fields[name].type, inner)
                for name, inner in value.items()
                if isinstance(inner, list) and name in named.fields
            ]


def within_budget(scope: Scope, response: Response) -> Response:
    """A large response counts against the process's memory until its client has read it."""
    if len(response.body) <= _PART_BYTES:
        return response
    make_room(scope, len(response.body))
    return _InParts(response.body, response.status_code, response.headers)


class _InParts(Response):
    """uvicorn takes a whole body into its buffer, and waits for the client only between parts."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limits: Limits = scope["app"].state.runtime.settings
        status, headers = self.status_code, self.raw_headers
        await send({"type": "http.response.start", "status": status, "headers": headers})
        for start in range(0, len(self.body), _PART_BYTES):
            end = start + _PART_BYTES
            part = {"body": self.body[start:end], "more_body": end < len(self.body)}
            try:
                async with asyncio.timeout(limits.max_request_seconds):
                    await send({"type": "http.response.body", **part})
            except TimeoutError:
                return
