"""Stored jobs. `due` says when a runner may take one: at once, after a retry's delay, or when
the lease of a runner that died has run out. A finished job has none."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any
from uuid import uuid4

from convotree.store.database import Database
from convotree.store.indexes import index, unique
from convotree.store.locks import locking
from convotree.store.marks import LEASE_SECONDS
from convotree.store.scope import Store

INDEXES = {
    **unique("convotree_job", "Job", "tenant", "id"),
    **index("convotree_job_age", "Job", "tenant", "created_at"),
    **index("convotree_job_session", "Job", "tenant", "session_id"),
    **index("convotree_job_due", "Job", "due"),
}

_KEPT_DAYS = 30
_VISIBLE = "($user IS NULL OR j.user_identifier = $user)"
_JOB = f"MATCH (j:Job {{tenant: $tenant, id: $id}}) WHERE {_VISIBLE}"
_LOCKED_JOB = f"{_JOB} {locking('j')} WITH j"
_ROW = """[
    j.id, j.kind, j.state, j.processed, j.total, j.error, j.session_id, j.user_identifier,
    j.arguments, j.progress
]"""


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(slots=True)
class Job:
    id: str
    kind: str
    state: JobState
    processed: int
    total: int
    error: str | None
    session_id: str | None
    user_id: str | None
    """Set when a credential that is bound to a user started it."""
    arguments: dict[str, Any]
    progress: dict[str, Any]
    """What its kind needs to go on from here: a cursor, counters."""
    lease: str | None = field(default=None, compare=False)

    @property
    def is_finished(self) -> bool:
        return self.state not in (JobState.QUEUED, JobState.RUNNING)


class JobLostError(Exception):
    """The job was cancelled or erased, or another runner has it now."""


def _job_from(row: Sequence[Any], lease: str | None = None) -> Job:
    key, kind, state, processed, total, error, session_id, user_id, arguments, progress = row
    return Job(
        *(key, kind, JobState(state), processed, total, error, session_id, user_id),
        *(json.loads(arguments), json.loads(progress), lease),
    )


async def create(
    store: Store,
    kind: str,
    total: int,
    arguments: dict[str, Any],
    session_id: str | None,
    for_user: str | None = None,
) -> Job:
    """`for_user` is whom the arguments name, so that erasing that user finds the job."""
    [(row,)] = await store.write(
        f"""CALL () {{
            MATCH (old:Job) WHERE old.tenant = $tenant AND old.due IS NULL
                AND old.created_at < datetime() - duration({{days: {_KEPT_DAYS}}})
            DETACH DELETE old
        }}
        CREATE (j:Job {{
            tenant: $tenant, user_identifier: $user, id: $id, kind: $kind, state: 'queued',
            processed: 0, total: $total, session_id: $session_id, arguments: $arguments,
            progress: '{{}}', created_at: datetime(), due: 0, for_user: $for_user
        }})
        RETURN {_ROW}""",
        id=str(uuid4()),
        kind=kind,
        total=total,
        session_id=session_id,
        for_user=for_user,
        arguments=json.dumps(arguments),
    )
    return _job_from(row)


async def by_id(store: Store, job_id: str) -> Job | None:
    rows = await store.read(f"{_JOB} RETURN {_ROW}", id=job_id)
    return _job_from(rows[0][0]) if rows else None


async def newest(store: Store, state: JobState | None, first: int) -> list[Job]:
    rows = await store.read(
        f"""MATCH (j:Job) WHERE j.tenant = $tenant AND j.created_at IS NOT NULL AND {_VISIBLE}
            AND ($state IS NULL OR j.state = $state)
        WITH j ORDER BY j.tenant DESC, j.created_at DESC LIMIT $first RETURN {_ROW}""",
        state=state and state.value,
        first=first,
    )
    return [_job_from(row) for (row,) in rows]


async def cancel(store: Store, job_id: str) -> Job | None:
    """A job that has finished stays as it is."""
    rows = await store.write(
        f"""{_LOCKED_JOB}
        SET j.state = CASE WHEN j.due IS NULL THEN j.state ELSE 'cancelled' END
        REMOVE j.due, j.lease
        RETURN {_ROW}""",
        id=job_id,
    )
    return _job_from(rows[0][0]) if rows else None


async def due(database: Database, kinds: Collection[str], limit: int) -> list[tuple[str, str]]:
    """The tenant and id of jobs that no runner has."""
    rows = await database.run(
        """MATCH (j:Job) WHERE j.due <= timestamp() AND j.kind IN $kinds
        RETURN j.tenant, j.id ORDER BY j.due, j.created_at LIMIT $limit""",
        {"kinds": list(kinds), "limit": limit},
        repeatable=True,
    )
    return [(tenant, job_id) for tenant, job_id in rows]


async def claim(store: Store, job_id: str) -> Job | None:
    lease = str(uuid4())
    rows = await store.write(
        f"""{_LOCKED_JOB} WHERE j.due <= timestamp()
        SET j.state = 'running', j.lease = $lease, j.due = timestamp() + {LEASE_SECONDS}000
        RETURN {_ROW}""",
        id=job_id,
        lease=lease,
    )
    return _job_from(rows[0][0], lease) if rows else None


async def save_job(store: Store, job: Job) -> None:
    """Record a claimed job's progress. In a transaction, JobLostError undoes the step's writes."""
    await _change(
        store,
        job,
        f"""j += $values,
        j.due = CASE WHEN NOT $is_finished THEN timestamp() + {LEASE_SECONDS}000 END""",
        is_finished=job.is_finished,
        values={
            "state": job.state.value,
            "processed": job.processed,
            "total": max(job.total, job.processed),
            "error": job.error,
            "progress": json.dumps(job.progress),
        },
    )


async def renew(store: Store, job: Job) -> None:
    await _change(store, job, f"j.due = timestamp() + {LEASE_SECONDS}000")


async def release(store: Store, job: Job, error: str | None, seconds: float | None) -> None:
    """Let go of a job as it was last saved: for that long, or without `seconds` as FAILED."""
    await _change(
        store,
        job,
        """j.lease = null, j.error = $error, j.due = timestamp() + toInteger($seconds * 1000),
        j.state = CASE WHEN $seconds IS NULL THEN 'failed' ELSE j.state END""",
        error=error,
        seconds=seconds,
    )


async def _change(store: Store, job: Job, change: str, **parameters: object) -> None:
    if not await store.write(
        f"{_LOCKED_JOB} WHERE j.lease = $lease AND j.due IS NOT NULL SET {change} RETURN 1",
        id=job.id,
        lease=job.lease,
        **parameters,
    ):
        raise JobLostError
