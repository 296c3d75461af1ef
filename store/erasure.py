"""What erasure needs beyond clearing: finding its sessions, and what names them elsewhere."""

from convotree.store import entities, mentions, tallies
from convotree.store.scope import Store


async def own_sessions(store: Store) -> list[str]:
    """By an index whose keys never change, since a scan can miss a row that moves."""
    [(ids,)] = await store.read(
        """MATCH (c:Conversation)
        USING INDEX SEEK c:Conversation(tenant, user_identifier, created_at, session_id)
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


async def forget_own_entities(transaction: Store, most: int) -> mentions.Removed:
    """Delete some of the user's entities. The least mentioned go first, with their relations."""
    await mentions.lock(transaction)
    [removed] = await transaction.write(
        f"""{entities.ranked({"tenant": "$tenant", "owner": "$user"}, "DESC")} LIMIT $most
        CALL (e) {{ MATCH (e)<-[:MENTIONS]-(m) REMOVE m.extracted_for }}
        {tallies.BEFORE_DELETE}
        OPTIONAL MATCH (e)-[r:RELATED_TO]-()
        WITH collect(DISTINCT e) AS doomed, count(DISTINCT r) AS relations
        FOREACH (e IN doomed | DETACH DELETE e)
        RETURN size(doomed), relations""",
        most=most,
    )
    return mentions.Removed(*removed)


async def forget_jobs_of_session(transaction: Store, session_id: str, is_visible: bool) -> None:
    """Of a session that a user cannot see, only that user's own jobs are deleted."""
    await transaction.write(
        """MATCH (j:Job) USING INDEX SEEK j:Job(tenant, session_id)
        WHERE j.tenant = $tenant AND j.session_id = $id
            AND ($is_visible OR $user IS NULL OR j.user_identifier = $user)
        DETACH DELETE j""",
        id=session_id,
        is_visible=is_visible,
    )


async def forget_user(store: Store, is_adopter: bool) -> None:
    """The user's jobs, and neo4j-agent-memory's node for them unless other data hangs on it.

    A job is also the user's if it extracts for them from a session that has no owner.
    """
    await store.write(
        """CALL () {
            MATCH (j:Job) WHERE j.tenant = $tenant AND j.id IS NOT NULL
                AND (j.user_identifier = $user OR j.for_user = $user)
            CALL (j) {
                MATCH (:Conversation {tenant: $tenant, session_id: j.session_id})
                    -[:HAS_MESSAGE]->(m {extracted_for: $user})
                REMOVE m.extracted_for
            }
            DETACH DELETE j
        }
        MATCH (u:User {identifier: $user}) WHERE $is_adopter AND NOT EXISTS { (u)--() } DELETE u""",
        is_adopter=is_adopter,
    )
