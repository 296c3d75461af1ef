"""Entities, and the relations between them."""

from typing import Annotated, Any

import strawberry
from strawberry import ID

from convotree.operations.entities import KIND
from convotree.resolvers import entities
from convotree.schema.basics import MessageRef
from convotree.schema.fields import Argument, attribute, computed, field
from convotree.schema.jobs import WAIT_SECONDS, Job, counter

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


@strawberry.type(description="Finds the entities in a session's messages.")
class ExtractionJob(Job):
    messages_processed = counter("messages", "Messages whose results were stored.")
    entities_extracted = counter("mentions", "Mentions: each entity counts once in a message.")
    entities_created = counter("entities", "How many of the mentions were an entity's first.")
    entities_merged = computed(
        lambda job: job.progress.get("mentions", 0) - job.progress.get("entities", 0),
        int,
        "How many of the mentions were of an entity that was known.",
    )
    relations_extracted = counter("relations", "Relations that were not known before.")

    @classmethod
    def is_type_of(cls, job: Any, _: object) -> bool:
        return bool(job.kind == KIND)


@strawberry.type
class MessageEntityFields:
    entities = field(
        entities.of_message, list[Entity], "Those that it names, in order of appearance."
    )


@strawberry.type
class SessionEntityFields:
    entities = field(
        entities.of_session,
        list[Entity],
        "Those that its messages name most, on all branches.",
        first=Argument(int, "How many at most.", 10),
    )


@strawberry.type
class EntityQuery:
    entity = field(entities.entity, Entity | None, "One entity.", id=Argument(ID, "Its id."))
    entities = field(
        entities.most_mentioned,
        list[Entity],
        "Entities, by how many messages name them.",
        session_id=Argument(ID | None, "Only those named in this session, ranked within it."),
        user_id=Argument(str | None, "Only this owner's."),
        prefix=Argument(str | None, "The start of a name or an alias, in any letter case."),
        type=Argument(str | None, "Only those of this type."),
        first=Argument(int, "How many at most.", 50),
    )


@strawberry.type
class EntityMutation:
    extract_entities = field(
        entities.extract,
        ExtractionJob,
        "Start a job that finds entities on all of a session's branches: with Cohere if there is a "
        "key for it, and otherwise with spaCy. Its results replace a message's earlier ones.",
        session_id=Argument(ID, "The session's id."),
        batch_size=Argument(int, "How many messages make one step of its progress.", 50),
        skip_existing=Argument(
            bool, "Pass over messages that were read before, even if they named nothing.", True
        ),
        extract_relations=Argument(bool, "False leaves the relations as they are.", True),
        user_id=Argument(
            str | None,
            "The user whose entities these are, for a session without an owner. If it has one, "
            "naming another is a CONFLICT.",
        ),
        wait_seconds=WAIT_SECONDS,
    )
