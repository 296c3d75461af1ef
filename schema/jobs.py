"""Jobs, and the state of background work."""

from typing import Any

import strawberry
from strawberry import ID

from convotree.operations import embeddings, reembedding
from convotree.resolvers import jobs as resolvers
from convotree.schema.basics import describe_enum
from convotree.schema.fields import Argument, attribute, computed, field
from convotree.store.jobs import JobState

describe_enum(
    JobState,
    "How far a job has come.",
    QUEUED="No server has begun it yet.",
    RUNNING="It is under way. While a model is down it waits in this state, with `error` set.",
    DONE="It has gone through everything.",
    FAILED="It stopped on an error that trying again would not cure.",
    CANCELLED="It was stopped by `cancelJob`.",
)

WAIT_SECONDS = Argument(
    int, "How long to wait for the job's end. After that, the answer is a job that runs on.", 20
)


def counter(name: str, description: str) -> Any:
    """A number that a job keeps in its `progress`."""
    return computed(lambda job: job.progress.get(name, 0), int, description)


@strawberry.interface(description="Work that is kept in the database, and goes on after a restart.")
class Job:
    id: ID = attribute("For `job`, `jobProgress` and `cancelJob`.")
    state: JobState = attribute("Whether it still runs, and how it ended.")
    processed: int = attribute("How many items it has been through.")
    total: int = attribute("How many items it expects. Writes made meanwhile can change this.")
    error: str | None = attribute("What holds it up, or what went wrong.")


@strawberry.type(
    description="Embeds messages. The job of `convotree reembed` counts their passages instead."
)
class EmbeddingJob(Job):
    embedded = counter("embedded", "How many of the processed got an embedding.")

    @classmethod
    def is_type_of(cls, job: Any, _: object) -> bool:
        return job.kind in (embeddings.KIND, reembedding.KIND)


@strawberry.type(description="The server, and the background work on what the caller may see.")
class Status:
    version: str = attribute("The server's version.")
    embedding_model: str | None = attribute("The model that the database's vectors come from.")
    pending_indexing: int = attribute("Messages that still lack their keywords or their vectors.")
    pending_extraction: int = attribute("Messages whose entities are still to be found.")
    failed: int = attribute(
        "Messages that were given up. `generateEmbeddings` and `extractEntities` try them again."
    )
    last_error: str | None = attribute("The latest failure that has not been overcome since.")


@strawberry.type
class JobQuery:
    job = field(
        resolvers.job,
        Job | None,
        "One job, or null if there is none.",
        id=Argument(ID, "The job's id."),
    )
    jobs = field(
        resolvers.jobs,
        list[Job],
        "The latest jobs, newest first. Finished ones are kept for 30 days.",
        state=Argument(JobState | None, "Only jobs in this state."),
        first=Argument(int, "How many at most.", 20),
    )
    status = field(
        resolvers.status, Status, "What background work has left to do, and its failures."
    )


@strawberry.type
class JobMutation:
    generate_embeddings = field(
        resolvers.generate_embeddings,
        EmbeddingJob,
        "Start a job that embeds every message that lacks an embedding.",
        session_id=Argument(ID | None, "Only this session's messages."),
        batch_size=Argument(int, "How many messages make one step of its progress.", 100),
        wait_seconds=WAIT_SECONDS,
    )
    cancel_job = field(
        resolvers.cancel,
        Job,
        "Stop a job after its current batch. One that has ended is returned as it is.",
        id=Argument(ID, "The job's id."),
    )
