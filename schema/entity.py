"""Entities, and the relations between them."""

from typing import Annotated

import strawberry
from strawberry import ID

from convotree.resolvers import entities
from convotree.schema.basics import MessageRef
from convotree.schema.fields import Argument, attribute, field

_EntityRef = Annotated["Entity", strawberry.lazy("convotree.schema.entity")]


@strawberry.type(description="What messages state about two entities.")
class Relation:
    type: str = attribute("Reads from source to target, such as WORKS_AT.")
    source: _EntityRef = attribute("The subject.")
    target: _EntityRef = attribute("The object.")
    confidence: float = attribute("From 0 to 1, by the extractor that found it. No probability.")
    evidence = field(
        entities.evidence,
        list[MessageRef],
        "The messages that state it, newest first.",
        first=Argument(int, "How many at most.", 3),
    )


@strawberry.type(
    description="Someone or something that messages name. Each owner has entities of their own, "
    "and a tenant's sessions without an owner have theirs in common."
)
class Entity:
    id: ID = attribute("Stays the same when its name changes.")
    name: str = attribute("The fullest spelling that was seen.")
    type: str = attribute(
        "An upper-case word: mostly PERSON, ORGANIZATION, LOCATION, EVENT or OBJECT."
    )
    aliases: list[str] = attribute("Its other spellings.")
    mention_count: int = attribute("How many messages name it, in all sessions.")
    messages = field(
        entities.messages,
        list[MessageRef],
        "The messages that name it, newest first.",
        first=Argument(int, "How many at most.", 20),
    )
    relations = field(
        entities.relations,
        list[Relation],
        "Those that have it as source or as target, the most often stated first.",
        first=Argument(int, "How many at most.", 20),
    )
