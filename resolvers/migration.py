"""The migration and its job."""

from convotree.errors import BadInputError
from convotree.operations import adoption
from convotree.resolvers.context import Context
from convotree.store.adoption import MigratedSession, migrated
from convotree.store.jobs import Job


async def migrate_message_links(_: None, context: Context, wait_seconds: int) -> Job:
    return await adoption.start(context.caller, wait_seconds)


async def migrated_sessions(
    job: Job, context: Context, first: int, offset: int
) -> list[MigratedSession]:
    if offset < 0:
        raise BadInputError("offset must not be negative.")
    return await context.load(migrated, job.id, context.page_size(first), offset)
