"""Clearing a session: it is hidden at once, then deleted in batches that survive a restart."""

from itertools import accumulate
from uuid import uuid4

from convotree.records import Session
from convotree.store import derived, notices
from convotree.store.clock import TOUCH, now
from convotree.store.database import Database
from convotree.store.locks import locking
from convotree.store.scope import Store
from convotree.store.sessions import INDEX_TEXT, initial_properties

BATCH_SIZE = 1000
# Neo4j loads all that a transaction deletes, and a thousand large messages would fill its heap.
_BATCH_CHARACTERS = 16_000_000


async def hide(transaction: Store, session: Session, *, keep_session: bool) -> None:
    """Take a locked session out of sight. With `keep_session`, an empty one takes its place."""
    await derived.before_clear(transaction, session)
    await notices.post(transaction, [session.id])
    await transaction.write(
        f"""MATCH (old:Conversation {{id: $conversation_id}})
        WITH old,
            old {{.session_id, .title, .metadata, .created_at, .clock, .last_sequence}} AS kept
        REMOVE old:Conversation
        SET old:ClearedConversation, old = {{id: $conversation_id, tenant: $tenant}}
        WITH old, kept WHERE $keep_session
        CREATE (c:Conversation {{tenant: $tenant}})
        SET c += {initial_properties("$new_id", "$owner")}, c += kept
        {INDEX_TEXT} {TOUCH}
        FOREACH (user IN [(user:User)-[:HAS_CONVERSATION]->(old) | user] |
            CREATE (user)-[:HAS_CONVERSATION]->(c))""",
        conversation_id=session.conversation_id,
        keep_session=keep_session,
        new_id=str(uuid4()),
        owner=session.user_id,
        now=now(),
    )


async def purge_batch(store: Store, conversation_id: str) -> bool:
    """Delete some of a hidden session. True once nothing is left of it."""

    async def purge(transaction: Store) -> bool:
        rows = await transaction.write(
            f"""MATCH (c:ClearedConversation {{id: $conversation_id, tenant: $tenant}})
            {locking("c")}
            WITH c MATCH (c)-[:HAS_MESSAGE]->(m)
            RETURN m.id, coalesce(m.sizes[0] + m.sizes[1] + m.sizes[2], 0) LIMIT $size""",
            conversation_id=conversation_id,
            size=BATCH_SIZE,
        )
        taken_before = accumulate((size for _, size in rows), initial=0)
        ids = [
            message_id
            for (message_id, _), taken in zip(rows, taken_before, strict=False)
            if taken < _BATCH_CHARACTERS
        ]
        is_last = len(ids) == len(rows) < BATCH_SIZE
        await derived.before_delete(transaction, conversation_id, ids)
        await transaction.write(
            """CALL () { UNWIND $ids AS id MATCH (m:Message {id: id}) DETACH DELETE m }
            MATCH (c:ClearedConversation {id: $conversation_id, tenant: $tenant}) WHERE $is_last
            CALL (c) {
                MATCH (d:Deletion) WHERE d.conversation_id = c.id AND d.revision > 0 DELETE d
            }
            DETACH DELETE c""",
            conversation_id=conversation_id,
            ids=ids,
            is_last=is_last,
        )
        return is_last

    return await store.transaction(purge)


async def unpurged(database: Database) -> list[tuple[str, str]]:
    """The tenant and conversation id of every hidden session."""
    rows = await database.run(
        "MATCH (c:ClearedConversation) RETURN c.tenant, c.id", {}, repeatable=True
    )
    return [(tenant, conversation_id) for tenant, conversation_id in rows]
