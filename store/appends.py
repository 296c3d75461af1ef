"""Adding a chain of messages under a session's head."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import uuid4

from convotree.inputs import NewMessage
from convotree.records import Message, Session
from convotree.store import pending
from convotree.store.branches import parent_sequence
from convotree.store.clock import NEXT_TICK, moment, now
from convotree.store.database import Rows
from convotree.store.locks import LOCK
from convotree.store.rows import COPIED_PROPERTIES, message_properties, timestamp_from
from convotree.store.scope import CONVERSATION, Store
from convotree.store.sessions import initial_properties
from convotree.store.time_order import ordered_until

PREVIEW_LENGTH = 100
_COPIED_AT_ONCE = 500

FROM_DRAFT = f""".*, tenant: c.tenant, conversation_id: c.id,
    timestamp: CASE WHEN draft.timestamp IS NULL THEN {moment("tick + i")}
        ELSE datetime(draft.timestamp) END,
    streaming_since: CASE draft.status WHEN 'streaming' THEN $now END,
    {pending.marks("draft")}"""
"""Entries that make a node's properties of `draft`, the `i`th new message of `c` at `tick`."""

# Takes the locked `c`, its `head` or null, and `drafts`, a map of properties for each message.
_EXTEND_HEAD = f"""
    WITH *, c.last_sequence AS base, {NEXT_TICK} AS tick
    CALL (c, head, drafts, base, tick) {{
        UNWIND range(0, size(drafts) - 1) AS i
        WITH i, drafts[i] AS draft
        CREATE (c)-[:HAS_MESSAGE]->(m:Message)
        SET m = draft {{
            {FROM_DRAFT}, active_in: c.id, sequence: base + i + 1,
            parent_id: CASE i WHEN 0 THEN head.id ELSE drafts[i - 1].id END,
            parent_sequence: CASE i WHEN 0 THEN {parent_sequence("head", "base + 1")} END
        }}
        RETURN collect(m) AS chain,
            sum(draft.input_tokens) AS input_tokens, sum(draft.output_tokens) AS output_tokens
    }}
    WITH *, chain[0] AS top, chain[-1] AS tip, size(chain) AS added
    FOREACH (_ IN CASE WHEN head IS NULL THEN [1] END | CREATE (c)-[:FIRST_MESSAGE]->(top))
    FOREACH (i IN range(CASE WHEN head IS NULL THEN 1 ELSE 0 END, added - 1) |
        FOREACH (parent IN [CASE i WHEN 0 THEN head ELSE chain[i - 1] END] |
            FOREACH (child IN [chain[i]] | CREATE (parent)-[:NEXT_MESSAGE]->(child))))
    SET c += {{
        head_id: tip.id, last_sequence: base + added, revision: c.revision + 1,
        message_count: c.message_count + added, active_count: c.active_count + added,
        input_tokens: c.input_tokens + input_tokens, output_tokens: c.output_tokens + output_tokens,
        clock: tick + added - 1, updated_at: {moment("tick + added - 1")},
        last_preview: left(drafts[-1].content, {PREVIEW_LENGTH}), last_message_at: tip.timestamp,
        ordered_until: {ordered_until("chain")}
    }}
    FOREACH (_ IN CASE WHEN c.first_preview IS NULL THEN [1] END |
        SET c.first_message_at = coalesce(c.first_message_at, top.timestamp),
            c.first_preview =
                left([draft IN drafts WHERE draft.blank IS NULL][0].content, {PREVIEW_LENGTH}))"""

# A row that does not meet its conditions changes nothing and is left out of the answer.
_APPEND = f"""
    UNWIND $rows AS row
    CALL (row) {{
        FOREACH (_ IN CASE WHEN row.head_ids = [] AND row.head_external_id IS NULL THEN [1] END |
            MERGE (new:Conversation {{tenant: row.tenant, session_id: row.session_id}})
            ON CREATE SET new += {initial_properties("randomUUID()", "row.owner")})
        WITH row
        MATCH (c:Conversation {{tenant: row.tenant, session_id: row.session_id}})
        USING INDEX SEEK c:Conversation(tenant, session_id)
        {LOCK}
        OPTIONAL MATCH (head:Message {{id: c.head_id}})
        WITH c, head, row.drafts AS drafts
        WHERE (row.owner IS NULL OR row.owner = c.user_identifier)
            AND all(id IN row.head_ids WHERE id = head.id)
            AND (row.head_external_id IS NULL OR row.head_external_id = head.external_id)
            AND NOT EXISTS {{
                UNWIND row.external_ids AS external_id
                MATCH (m:Message {{conversation_id: c.id, external_id: external_id}})
                USING INDEX SEEK m:Message(conversation_id, external_id)
            }}
        {_EXTEND_HEAD}
        RETURN [row.slot, c.id, head.id, base, [m IN chain | toString(m.timestamp)]] AS outcome
    }}
    RETURN collect(outcome)"""


@dataclass(slots=True)
class Append:
    """Messages to chain under the head, if the session is as the caller expects."""

    tenant: str
    session_id: str
    messages: Sequence[NewMessage]
    owner: str | None = None
    head_ids: Sequence[str] = ()
    """Each must be the head's id."""
    head_external_id: str | None = None
    embed: bool = True
    extract_entities: bool = True
    ids: Sequence[str] = field(default=())
    """Made before anything is sent, so that a retry after a lost reply can find its own write."""

    def __post_init__(self) -> None:
        self.ids = self.ids or rising_ids(len(self.messages))


class Stored(NamedTuple):
    id: str
    fingerprint: str | None


async def append(
    write: Callable[[str, dict[str, object]], Awaitable[Rows]], appends: Sequence[Append]
) -> list[list[Message] | None]:
    """Send appends of any tenants as one statement. None for each whose conditions do not hold."""
    rows = [_row(slot, each) for slot, each in enumerate(appends)]
    # Locks are taken in key order. The sort is stable, so a session's appends keep theirs.
    rows.sort(key=lambda row: (row["tenant"], row["session_id"]))
    [(outcomes,)] = await write(_APPEND, {"rows": rows, "now": now()})
    stored = {slot: _records(appends[slot], *outcome) for slot, *outcome in outcomes}
    return [stored.get(slot) for slot in range(len(appends))]


async def already_stored(
    transaction: Store, session: Session, request: Append
) -> list[Stored | None]:
    """For each message, the one that holds its id or its external id."""
    [(rows,)] = await transaction.read(
        """UNWIND $keys AS key
        OPTIONAL MATCH (own:Message {id: key[0]})
        OPTIONAL MATCH (named:Message {conversation_id: $conversation_id, external_id: key[1]})
        USING INDEX SEEK named:Message(conversation_id, external_id)
        WITH coalesce(own, named) AS m RETURN collect([m.id, m.fingerprint])""",
        conversation_id=session.conversation_id,
        keys=[(id_, m.external_id) for id_, m in zip(request.ids, request.messages, strict=True)],
    )
    return [Stored(*row) if row[0] else None for row in rows]


async def copy_path(transaction: Store, message_id: str, empty: Session) -> None:
    """Give an empty session a copy of the path from the root to a message."""
    [(path,)] = await transaction.read(
        """MATCH (:Message {id: $id})<-[:NEXT_MESSAGE*0..]-(m)
        WITH DISTINCT m ORDER BY m.sequence RETURN collect(m.id)""",
        id=message_id,
    )
    copied = ", ".join(f".{name}" for name in COPIED_PROPERTIES)
    # Neo4j counts a statement's lists again for each of its rows, against its memory limit.
    for start in range(0, len(path), _COPIED_AT_ONCE):
        originals = path[start : start + _COPIED_AT_ONCE]
        await transaction.write(
            f"""{CONVERSATION}
            OPTIONAL MATCH (head:Message {{id: c.head_id}})
            WITH c, head, COLLECT {{
                UNWIND $pairs AS pair MATCH (m:Message {{id: pair[0]}})
                RETURN m {{id: pair[1], {copied}}}
            }} AS drafts
            {_EXTEND_HEAD}""",
            conversation_id=empty.conversation_id,
            pairs=list(zip(originals, rising_ids(len(originals)), strict=True)),
            now=now(),
        )


def rising_ids(count: int) -> list[str]:
    """UUIDs that rise, so they share index pages. neo4j-agent-memory orders equal times by id."""
    drawn = uuid4()
    stem, start = str(drawn)[:-8], drawn.int % (2**32 - count)
    return [f"{stem}{number:08x}" for number in range(start, start + count)]


def _row(slot: int, request: Append) -> dict[str, object]:
    skips = {"skip_embedding": not request.embed, "skip_entities": not request.extract_entities}
    flags = {name: True for name, skipped in skips.items() if skipped}
    return {
        "slot": slot,
        "tenant": request.tenant,
        "session_id": request.session_id,
        "owner": request.owner,
        "head_ids": request.head_ids,
        "head_external_id": request.head_external_id,
        "external_ids": [m.external_id for m in request.messages if m.external_id],
        "drafts": [
            {"id": message_id, **message_properties(message), **flags}
            for message_id, message in zip(request.ids, request.messages, strict=True)
        ],
    }


def _records(
    request: Append, conversation_id: str, head_id: str | None, base: int, times: list[str]
) -> list[Message]:
    """Built from the input, so that no text has to come back from the database."""
    parent_ids = [head_id, *request.ids]
    return [
        Message(
            request.ids[i],
            request.session_id,
            conversation_id,
            message.role,
            timestamp_from(times[i]),
            base + i + 1,
            parent_ids[i],
            True,
            message.content,
            message.status,
            message.external_id,
            message.name,
            message.tool_calls,
            message.tool_call_id,
            message.usage,
            message.metadata or "{}",
            message.parts,
            message.raw,
        )
        for i, message in enumerate(request.messages)
    ]
