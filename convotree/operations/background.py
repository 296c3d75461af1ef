"""The server's background work: its stages, its kinds of job, and how far it has come."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

from convotree.errors import logger
from convotree.memory.embedding_space import ready_space, settle_space
from convotree.memory.indexing import indexing_stages
from convotree.memory.job_runner import Step
from convotree.memory.stages import Stage
from convotree.models.cohere import PREFIX
from convotree.models.protocols import ModelError
from convotree.operations import adoption, embeddings, entities, reembedding, search
from convotree.operations.jobs import JobStep
from convotree.operations.runtime import Caller, Runtime
from convotree.store import backlog, spaces
from convotree.store.spaces import Space
from convotree.version import VERSION

JOB_STEPS: dict[str, JobStep] = {
    adoption.KIND: adoption.step,
    embeddings.KIND: embeddings.step,
    entities.KIND: entities.step,
    reembedding.KIND: reembedding.step,
}


def _stages(runtime: Runtime) -> list[Stage]:
    return [
        *indexing_stages(runtime.models),
        entities.background_stage(runtime),
    ]


@dataclass(frozen=True, slots=True)
class Status:
    version: str
    embedding_model: str | None
    pending_indexing: int
    pending_extraction: int
    failed: int
    last_error: str | None


@asynccontextmanager
async def running(runtime: Runtime) -> AsyncIterator[None]:
    _log_model(runtime, await settle_space(runtime.database, runtime.models))
    if runtime.settings.background:
        runtime.spawn(_prepare(runtime))
        runtime.spawn(runtime.workers.run(_stages(runtime)))
        runtime.spawn(run_jobs(runtime, JOB_STEPS))
    yield


async def run_jobs(runtime: Runtime, steps: Mapping[str, JobStep]) -> None:
    """Run every tenant's jobs of these kinds, until cancelled."""

    def as_its_starter(step: JobStep) -> Step:
        return lambda store, job: step(runtime.caller(store.tenant, store.user), job)

    await runtime.job_runner.run({kind: as_its_starter(step) for kind, step in steps.items()})


async def status(caller: Caller) -> Status:
    space = await spaces.current(caller.runtime.database)
    left = await backlog.of_caller(caller.store)
    unusable = caller.runtime.models.problem_with(space.model) if space else None
    return Status(
        VERSION,
        space.model.removeprefix(PREFIX) if space else None,
        left.indexing,
        left.extraction,
        left.failed,
        unusable or left.last_error,
    )


def _log_model(runtime: Runtime, space: Space) -> None:
    models = runtime.models
    if space.model.startswith(PREFIX):
        name = space.model.removeprefix(PREFIX)
        logger.info("Embedding with Cohere's %s: message text leaves this machine.", name)
    elif models.chat:
        logger.info(
            "Embedding with the local model %s. CO_API_KEY is set, so text leaves this machine "
            "for what Cohere does: reranking, summaries and entities.",
            space.model,
        )
    else:
        logger.info("Embedding with the local model %s: no text leaves this machine.", space.model)
    preferred = models.preferred_embedding_model
    is_as_asked = preferred == space.model and models.asked_dimensions in (None, space.dimensions)
    if space.dimensions and not is_as_asked:
        logger.warning(
            "This database keeps its vectors from %s (%d wide). To switch to %s as the "
            "settings ask, run `convotree reembed`.",
            *(space.model, space.dimensions, preferred),
        )


async def _prepare(runtime: Runtime) -> None:
    """Load the model and have the statements planned before the first search needs them."""
    try:
        space, _ = await ready_space(runtime.database, runtime.models)
    except ModelError as error:
        logger.warning("Searching by keyword alone for now. %s", error)
    else:
        await search.warm_up(runtime.caller(runtime.settings.default_tenant).store, space)
