"""What runs out with time, across all tenants."""

from convotree.store.clock import moment, now
from convotree.store.database import Database
from convotree.store.locks import LOCK

_BATCH_SIZE = 1000


def _cutoff(seconds: float) -> dict[str, object]:
    return {"cutoff": now() - int(seconds * 1_000_000), "size": _BATCH_SIZE}


async def idle_streams(database: Database, seconds: float) -> list[tuple[str, str, int]]:
    """The tenant, id and length of STREAMING messages that have not changed for that long."""
    rows = await database.run(
        """MATCH (m:Message) WHERE m.streaming_since < $cutoff
        MATCH (m)<-[:HAS_MESSAGE]-(:Conversation)
        RETURN m.tenant, m.id, size(m.content) LIMIT $size""",
        _cutoff(seconds),
        repeatable=True,
    )
    return [(tenant, message_id, length) for tenant, message_id, length in rows]


async def idle_sessions(database: Database, seconds: float) -> list[tuple[str, str, int]]:
    """The tenant, id and revision of sessions that have not changed for that long.

    An import keeps its source's `updated_at`, so `clock` must be as old: it is ours.
    """
    rows = await database.run(
        f"""MATCH (c:Conversation) USING INDEX c:Conversation(tenant, updated_at, session_id)
        WHERE c.tenant IS NOT NULL AND c.updated_at < {moment("$cutoff")}
            AND c.session_id IS NOT NULL AND c.clock < $cutoff
        RETURN c.tenant, c.session_id, c.revision LIMIT $size""",
        _cutoff(seconds),
        repeatable=True,
    )
    return [(tenant, session_id, revision) for tenant, session_id, revision in rows]


async def forget_deletions(database: Database, seconds: float) -> None:
    """Drop old Deletions. `replay_floor` tells a subscriber from before them to start over."""
    await database.run(
        f"""MATCH (d:Deletion) WHERE d.deleted_at < $cutoff WITH d LIMIT $size
        MATCH (c:Conversation {{id: d.conversation_id}})
        WITH c, collect(d) AS deletions, max(d.revision) AS newest ORDER BY c.tenant, c.session_id
        {LOCK}
        SET c.replay_floor = CASE WHEN c.replay_floor > newest THEN c.replay_floor ELSE newest END
        FOREACH (d IN deletions | DELETE d)""",
        _cutoff(seconds),
        repeatable=True,
    )
