"""Entities and their relations."""

from collections.abc import Awaitable
from typing import Any

from convotree.operations import entities as extraction
from convotree.records import Message, Session
from convotree.resolvers.context import Context
from convotree.store import entities, sessions
from convotree.store.entities import Entity, EntityFilter, Relation
from convotree.store.jobs import Job


def entity(_: None, context: Context, id: str) -> Awaitable[Entity | None]:
    return context.load(entities.by_id, id)


async def most_mentioned(
    _: None,
    context: Context,
    first: int,
    session_id: str | None = None,
    user_id: str | None = None,
    prefix: str | None = None,
    type: str | None = None,
) -> list[Entity]:
    wanted = EntityFilter(context.page_size(first), user_id, type, prefix)
    if session_id is None:
        return await entities.most_mentioned(context.store, wanted)
    session = await context.load(sessions.by_id, session_id)
    return (
        await context.load(entities.of_sessions, session.conversation_id, wanted) if session else []
    )


def of_session(session: Session, context: Context, first: int) -> Awaitable[list[Entity]]:
    wanted = EntityFilter(context.page_size(first))
    return context.load(entities.of_sessions, session.conversation_id, wanted)


def of_message(message: Message, context: Context) -> Awaitable[list[Entity]]:
    return context.load(entities.of_messages, message.id)


def messages(entity: Entity, context: Context, first: int) -> Awaitable[list[Message]]:
    return context.load(entities.mentioning, entity.id, context.page_size(first))


def relations(entity: Entity, context: Context, first: int) -> Awaitable[list[Relation]]:
    return context.load(entities.relations, entity.id, context.page_size(first))


def evidence(relation: Relation, context: Context, first: int) -> Awaitable[list[Message]]:
    statement = (relation.source.id, relation.type, relation.target.id)
    return context.load(entities.evidence, statement, context.page_size(first))


async def extract(_: None, context: Context, **arguments: Any) -> Job:
    return await extraction.start(context.caller, **arguments)
