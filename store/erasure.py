"""What erasure needs beyond clearing: finding its sessions, and what names them elsewhere."""

import json

from convotree.store.scope import Store


async def own_sessions(store: Store) -> list[str]:
    """By an index whose keys never change, since a scan can miss a row that moves."""
    [(ids,)] = await store.read(
        """MATCH (c:Conversation)
        USING INDEX c:Conversation(tenant, user_identifier, created_at, session_id)
        WHERE c.tenant = $tenant AND c.user_identifier = $user
            AND c.created_at IS NOT NULL AND c.session_id IS NOT NULL
        RETURN collect(c.session_id)"""
    )
    return list(ids)


async def mentioning(transaction: Store, conversation_id: str, most: int) -> list[str]:
    """The ids of some messages that mention an entity."""
    [(ids,)] = await transaction.read(
        """MATCH (:Conversation {id: $id, tenant: $tenant})-[:HAS_MESSAGE]->(m)
        WHERE EXISTS { (m)-[:MENTIONS]->() } WITH m LIMIT $most RETURN collect(m.id)""",
        id=conversation_id,
        most=most,
    )
    return list(ids)


async def forget_jobs_of_session(transaction: Store, session_id: str, is_visible: bool) -> None:
    """Of a session that a user cannot see, only that user's own jobs are deleted."""
    await transaction.write(
        """MATCH (j:Job) WHERE j.tenant = $tenant AND j.id IS NOT NULL AND j.session_id = $id
            AND ($is_visible OR $user IS NULL OR j.user_identifier = $user)
        DETACH DELETE j""",
        id=session_id,
        is_visible=is_visible,
    )


async def forget_user(transaction: Store, is_adopter: bool) -> None:
    """The user's jobs, and neo4j-agent-memory's node for them unless other data hangs on it.

    A job is also the user's if it extracts for them from a session that has no owner.
    """
    await transaction.write(
        """CALL () {
            MATCH (j:Job) WHERE j.tenant = $tenant AND j.id IS NOT NULL
                AND (j.user_identifier = $user OR j.arguments CONTAINS $as_argument)
            CALL (j) {
                MATCH (:Conversation {tenant: $tenant, session_id: j.session_id})
                    -[:HAS_MESSAGE]->(m {extracted_for: $user})
                REMOVE m.extracted_for
            }
            DETACH DELETE j
        }
        MATCH (u:User {identifier: $user}) WHERE $is_adopter AND NOT EXISTS { (u)--() } DELETE u""",
        is_adopter=is_adopter,
        as_argument=f", {json.dumps(transaction.user)}, ",
    )
