"""Starting and cancelling stored jobs, of any kind."""

from collections.abc import Awaitable, Callable
from typing import Any

from convotree.errors import BadInputError, NotFoundError
from convotree.memory.waiting import Polling
from convotree.operations.runtime import Caller
from convotree.store import jobs
from convotree.store.jobs import Job

type JobStep = Callable[[Caller, Job], Awaitable[bool]]
"""Does one batch and notes it in the job, which is then saved. True when all is done.

After UnavailableError it is called again, with the job as last saved. Other errors fail the job.
"""

_REQUEST_SHARE = 0.9


def checked_batch_size(caller: Caller, size: int) -> int:
    if size < 1:
        raise BadInputError("batchSize must be at least 1.")
    caller.settings.check("max_page_size", size, "batchSize")
    return size


async def start_job(
    caller: Caller,
    kind: str,
    *,
    total: int,
    arguments: dict[str, Any] | None = None,
    session_id: str | None = None,
    for_user: str | None = None,
    wait_seconds: float = 0,
) -> Job:
    """Answers when the job ends, after `wait_seconds`, or before the request's time runs out."""
    if wait_seconds < 0:
        raise BadInputError("waitSeconds must not be negative.")
    job = await jobs.create(caller.store, kind, total, arguments or {}, session_id, for_user)
    caller.runtime.job_runner.hurry()
    seconds = min(wait_seconds, _REQUEST_SHARE * caller.settings.max_request_seconds)
    async for _ in Polling(seconds):
        job = await jobs.by_id(caller.store, job.id) or job
        if job.is_finished:
            break
    return job


async def cancel_job(caller: Caller, job_id: str) -> Job:
    """What it has done stays done."""
    job = await jobs.cancel(caller.store, job_id)
    if job is None:
        raise NotFoundError("There is no such job.")
    caller.runtime.job_runner.announce(caller.store.tenant, job_id)
    return job
