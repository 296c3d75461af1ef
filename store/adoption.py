"""Taking over the conversations that neo4j-agent-memory wrote: those that have no tenant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from convotree.records import JsonText, Timestamp
from convotree.store import pending
from convotree.store.branches import parent_sequence
from convotree.store.clock import now
from convotree.store.locks import locking
from convotree.store.rows import NOTABLE_SIZE, short_metadata, timestamp_from
from convotree.store.scope import CONVERSATION, VISIBLE, Store
from convotree.store.sessions import INDEX_TEXT

# The library also appends to conversations that are ours already, without counting.
_WAITING = """(c.tenant IS NULL
    OR c.tenant = $tenant AND COUNT { (c)-[:HAS_MESSAGE]->() } > c.message_count)"""


class Stray(NamedTuple):
    """A message that has no tenant, and so no place in a tree."""

    id: str
    timestamp: Timestamp
    role: object
    metadata: object
    is_blank: bool
    next_ids: list[str]


class Revised(NamedTuple):
    id: str
    role: str
    timestamp: Timestamp
    metadata: JsonText | None
    is_blank: bool


@dataclass(slots=True)
class Found:
    """One Conversation node."""

    id: str
    is_ours: bool
    owner: str | None
    created_at: Timestamp
    strays: list[Stray]


class MigratedSession(NamedTuple):
    session_id: str
    message_count: int


async def adopter(store: Store) -> str | None:
    rows = await store.read("MATCH (a:Adoption {id: 'agent-memory'}) RETURN a.tenant")
    return str(rows[0][0]) if rows else None


async def claim(store: Store) -> str:
    """Name the store's tenant as the adopter, unless there is one. Returns who it is."""
    [(tenant,)] = await store.write(
        "MERGE (a:Adoption {id: 'agent-memory'}) ON CREATE SET a.tenant = $tenant RETURN a.tenant"
    )
    return str(tenant)


async def count_waiting(store: Store) -> int:
    [(count,)] = await store.read(
        f"MATCH (c:Conversation) WHERE {_WAITING} RETURN count(DISTINCT c.session_id)"
    )
    return int(count)


async def waiting(store: Store, start: str, size: int) -> dict[str, list[str]]:
    """The next session ids that have something to adopt, each with its Conversation ids."""
    rows = await store.read(
        f"""MATCH (c:Conversation) WHERE c.session_id >= $start AND {_WAITING}
        WITH DISTINCT c.session_id AS session_id ORDER BY session_id LIMIT $size
        WITH collect(session_id) AS session_ids
        MATCH (c:Conversation) WHERE c.session_id IN session_ids AND c.tenant IS NULL
            OR c.session_id IN session_ids AND c.tenant = $tenant
        RETURN c.session_id AS session_id, collect(c.id) ORDER BY session_id""",
        start=start,
        size=size,
    )
    return {session_id: ids for session_id, ids in rows}  # noqa: C416 (a row is also a mapping)


async def lock(transaction: Store, conversation_ids: Sequence[str]) -> None:
    await transaction.write(
        f"""UNWIND $ids AS id MATCH (c:Conversation {{id: id}}) {locking("c")}""",
        ids=sorted(conversation_ids),
    )


async def find(store: Store, conversation_ids: Sequence[str]) -> list[Found]:
    rows = await store.read(
        """UNWIND $ids AS id MATCH (c:Conversation {id: id})
        WHERE coalesce(c.tenant, $tenant) = $tenant
        WITH c, coalesce(c.created_at, datetime()) AS created_at
        RETURN c.id, c.tenant IS NOT NULL, c.user_identifier, toString(created_at), COLLECT {
            MATCH (c)-[:HAS_MESSAGE]->(m:Message) WHERE m.tenant IS NULL
            RETURN DISTINCT [
                m.id, toString(coalesce(m.timestamp, created_at)), m.role, m.metadata,
                btrim(coalesce(m.content, '')) = '', [(m)-[:NEXT_MESSAGE]->(next) | next.id]
            ]
        }""",
        ids=conversation_ids,
    )
    return [
        Found(
            id_,
            is_ours,
            owner,
            timestamp_from(created_at),
            [Stray(key, timestamp_from(time), *rest) for key, time, *rest in strays],
        )
        for id_, is_ours, owner, created_at, strays in rows
    ]


async def absorb(transaction: Store, conversation_id: str, duplicate_id: str) -> None:
    """Move a duplicate's relationships, and the properties that only it has, then delete it."""
    await transaction.write(
        f"""{CONVERSATION} MATCH (twin:Conversation {{id: $duplicate_id}})
        CALL (c, twin) {{
            MATCH (twin)-[old:!FIRST_MESSAGE]->(other)
            WHERE NOT EXISTS {{ (other)<-[same]-(c) WHERE type(same) = type(old) }}
            CREATE (c)-[new:$(type(old))]->(other) SET new = properties(old)
        }}
        CALL (c, twin) {{
            MATCH (twin)<-[old]-(other)
            WHERE NOT EXISTS {{ (c)<-[same]-(other) WHERE type(same) = type(old) }}
            CREATE (c)<-[new:$(type(old))]-(other) SET new = properties(old)
        }}
        WITH c, twin, properties(c) AS own, properties(twin) AS theirs
        DETACH DELETE twin
        SET c += theirs {{.*, id: own.id}}
        SET c += own {{
            .*,
            created_at: CASE WHEN theirs.created_at < own.created_at
                THEN theirs.created_at ELSE own.created_at END,
            updated_at: CASE WHEN theirs.updated_at > own.updated_at
                THEN theirs.updated_at ELSE own.updated_at END
        }}""",
        conversation_id=conversation_id,
        duplicate_id=duplicate_id,
    )


async def take(transaction: Store, conversation_id: str, session_id: str) -> None:
    """Make one of the library's Conversations an empty session of the store's tenant."""
    await transaction.write(
        f"""{CONVERSATION}
        SET c += {{
            tenant: $tenant, session_id: $session_id, clock: $now, revision: 0,
            created_at: coalesce(c.created_at, datetime()),
            updated_at: coalesce(c.updated_at, c.created_at, datetime()),
            message_count: 0, active_count: 0, last_sequence: 0, input_tokens: 0, output_tokens: 0
        }}""",
        conversation_id=conversation_id,
        session_id=session_id,
        now=now(),
    )


async def chain(
    transaction: Store, conversation_id: str, messages: Sequence[Revised], parent_id: str | None
) -> None:
    """Make strays a chain on the active branch. Links that disagree with it go."""
    ids = [message.id for message in messages]
    await transaction.write(
        f"""{CONVERSATION}
        CALL (c) {{
            UNWIND range(0, size($rows) - 1) AS i
            WITH i, $rows[i] AS row, $parent_ids[i] AS parent_id
            MATCH (m:Message {{id: row[0]}})
            OPTIONAL MATCH (parent:Message {{id: parent_id}})
            WITH *, [size(coalesce(m.content, '')), size(coalesce(row[3], '')), 0] AS sizes
            SET m += {{
                tenant: c.tenant, conversation_id: c.id, active_in: c.id, parent_id: parent.id,
                sequence: c.last_sequence + i + 1, role: row[1], metadata: row[3],
                content: coalesce(m.content, ''), blank: CASE WHEN row[4] THEN true END,
                timestamp: coalesce(m.timestamp, datetime(row[2])),
                short_metadata: row[5],
                parent_sequence:
                    CASE i WHEN 0 THEN {parent_sequence("parent", "c.last_sequence + 1")} END,
                sizes: CASE WHEN sizes[0] + sizes[1] > {NOTABLE_SIZE} THEN sizes END,
                {pending.marks("m")}
            }}
            WITH m, parent, coalesce(parent, c) AS above,
                [(m)<-[link:NEXT_MESSAGE|FIRST_MESSAGE]-() | link] AS links
            WITH m, parent, links, [link IN links WHERE startNode(link) = above][0] AS kept
            FOREACH (link IN [link IN links WHERE kept IS NULL OR link <> kept] | DELETE link)
            WITH m, parent WHERE kept IS NULL
            FOREACH (_ IN CASE WHEN parent IS NULL THEN [1] END | CREATE (c)-[:FIRST_MESSAGE]->(m))
            FOREACH (above IN CASE WHEN parent IS NOT NULL THEN [parent] END |
                CREATE (above)-[:NEXT_MESSAGE]->(m))
        }}
        SET c.message_count = c.message_count + size($rows),
            c.active_count = c.active_count + size($rows),
            c.last_sequence = c.last_sequence + size($rows), c.ordered_until = null""",
        conversation_id=conversation_id,
        rows=[[*message, short_metadata(message.metadata)] for message in messages],
        parent_ids=[parent_id, *ids],
    )


async def move_below(transaction: Store, conversation_id: str, last: int, parent_id: str) -> None:
    """Hang the messages up to sequence `last` under the newest one, with new sequences to match."""
    await transaction.write(
        f"""{CONVERSATION} MATCH (parent:Message {{id: $parent_id}})
        WITH c, parent, COLLECT {{
            MATCH (c)-[:HAS_MESSAGE]->(m) WHERE m.sequence <= $last RETURN m
        }} AS moved
        CALL (c, parent) {{
            MATCH (c)-[first:FIRST_MESSAGE]->(root) WHERE root.sequence <= $last
            DELETE first CREATE (parent)-[:NEXT_MESSAGE]->(root) SET root.parent_id = parent.id
        }}
        FOREACH (m IN moved | SET m.sequence = m.sequence + c.last_sequence,
            m.parent_sequence = m.parent_sequence + c.last_sequence)
        SET c.last_sequence = c.last_sequence + $last, c.replay_floor = c.revision + 1""",
        conversation_id=conversation_id,
        last=last,
        parent_id=parent_id,
    )


async def note(
    transaction: Store, conversation_id: str, job_id: str, updated_at: Timestamp
) -> None:
    """List the session under its job. Adoption is no activity, so its time of change stays.

    This comes last, when the title and the metadata are settled.
    """
    await transaction.write(
        f"""{CONVERSATION} SET c.updated_at = datetime($updated_at),
            c.adopted_by = $job_id, c.adopted_count = c.message_count {INDEX_TEXT}""",
        conversation_id=conversation_id,
        job_id=job_id,
        updated_at=updated_at,
    )


async def migrated(
    store: Store, job_ids: Sequence[str], first: int, offset: int
) -> list[list[MigratedSession]]:
    rows = await store.read(
        f"""UNWIND $job_ids AS job_id RETURN COLLECT {{
            MATCH (c:Conversation) USING INDEX SEEK c:Conversation(adopted_by)
            WHERE c.adopted_by = job_id AND {VISIBLE}
            RETURN [c.session_id, c.adopted_count] ORDER BY c.session_id SKIP $offset LIMIT $first
        }}""",
        job_ids=job_ids,
        first=first,
        offset=offset,
    )
    return [[MigratedSession(*row) for row in found] for (found,) in rows]
