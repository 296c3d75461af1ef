"""Jobs, and the state of background work."""

from collections.abc import Awaitable

from convotree.operations import background, embeddings
from convotree.operations.background import Status
from convotree.operations.jobs import cancel_job
from convotree.resolvers.context import Context
from convotree.store import jobs as stored
from convotree.store.jobs import Job, JobState


def job(_: None, context: Context, *, id: str) -> Awaitable[Job | None]:
    return stored.by_id(context.store, id)


def jobs(
    _: None, context: Context, *, first: int, state: JobState | None = None
) -> Awaitable[list[Job]]:
    return stored.newest(context.store, state, context.page_size(first))


def status(_: None, context: Context) -> Awaitable[Status]:
    return background.status(context.caller)


def generate_embeddings(
    _: None, context: Context, *, batch_size: int, wait_seconds: int, session_id: str | None = None
) -> Awaitable[Job]:
    return embeddings.generate_embeddings(context.caller, session_id, batch_size, wait_seconds)


def cancel(_: None, context: Context, *, id: str) -> Awaitable[Job]:
    return cancel_job(context.caller, id)
