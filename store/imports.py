"""Storing whole trees: many new sessions to a statement, or what is new in one that exists."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple
from uuid import uuid4

from convotree.inputs import NewMessage
from convotree.records import JsonText, Session, Timestamp
from convotree.store import notices
from convotree.store.appends import FROM_DRAFT, PREVIEW_LENGTH
from convotree.store.branches import parent_sequence
from convotree.store.clock import NEXT_TICK, moment, now
from convotree.store.rows import message_properties
from convotree.store.scope import CONVERSATION, Store
from convotree.store.sendings import Sending
from convotree.store.sessions import INDEX_TEXT, initial_properties
from convotree.store.time_order import ordered_until


@dataclass(frozen=True, slots=True)
class ImportMark:
    """What a Conversation remembers of the file that it last took messages from. It has no text."""

    import_digest: str | None = None
    import_head: str | None = None
    import_title: str | None = None
    import_time: Timestamp | None = None


_MARK = "c {.import_digest, .import_head, .import_title, .import_time}"
_KEY_BYTES = 8


class Draft(NamedTuple):
    id: str
    parent_id: str | None
    sequence: int
    message: NewMessage
    sending: Sending | None
    key: str


@dataclass(slots=True)
class NewTree:
    session_id: str
    owner: str | None
    title: str | None
    metadata: JsonText | None
    created_at: Timestamp | None
    updated_at: Timestamp | None
    mark: ImportMark
    drafts: Sequence[Draft]
    active: Sequence[int]
    """The places in `drafts` of the active branch, root first."""


# Takes the locked `c`, a `tick` and a `row` from `_messages_row`. Leaves the new nodes as `added`.
# The keys are on a loop, not on `c`, where each append would have Neo4j load and log them.
_ADD_MESSAGES = f"""
    CALL (c, row, tick) {{
        UNWIND range(0, size(row.drafts) - 1) AS i
        WITH i, row.drafts[i] AS draft
        CREATE (c)-[:HAS_MESSAGE]->(m:Message)
        SET m = draft {{ {FROM_DRAFT} }}
        RETURN collect(m) AS added,
            sum(draft.input_tokens) AS input_tokens, sum(draft.output_tokens) AS output_tokens
    }}
    CALL (added, row) {{
        UNWIND row.links AS link
        WITH added[link[0]] AS parent, added[link[1]] AS child
        CREATE (parent)-[:NEXT_MESSAGE]->(child)
    }}
    FOREACH (root IN [i IN row.roots | added[i]] | CREATE (c)-[:FIRST_MESSAGE]->(root))
    FOREACH (keys IN row.keys | CREATE (c)-[:IMPORTED {{keys: keys}}]->(c))
    SET c += row.mark, c += {{
        message_count: c.message_count + size(added), clock: tick + size(added),
        last_sequence: coalesce(row.drafts[-1].sequence, c.last_sequence),
        ordered_until: {ordered_until("added")},
        input_tokens: c.input_tokens + input_tokens, output_tokens: c.output_tokens + output_tokens
    }}"""

_CREATE = f"""
    UNWIND $rows AS row
    CALL (row) {{
        MERGE (c:Conversation {{tenant: $tenant, session_id: row.session_id}})
        ON CREATE SET c += {initial_properties("row.id", "row.owner")}
        WITH c, row, $now + row.offset AS tick WHERE c.id = row.id
        {_ADD_MESSAGES}
        WITH *, added[row.root] AS root, added[row.opening] AS opening, added[row.head] AS head
        SET c += {{
            title: row.title, metadata: row.metadata, revision: 1,
            created_at: coalesce(datetime(row.created_at), {moment("tick")}),
            updated_at: coalesce(datetime(row.updated_at), {moment("c.clock")}),
            head_id: head.id, active_count: row.active_count,
            first_message_at: root.timestamp, last_message_at: head.timestamp,
            first_preview: left(opening.content, {PREVIEW_LENGTH}),
            last_preview: left(head.content, {PREVIEW_LENGTH})
        }}
        {INDEX_TEXT}
        RETURN row.session_id AS created
    }}
    RETURN collect(created)"""


async def create(store: Store, trees: Sequence[NewTree]) -> set[str]:
    """The ids of the sessions made. One that exists is left as it is."""
    rows = await asyncio.to_thread(_tree_rows, trees)
    [(created,)] = await store.write(_CREATE, rows=rows, now=now())
    # The driver leaves its parameters in a cycle, where they would wait for the collector.
    rows.clear()
    await notices.post(store, created)
    return set(created)


async def extend(
    transaction: Store, session: Session, drafts: Sequence[Draft], mark: ImportMark
) -> None:
    """Add messages to a locked session, none of them on the active branch."""
    row = await asyncio.to_thread(_messages_row, drafts, mark, {})
    await transaction.write(
        f"""{CONVERSATION}
        WITH c, $row AS row, {NEXT_TICK} AS tick
        {_ADD_MESSAGES}
        WITH added, row UNWIND row.grafts AS graft
        MATCH (parent:Message {{id: graft[0]}}) WITH parent, added[graft[1]] AS child
        CREATE (parent)-[:NEXT_MESSAGE]->(child)
        SET child.parent_sequence = {parent_sequence("parent", "child.sequence")}""",
        conversation_id=session.conversation_id,
        row=row,
        now=now(),
    )
    row.clear()


async def set_heading(
    transaction: Store, session: Session, title: str | None, updated_at: Timestamp
) -> None:
    await transaction.write(
        f"""MATCH (c:Conversation {{id: $id}})
        SET c.title = $title, c.updated_at = datetime($time) {INDEX_TEXT}""",
        id=session.conversation_id,
        title=title,
        time=updated_at,
    )
    await notices.post(transaction, [session.id])


async def owners_and_marks(
    store: Store, ids: Sequence[str]
) -> dict[str, tuple[str | None, ImportMark]]:
    """The owner and the mark of each session that exists, whoever owns it."""
    [(rows,)] = await store.read(
        f"""UNWIND $ids AS id MATCH (c:Conversation {{tenant: $tenant, session_id: id}})
        USING INDEX SEEK c:Conversation(tenant, session_id)
        RETURN collect([id, c.user_identifier, {_MARK}])""",
        ids=ids,
    )
    return {session_id: (owner, ImportMark(**mark)) for session_id, owner, mark in rows}


async def stored_ids(store: Store, session: Session) -> list[tuple[str, str | None]]:
    """The id and external id of each of a session's messages."""
    [(rows,)] = await store.read(
        """MATCH (:Conversation {id: $id})-[:HAS_MESSAGE]->(m) WHERE m.tenant = $tenant
        RETURN collect([m.id, m.external_id])""",
        id=session.conversation_id,
    )
    return [(message_id, external_id) for message_id, external_id in rows]


async def imported_before(store: Store, session: Session) -> Callable[[str], bool]:
    """Tells whether an import ever stored a message with a key, which may be deleted by now."""
    [(lists,)] = await store.read(
        """MATCH (c:Conversation {id: $id})-[earlier:IMPORTED]->(c) WHERE c.tenant = $tenant
        RETURN collect(earlier.keys)""",
        id=session.conversation_id,
    )
    joined = b"".join(lists)
    hashes = {joined[at : at + _KEY_BYTES] for at in range(0, len(joined), _KEY_BYTES)}
    return lambda key: _hashed(key) in hashes


def _hashed(key: str) -> bytes:
    return hashlib.blake2b(key.encode(), digest_size=_KEY_BYTES).digest()


async def taken_ids(store: Store, ids: Sequence[str]) -> set[str]:
    """Message ids are unique in the whole database, so this looks at every tenant."""
    if not ids:
        return set()
    [(taken,)] = await store.read(
        "UNWIND $ids AS id MATCH (m:Message {id: id}) RETURN collect(id)", ids=ids
    )
    return set(taken)


def _tree_rows(trees: Sequence[NewTree]) -> list[dict[str, object]]:
    rows, offset = {}, 0
    for tree in trees:
        conversation_id = str(uuid4())
        with_text = (place for place in tree.active if tree.drafts[place].message.content.strip())
        rows[tree.session_id] = {
            "id": conversation_id,
            "session_id": tree.session_id,
            "owner": tree.owner,
            "title": tree.title,
            "metadata": tree.metadata,
            "created_at": tree.created_at,
            "updated_at": tree.updated_at,
            "offset": offset,
            "root": tree.active[0] if tree.active else None,
            "opening": next(with_text, None),
            "head": tree.active[-1] if tree.active else None,
            "active_count": len(tree.active),
            **_messages_row(tree.drafts, tree.mark, dict.fromkeys(tree.active, conversation_id)),
        }
        offset += len(tree.drafts) + 1
    # Locks are taken in key order.
    return [rows[session_id] for session_id in sorted(rows)]


def _messages_row(
    drafts: Sequence[Draft], mark: ImportMark, active_in: dict[int, str]
) -> dict[str, object]:
    places: dict[str, int] = {}
    nodes, roots, links, grafts = [], [], [], []
    for place, (message_id, parent_id, sequence, message, sending, _) in enumerate(drafts):
        places[message_id] = place
        node = message_properties(message)
        node["id"], node["parent_id"] = message_id, parent_id
        node["sequence"], node["active_in"] = sequence, active_in.get(place)
        if sending:
            node.update(sending._asdict())
        nodes.append(node)
        if parent_id is None:
            roots.append(place)
        elif parent_id in places:
            links.append([places[parent_id], place])
        else:
            grafts.append([parent_id, place])
        above = drafts[places[parent_id]].sequence if parent_id in places else 0
        if above != sequence - 1:
            node["parent_sequence"] = above
    keys = b"".join(_hashed(draft.key) for draft in drafts if draft.key)
    return {
        "drafts": nodes,
        "roots": roots,
        "links": links,
        "grafts": grafts,
        "keys": [keys] if keys else [],
        "mark": asdict(mark),
    }
