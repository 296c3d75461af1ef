"""Adopting a database of neo4j-agent-memory."""

from typing import Any

import strawberry
from strawberry import ID

from convotree.operations import adoption
from convotree.resolvers import migration
from convotree.schema.fields import Argument, attribute, field
from convotree.schema.jobs import WAIT_SECONDS, Job


@strawberry.type(description="A session that a migration has changed.")
class MigratedSession:
    session_id: ID = attribute("The session's id.")
    message_count: int = attribute("How many messages it had once it was adopted.")


@strawberry.type(description="Adopts what neo4j-agent-memory wrote. Its items are sessions.")
class MigrationJob(Job):
    sessions = field(
        migration.migrated_sessions,
        list[MigratedSession],
        "What it has changed so far, by id. Those that were cleared or migrated again are gone.",
        first=Argument(int, "How many at most.", 1000),
        offset=Argument(int, "How many to skip.", 0),
    )

    @classmethod
    def is_type_of(cls, job: Any, _: object) -> bool:
        return bool(job.kind == adoption.KIND)


@strawberry.type
class MigrationMutation:
    migrate_message_links = field(
        migration.migrate_message_links,
        MigrationJob,
        "Start a job that takes over what neo4j-agent-memory wrote to this database, and links "
        "each of its conversations into a chain. Trees made here keep their branches, and a "
        "repeat finds only what is new. It needs the role admin, in the one tenant that adopts.",
        wait_seconds=WAIT_SECONDS,
    )
