"""Finds the selections of one request. Its document keeps them for the next."""

from collections.abc import Callable, Hashable

from graphql import GraphQLObjectType, OperationDefinitionNode
from graphql.execution import VariableValues
from graphql.execution.collect_fields import CollectedFields, collect_fields, collect_subfields

from convotree.schema.root import executable
from convotree.server.documents import Document
from convotree.server.selections import Field, Selection


class Plan:
    def __init__(
        self, document: Document, operation: OperationDefinitionNode, variables: VariableValues
    ) -> None:
        self._document = document
        self._operation = operation
        self._variables = variables
        self._switches = tuple([variables.coerced.get(name) for name in document.switches])
        self._unkept: dict[Hashable, Selection] = {}

    def root(self) -> Selection:
        operation, fragments = self._operation, self._document.fragments
        kind = executable.get_root_type(operation.operation)
        assert kind
        return self._selection(
            kind,
            id(operation),
            lambda: collect_fields(executable, fragments, self._variables, kind, operation),
        )

    def below(self, field: Field, kind: GraphQLObjectType) -> Selection:
        operation, fragments = self._operation, self._document.fragments
        return self._selection(
            kind,
            field.identity,
            lambda: collect_subfields(
                executable, fragments, self._variables, operation, kind, field.details
            ),
        )

    def _selection(
        self, kind: GraphQLObjectType, place: Hashable, collect: Callable[[], CollectedFields]
    ) -> Selection:
        document, key = self._document, (kind, place, self._switches)
        selection = document.selections.get(key, self._unkept.get(key))
        if selection is None:
            grouped = collect().grouped_field_set
            selection = tuple(Field(kind, name, details) for name, details in grouped.items())
            document.room -= 1 + sum(map(len, grouped.values()))
            (document.selections if document.room > 0 else self._unkept)[key] = selection
        return selection
