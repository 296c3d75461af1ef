"""Coerces a field's arguments once for a document, not once for each row of each request."""

from typing import Any

from graphql import FieldNode, GraphQLField, VariableNode, Visitor, get_argument_values, visit
from graphql.execution.values import VariableValues

_SHAPES = 16


class FieldArguments:
    def __init__(self, field: GraphQLField, node: FieldNode) -> None:
        self._field = field
        self._node = node
        self._variables: dict[str, str] = {}
        self._is_reusable = True
        for argument in node.arguments or ():
            if isinstance(argument.value, VariableNode):
                name = field.args[argument.name.value].out_name or argument.name.value
                self._variables[name] = argument.value.name.value
            elif _holds_variable(argument):
                self._is_reusable = False
        self._constants: dict[tuple[str, ...], dict[str, Any]] = {}

    def values(self, variables: VariableValues) -> dict[str, Any]:
        coerced = variables.coerced
        given = {name: coerced[key] for name, key in self._variables.items() if key in coerced}
        # Defaults and errors depend only on which variables are given, and which of them are null.
        shape = tuple([name if value is not None else f"!{name}" for name, value in given.items()])
        if (constants := self._constants.get(shape)) is not None:
            return constants | given
        values = get_argument_values(self._field, self._node, variables)
        if self._is_reusable and len(self._constants) < _SHAPES:
            self._constants[shape] = {name: values[name] for name in values.keys() - given.keys()}
        return values


def _holds_variable(node: Any) -> bool:
    class Finder(Visitor):
        found = False

        def enter_variable(self, *_: object) -> None:
            self.found = True

    finder = Finder()
    visit(node, finder)
    return finder.found
