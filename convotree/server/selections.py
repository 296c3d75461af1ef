"""What a document selects on one type, worked out once for all rows and requests."""

from collections.abc import Callable
from typing import Any

from graphql import (
    GraphQLEnumType,
    GraphQLNamedType,
    GraphQLObjectType,
    GraphQLScalarType,
    get_named_type,
    get_nullable_type,
    is_composite_type,
    is_list_type,
    is_non_null_type,
)
from graphql.execution.collect_fields import FieldDetailsList

from convotree.schema.fields import GETTER, LOOKAHEAD
from convotree.schema.root import executable
from convotree.server.arguments import FieldArguments

_STORED_AS_SENT = ("String", "ID", "Boolean", "Int", "DateTime")
_TEXT = ("String", "JSON")


class Field:
    """One key of a response. No field of the schema is a list of lists."""

    def __init__(self, owner: GraphQLObjectType, key: str, details: FieldDetailsList) -> None:
        self.key = key
        self.details = details
        self.nodes = [each.node for each in details]
        self.identity = tuple(map(id, self.nodes))
        """Equal for fields that select the same, as those of one fragment do wherever it is."""
        self.name = self.nodes[0].name.value
        definition = executable.get_field(owner, self.name)
        assert definition
        self.definition = definition
        self.arguments = FieldArguments(definition, self.nodes[0]) if definition.args else None
        self.lookahead: str | None = definition.extensions.get(LOOKAHEAD)
        self.getter: Callable[[Any], Any] | None = definition.extensions.get(GETTER)
        if self.name == "__typename":
            self.getter = lambda _: owner.name

        returns: Any = get_nullable_type(definition.type)
        self.is_required = is_non_null_type(definition.type)
        self.is_list = is_list_type(returns)
        self.are_items_required = self.is_list and is_non_null_type(returns.of_type)
        self.type: GraphQLNamedType = get_named_type(returns)
        self.is_object = is_composite_type(self.type)
        self.is_text = self.type.name in _TEXT
        self.serialize = _serializer(self.type, is_stored=self.getter is not None)


type Selection = tuple[Field, ...]


def _serializer(kind: GraphQLNamedType, is_stored: bool) -> Callable[[Any], Any] | None:
    if isinstance(kind, GraphQLEnumType):
        return {value.value: name for name, value in kind.values.items()}.__getitem__
    if isinstance(kind, GraphQLScalarType) and not (is_stored and kind.name in _STORED_AS_SENT):
        return kind.coerce_output_value
    return None
