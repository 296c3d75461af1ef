"""Coerces a field's arguments once for a document, not once for each row of each request."""

from typing import Any

from graphql import (
    FieldNode,
    GraphQLField,
    GraphQLInputObjectType,
    GraphQLList,
    ListValueNode,
    ObjectValueNode,
    VariableNode,
    Visitor,
    get_argument_values,
    get_nullable_type,
    visit,
)
from graphql.execution.values import VariableValues

_SHAPES = 16

type _Path = tuple[str | int, ...]


class FieldArguments:
    """Keeps what graphql-core has coerced, and puts each request's variables in their places."""

    def __init__(self, field: GraphQLField, node: FieldNode) -> None:
        self._field = field
        self._node = node
        self._places: list[tuple[_Path, str]] = []
        self._is_reusable = True
        self._find_places_among(node.arguments or (), field.args, ())
        self._templates: dict[tuple[bool | None, ...], dict[str, Any]] = {}

    def values(self, variables: VariableValues) -> dict[str, Any]:
        coerced = variables.coerced
        # Defaults and errors depend only on which variables are given, and which of them are null.
        shape = tuple([coerced[key] is None if key in coerced else None for _, key in self._places])
        template = self._templates.get(shape)
        if template is not None:
            return self._filled(template, coerced)
        values = get_argument_values(self._field, self._node, variables)
        if self._is_reusable and len(self._templates) < _SHAPES:
            self._templates[shape] = self._filled(values, dict.fromkeys(coerced))
        return values

    def _filled(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        for path, key in self._places:
            if key in variables:
                arguments = _with(arguments, path, variables[key])
        return arguments

    def _find_places_among(self, nodes: Any, definitions: Any, path: _Path) -> None:
        for node in nodes:
            definition = definitions[node.name.value]
            name = definition.out_name or node.name.value
            self._find_places(node.value, definition.type, (*path, name))

    def _find_places(self, value: Any, kind: Any, path: _Path) -> None:
        kind = get_nullable_type(kind)
        if isinstance(value, VariableNode):
            self._places.append((path, value.name.value))
        elif isinstance(value, ObjectValueNode) and isinstance(kind, GraphQLInputObjectType):
            self._find_places_among(value.fields, kind.fields, path)
        elif isinstance(value, ListValueNode) and isinstance(kind, GraphQLList):
            for index, item in enumerate(value.values):
                self._find_places(item, kind.of_type, (*path, index))
        elif _holds_variable(value):
            self._is_reusable = False


def _with(container: Any, path: _Path, value: object) -> Any:
    """Copies along the path, since requests share the rest."""
    copy = container.copy()
    copy[path[0]] = _with(copy[path[0]], path[1:], value) if len(path) > 1 else value
    return copy


def _holds_variable(node: Any) -> bool:
    class Finder(Visitor):
        found = False

        def enter_variable(self, *_: object) -> None:
            self.found = True

    finder = Finder()
    visit(node, finder)
    return finder.found
