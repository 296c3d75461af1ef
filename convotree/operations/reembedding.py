"""Switching the whole database to another embedding model.

New vectors are written beside the old ones, which answer searches until all are there. Then the
record is switched, and the old ones are removed.
"""

from collections.abc import Sequence
from dataclasses import astuple
from itertools import groupby
from operator import attrgetter

from convotree.errors import ConflictError
from convotree.memory.embedding_space import embedder_of, settle_space
from convotree.models.protocols import Embedder, ModelInputError, Vector
from convotree.operations.jobs import start_job
from convotree.operations.runtime import Caller
from convotree.store import jobs, reembedding, spaces
from convotree.store.jobs import Job, JobState
from convotree.store.reembedding import StoredPassage
from convotree.store.scope import Store
from convotree.store.spaces import Space

KIND = "reembedding"
_EMBEDDING_PAGE = 96
_RETIRING_PAGE = 500


async def start(caller: Caller) -> Job:
    """Begin a switch to the model that the settings name, or join the one that is under way."""
    database, models = caller.runtime.database, caller.runtime.models
    name = models.preferred_embedding_model
    # A wrong name or key is refused here, before anything changes.
    width = len(await models.embedder(name).embed_query("width"))
    await settle_space(database, models)
    for state in (JobState.QUEUED, JobState.RUNNING):
        for job in await jobs.newest(caller.store, state, caller.settings.max_page_size):
            if job.kind != KIND:
                continue
            target = Space(*job.arguments["space"])
            if (target.model, target.dimensions) == (name, width):
                return job
            await jobs.cancel(caller.store, job.id)
    space = await spaces.begin_switch(database, name, width)
    total = await reembedding.count_passages(database)
    return await start_job(caller, KIND, total=total, arguments={"space": astuple(space)})


async def step(caller: Caller, job: Job) -> bool:
    database, progress = caller.runtime.database, job.progress
    space = Space(*job.arguments["space"])
    is_switched = progress.get("is_switched", False)
    size = _RETIRING_PAGE if is_switched else _EMBEDDING_PAGE
    page = await reembedding.passages_after(database, space, progress.get("after", ""), size)
    progress["after"] = page[-1].id if page else ""

    if is_switched:
        tenant_of = attrgetter("tenant")
        for tenant, own in groupby(sorted(page, key=tenant_of), tenant_of):
            await reembedding.retire_vectors(Store(database, tenant), space, list(own))
        return not page
    if page:
        embedder = await embedder_of(space, caller.runtime.models)
        vectors = await _embed(embedder, [passage for passage in page if passage.text])
        await reembedding.fill(database, space, vectors)
        job.processed += len(page)
        progress["embedded"] = progress.get("embedded", 0) + len(vectors)
        return False

    await jobs.renew(caller.store, job)  # Raises if it was cancelled, and so must not switch.
    if not await spaces.complete_switch(database, space):
        raise ConflictError("A switch to another model was begun meanwhile.")
    await spaces.drop_older_indexes(database, space)
    job.total, progress["is_switched"] = job.processed, True
    return False


async def _embed(embedder: Embedder, page: Sequence[StoredPassage]) -> list[tuple[str, Vector]]:
    """Leaves out a passage that the model refuses. After the switch the workers try it again."""
    try:
        vectors = await embedder.embed_documents([passage.text or "" for passage in page])
    except ModelInputError:
        if len(page) == 1:
            return []
        middle = len(page) // 2
        return await _embed(embedder, page[:middle]) + await _embed(embedder, page[middle:])
    return [(passage.id, vector) for passage, vector in zip(page, vectors, strict=True)]
