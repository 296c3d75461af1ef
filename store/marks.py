"""The queue of background work: marks on the messages themselves.

For each stage a Message may have:

- `STAGE_due`: it waits, and may be taken from that time on, in milliseconds;
- `STAGE_lease`, `STAGE_lease_end`: a worker has it. A change to the message voids the lease, so
  a result that was made from the old content is never written;
- `STAGE_error`, `STAGE_failed_at`, `STAGE_attempts`: the last try failed. Without `STAGE_due`,
  the work was given up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args
from uuid import uuid4

from convotree.records import JsonText, Role, Timestamp, ToolCall
from convotree.store.database import Database
from convotree.store.indexes import index
from convotree.store.locks import LOCK
from convotree.store.rows import timestamp_from, tool_calls_from
from convotree.store.scope import VISIBLE, Store

type StageName = Literal["keywords", "embedding", "entities"]
STAGES: tuple[StageName, ...] = get_args(StageName.__value__)

LEASE_SECONDS = 10

INDEXES = {
    name: statement
    for stage in STAGES
    for mark in ("due", "failed_at")
    for name, statement in index(
        f"convotree_{stage}_{mark}", "Message", "tenant", f"{stage}_{mark}"
    ).items()
}

LOCKED_MESSAGES = f"""
    UNWIND $groups AS group
    MATCH (c:Conversation {{id: group[0]}}) USING INDEX SEEK c:Conversation(id) WHERE {VISIBLE}
    WITH c, group[1] AS items ORDER BY c.tenant, c.session_id
    {LOCK}
    UNWIND items AS item
    MATCH (m:Message {{id: item.id}}) USING INDEX SEEK m:Message(id)"""
"""Yields `c`, `m` and `item` for the `$groups` that `grouped` made, with each `c` locked."""


@dataclass(slots=True)
class Claimed:
    """A message as it was when a worker took it."""

    id: str
    conversation_id: str
    session_id: str
    user_id: str | None
    role: Role
    name: str | None
    content: str
    timestamp: Timestamp
    metadata: JsonText | None
    sequence: int
    attempts: int
    lease: str
    tool_calls: Sequence[ToolCall]


class Waiting(NamedTuple):
    id: str
    conversation_id: str
    length: int
    waited_ms: int


def unmarked(stage: StageName) -> str:
    """`SET` items that take `m` out of a stage."""
    marks = ("due", "lease", "lease_end", "error", "failed_at", "attempts")
    return ", ".join(f"m.{stage}_{mark} = null" for mark in marks)


def queued(stage: StageName, due: str = "timestamp()") -> str:
    """`SET` items that give `m` a fresh start in a stage."""
    return unmarked(stage).replace("null", due, 1)


def waiting_in(stage: StageName, mark: str = "due") -> str:
    """Matches the tenant's messages `m` that have a mark. More conditions may follow with `AND`."""
    return f"""MATCH (m:Message) USING INDEX SEEK m:Message(tenant, {stage}_{mark})
        WHERE m.tenant = $tenant AND m.{stage}_{mark} IS NOT NULL"""


def held_messages(stage: StageName) -> str:
    """`LOCKED_MESSAGES`, less those whose lease was voided. Give it `leased(...)` as `$groups`."""
    return f"{LOCKED_MESSAGES} WHERE m.{stage}_lease = item.lease"


def grouped(items: Sequence[tuple[str, dict[str, object]]]) -> list[tuple[str, list[object]]]:
    """Items, each with a message's `id`, by their conversation's id."""
    groups: dict[str, list[object]] = {}
    for conversation_id, item in items:
        groups.setdefault(conversation_id, []).append(item)
    return list(groups.items())


def leased(
    batch: Sequence[Claimed], results: Sequence[object] | None = None
) -> list[tuple[str, list[object]]]:
    """`$groups` for a batch. Each message's result is `item.result`."""
    return grouped(
        [
            (message.conversation_id, {"id": message.id, "lease": message.lease, "result": result})
            for message, result in zip(batch, results or [None] * len(batch), strict=True)
        ]
    )


def _is_free(stage: StageName) -> str:
    return f"(m.{stage}_lease IS NULL OR m.{stage}_lease_end < timestamp())"


async def next_tenant(database: Database, stage: StageName, after: str) -> str | None:
    """The first tenant after that one with messages in the stage."""
    rows = await database.run(
        f"""MATCH (m:Message) USING INDEX SEEK m:Message(tenant, {stage}_due)
        WHERE m.tenant > $after AND m.{stage}_due IS NOT NULL
        RETURN m.tenant ORDER BY m.tenant LIMIT 1""",
        {"after": after},
        repeatable=True,
    )
    return rows[0][0] if rows else None


async def newest_waiting(store: Store, stage: StageName, limit: int) -> list[Waiting]:
    """Newest first, so that a live conversation does not wait behind an import."""
    [(rows,)] = await store.read(
        f"""{waiting_in(stage)} AND m.{stage}_due <= timestamp() AND {_is_free(stage)}
            AND EXISTS {{ (m)<-[:HAS_MESSAGE]-(:Conversation) }}
        WITH m ORDER BY m.tenant DESC, m.{stage}_due DESC LIMIT $limit
        RETURN collect([
            m.id, m.conversation_id, coalesce(m.sizes[0] + m.sizes[1], size(m.content)),
            timestamp() - m.{stage}_due
        ])""",
        limit=limit,
    )
    return [Waiting(*row) for row in rows]


async def claim(store: Store, stage: StageName, waiting: Sequence[Waiting]) -> list[Claimed]:
    """Take those that still wait, and that no other worker has taken."""
    groups = grouped([(message.conversation_id, {"id": message.id}) for message in waiting])
    return await _claim(store, stage, groups, f"m.{stage}_due IS NOT NULL AND {_is_free(stage)}")


async def claim_ids(store: Store, stage: StageName, ids: Sequence[str]) -> list[Claimed]:
    """Take these messages for a job, whether they wait or not, and from any worker that has them.

    They count as waiting until they are finished, so a job that dies leaves them to the stage.
    """
    rows = await store.read(
        "UNWIND $ids AS id MATCH (m:Message {id: id}) RETURN m.conversation_id, id", ids=ids
    )
    groups = grouped([(conversation_id, {"id": key}) for conversation_id, key in rows])
    return await _claim(store, stage, groups, "m.streaming_since IS NULL")


async def _claim(store: Store, stage: StageName, groups: object, condition: str) -> list[Claimed]:
    # The session is matched again, because Neo4j remembers what it read of `c` before the lock.
    [(rows,)] = await store.write(
        f"""{LOCKED_MESSAGES} WHERE {condition}
        SET m.{stage}_lease = $lease, m.{stage}_lease_end = timestamp() + {LEASE_SECONDS}000
        FOREACH (_ IN CASE WHEN m.{stage}_due IS NULL THEN [1] END |
            SET m.{stage}_due = timestamp())
        WITH m MATCH (m)<-[:HAS_MESSAGE]-(locked)
        RETURN collect([
            m.id, locked.id, locked.session_id, locked.user_identifier, m.role, m.name, m.content,
            toString(m.timestamp), m.metadata, m.sequence, coalesce(m.{stage}_attempts, 0), $lease,
            m.tool_calls
        ])""",
        groups=groups,
        lease=str(uuid4()),
    )
    batch = [Claimed(*row) for row in rows]
    for message, row in zip(batch, rows, strict=True):
        message.tool_calls = tool_calls_from(row[-1])
        message.role, message.timestamp = Role(message.role), timestamp_from(message.timestamp)
    return sorted(batch, key=lambda message: (message.session_id, message.sequence))


async def finish(store: Store, stage: StageName, batch: Sequence[Claimed]) -> list[Claimed]:
    """Clear the marks. Returns the messages that still exist as they were claimed.

    In a transaction, their Conversations stay locked while the results are written.
    """
    return await _change(store, stage, batch, unmarked(stage))


async def renew(store: Store, stage: StageName, batch: Sequence[Claimed]) -> None:
    await _change(store, stage, batch, f"m.{stage}_lease_end = timestamp() + {LEASE_SECONDS}000")


async def release(store: Store, stage: StageName, batch: Sequence[Claimed]) -> None:
    """Hand unfinished messages back. They go to the back of the queue."""
    await _change(store, stage, batch, f"m.{stage}_lease = null, m.{stage}_due = -timestamp()")


async def postpone(store: Store, stage: StageName, batch: Sequence[Claimed], error: str) -> None:
    """`release`, after a failure that is not the messages' fault."""
    change = f"{_failed(stage)}, m.{stage}_due = -timestamp()"
    await _change(store, stage, batch, change, error=error)


async def fail(
    store: Store, stage: StageName, message: Claimed, error: str, retry_seconds: float | None
) -> None:
    """Without `retry_seconds`, the message is given up."""
    await _change(
        store,
        stage,
        [message],
        f"""{_failed(stage)}, m.{stage}_attempts = $attempts,
            m.{stage}_due = timestamp() + toInteger($seconds * 1000)""",
        error=error,
        attempts=None if retry_seconds is None else message.attempts + 1,
        seconds=retry_seconds,
    )


def _failed(stage: StageName) -> str:
    return f"m.{stage}_lease = null, m.{stage}_error = $error, m.{stage}_failed_at = timestamp()"


async def _change(
    store: Store, stage: StageName, batch: Sequence[Claimed], change: str, **parameters: object
) -> list[Claimed]:
    [(ids,)] = await store.write(
        f"{held_messages(stage)} SET {change} RETURN collect(m.id)",
        groups=leased(batch),
        **parameters,
    )
    held = set(ids)
    return [message for message in batch if message.id in held]
