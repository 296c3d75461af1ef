"""`convotree reembed`."""

from typing import TYPE_CHECKING

import typer

from convotree.cli.running import with_runtime
from convotree.errors import SetupError

if TYPE_CHECKING:
    from convotree.operations.runtime import Runtime


def reembed() -> None:
    """Switch the database to the embedding model that the settings name.

    Searches use the old model until all is embedded. If this is interrupted, run it again, or
    leave the job to a server that has the same settings.
    """
    with_runtime(_reembed)


async def _reembed(runtime: Runtime) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from convotree.memory.waiting import Polling
    from convotree.operations import background, reembedding
    from convotree.store import jobs
    from convotree.store.jobs import JobState

    caller = runtime.caller(runtime.settings.default_tenant)
    model = runtime.models.preferred_embedding_model
    job = await reembedding.start(caller)
    typer.echo(f"Job {job.id} embeds every passage with {model}.", err=True)
    runtime.spawn(background.run_jobs(runtime, {reembedding.KIND: reembedding.step}))
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("Embedding", total=job.total)
        async for _ in Polling():
            job = await jobs.by_id(caller.store, job.id) or job
            progress.update(bar, completed=job.processed, total=job.total)
            if job.is_finished:
                break
    if job.state is not JobState.DONE:
        raise SetupError(job.error or "The job was cancelled.")
    typer.echo(f"Embedded {job.progress.get('embedded', 0):,} passages. The model is now {model}.")
