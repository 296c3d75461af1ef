"""Declares fields over plain records and plain functions.

Strawberry builds the types. A resolver takes its parent, the `Context`, and the arguments as
graphql-core coerced them: under their Python names, input objects as dicts, and the omitted ones
left out. Strawberry's own conversion, on each call, would cost as much as the rest of an append.
"""

from collections.abc import Callable, Iterator
from dataclasses import MISSING, dataclass
from operator import attrgetter
from typing import Any

import strawberry
from graphql import (
    GraphQLField,
    GraphQLFieldResolver,
    GraphQLInputObjectType,
    GraphQLObjectType,
    GraphQLResolveInfo,
    GraphQLSchema,
)
from strawberry.annotation import StrawberryAnnotation
from strawberry.types.arguments import StrawberryArgument
from strawberry.types.field import StrawberryField

from convotree.inputs import utf8_size
from convotree.operations.runtime import Access

GETTER = "convotree-getter"
"""In a field's extensions: reads its value from the parent alone, with no query."""

LOOKAHEAD = "convotree-lookahead"

_DEFINITION = "strawberry-definition"


@dataclass(frozen=True, slots=True)
class Argument:
    type: object
    description: str
    default: object = strawberry.UNSET


def attribute(description: str, default: object = MISSING) -> Any:
    """The record's attribute of the same name, or a field of an input."""
    return strawberry.field(description=description, default=default)


def computed(getter: Callable[[Any], object], returns: object, description: str) -> Any:
    """A value that follows from the record alone."""
    return _declare(returns, description, {GETTER: getter})


def field(
    resolver: Callable[..., object],
    returns: object,
    description: str,
    /,
    *,
    lookahead: str | None = None,
    **arguments: Argument,
) -> Any:
    """`lookahead` names a subfield: the resolver is given its arguments, or None if unselected.

    On the Subscription type, the resolver is an async generator.
    """
    declared = _declare(returns, description, {"resolver": resolver, LOOKAHEAD: lookahead})
    declared.arguments = [
        StrawberryArgument(
            name,
            None,
            StrawberryAnnotation(argument.type),
            description=argument.description,
            default=argument.default,
        )
        for name, argument in arguments.items()
    ]
    return declared


def _declare(returns: object, description: str, metadata: dict[str, object]) -> Any:
    def unbound() -> None:
        raise AssertionError("bind() replaces this")

    return strawberry.field(
        unbound, graphql_type=returns, description=description, metadata=metadata
    )


def bind(schema: GraphQLSchema) -> None:
    """Connect the declared fields to their functions."""
    for owner, bound, definition in _declared_fields(schema):
        if isinstance(owner, GraphQLInputObjectType):
            bound.out_name = definition.python_name
        elif "resolver" not in definition.metadata:
            getter = definition.metadata.get(GETTER) or attrgetter(definition.python_name)
            bound.extensions[GETTER] = getter
            bound.resolve = lambda parent, _, getter=getter: getter(parent)
        else:
            bound.extensions[LOOKAHEAD] = definition.metadata[LOOKAHEAD]
            for argument in bound.args.values():
                argument.out_name = argument.extensions[_DEFINITION].python_name
            resolve = _adapt(bound, definition, is_mutation=owner is schema.mutation_type)
            if owner is schema.subscription_type:
                bound.subscribe, bound.resolve = resolve, lambda event, _, **arguments: event
            else:
                bound.resolve = resolve


def _declared_fields(schema: GraphQLSchema) -> Iterator[tuple[object, Any, StrawberryField]]:
    for owner in schema.type_map.values():
        if isinstance(owner, GraphQLObjectType | GraphQLInputObjectType):
            for bound in owner.fields.values():
                if definition := bound.extensions.get(_DEFINITION):
                    yield owner, bound, definition


def _adapt(
    bound: GraphQLField, definition: StrawberryField, is_mutation: bool
) -> GraphQLFieldResolver:
    resolver = definition.metadata["resolver"]
    names = {argument.out_name: name for name, argument in bound.args.items()}

    def resolve(parent: object, info: GraphQLResolveInfo[Any], /, **arguments: object) -> object:
        for name, value in arguments.items():
            if type(value) is str:
                utf8_size(value, names[name])
        if is_mutation:
            info.context.caller.require(Access.WRITE)
            info.context.forget()
        return resolver(parent, info.context, **arguments)

    return resolve
