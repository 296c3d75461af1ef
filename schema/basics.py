"""Scalars, enums, and references to the types that every area uses."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, NewType

import orjson
import strawberry
from graphql import GraphQLError
from strawberry.types.scalar import ScalarDefinition

from convotree import records

if TYPE_CHECKING:
    from convotree.schema.message import Message, MessageConnection
    from convotree.schema.session import Session

# These let a module name the types whose fields it adds to, without an import cycle.
MessageRef = Annotated["Message", strawberry.lazy("convotree.schema.message")]
MessageConnectionRef = Annotated["MessageConnection", strawberry.lazy("convotree.schema.message")]
SessionRef = Annotated["Session", strawberry.lazy("convotree.schema.session")]

DateTime = NewType("DateTime", str)
JSON = NewType("JSON", str)


def _parse_datetime(value: object) -> datetime:
    try:
        return datetime.fromisoformat(value if isinstance(value, str) else "")
    except ValueError:
        raise GraphQLError("A DateTime is ISO 8601 text, such as 2027-01-31T09:30:00Z.") from None


SCALARS: dict[object, ScalarDefinition] = {
    DateTime: strawberry.scalar(
        name="DateTime",
        description="A time in ISO 8601. Without an offset it is read as UTC. It is written in "
        "UTC, to the microsecond.",
        parse_value=_parse_datetime,
    ),
    # Resolvers are given parsed values, and return JSON text.
    JSON: strawberry.scalar(
        name="JSON",
        description="Any JSON value. It comes back as it was sent.",
        serialize=orjson.Fragment,
    ),
}


def describe_enum(enum: Any, description: str, **values: str) -> None:
    """Expose one of our own enums, with a description for each value."""
    definition = strawberry.enum(enum, description=description).__strawberry_definition__
    for value in definition.values:
        value.description = values[value.name]


describe_enum(
    records.Role,
    "Who a message is from.",
    USER="The person.",
    ASSISTANT="The model.",
    SYSTEM="Instructions for the model. OpenAI's `developer` role is stored as this.",
    TOOL="The result of a tool call.",
)
describe_enum(
    records.MessageStatus,
    "Whether a message is finished.",
    STREAMING="It still grows, through `appendContent`.",
    COMPLETE="It is whole.",
    INTERRUPTED="It was cut off. A STREAMING message that is left for ten minutes becomes this.",
)
describe_enum(
    records.Branches,
    "Which part of a tree to read.",
    ACTIVE="The path from the root to the head.",
    ALL="Every message.",
)
describe_enum(
    records.SessionOrder,
    "What a list of sessions is sorted by.",
    CREATED_AT="When the session was created.",
    UPDATED_AT="When the session or one of its messages last changed.",
    MESSAGE_COUNT="How many messages it has, on all branches.",
)
describe_enum(
    records.OrderDirection,
    "Which way a list is sorted.",
    ASC="Lowest first.",
    DESC="Highest first.",
)
