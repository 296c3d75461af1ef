"""The job that embeds the messages that lack a vector."""

from convotree.errors import NotFoundError
from convotree.memory.embedding_space import ready_space
from convotree.memory.waiting import Polling
from convotree.operations.jobs import checked_batch_size, start_job
from convotree.operations.runtime import Caller
from convotree.store import backlog, embedding_gaps, jobs, sessions, spaces
from convotree.store.jobs import Job
from convotree.store.scope import Store
from convotree.store.selection import Selection
from convotree.store.spaces import Space

KIND = "embedding"
_STEP_SECONDS = 1


async def generate_embeddings(
    caller: Caller, session_id: str | None, batch_size: int, wait_seconds: float
) -> Job:
    arguments = {"batch_size": checked_batch_size(caller, batch_size)}
    if session_id is not None and await sessions.by_id(caller.store, [session_id]) == [None]:
        raise NotFoundError("There is no such session.")
    space = await spaces.current(caller.runtime.database) or Space("", 0, None)
    total = await embedding_gaps.count(
        caller.store, space, Selection(caller.store.user, session_id)
    )
    return await start_job(
        caller,
        KIND,
        total=total,
        arguments=arguments,
        session_id=session_id,
        wait_seconds=wait_seconds,
    )


async def step(caller: Caller, job: Job) -> bool:
    """The job only feeds the workers a batch at a time, so a cancelled one leaves little behind."""
    store, progress = caller.store, job.progress
    space, _ = await ready_space(store.database, caller.runtime.models)
    if not progress.get("batch") and not await _queue_batch(store, job, space):
        job.total = job.processed
        job.error = progress.get("failure")
        return True

    async for _ in Polling(_STEP_SECONDS):
        caller.runtime.workers.hurry(*backlog.INDEXING)
        waiting, job.error = await backlog.among(store, progress["batch"])
        if not waiting:
            embedded = await embedding_gaps.count_embedded(store, space, progress["batch"])
            progress["embedded"] = progress.get("embedded", 0) + embedded
            job.processed += len(progress.pop("batch"))
            if job.error:
                progress["failure"] = f"Some messages could not be embedded: {job.error}"
            break
    return False


async def _queue_batch(store: Store, job: Job, space: Space) -> bool:
    gaps = await embedding_gaps.following(
        store,
        space,
        Selection(store.user, job.session_id),
        job.progress.get("after", ("", 0)),
        job.arguments["batch_size"],
    )

    async def queue(transaction: Store) -> None:
        await embedding_gaps.queue(transaction, gaps)
        await jobs.save_job(transaction, job)

    if gaps:
        job.progress |= {"batch": [gap.id for gap in gaps], "after": gaps[-1][:2]}
        await store.transaction(queue)
    return bool(gaps)
