"""The reasoning traces that neo4j-agent-memory keeps for a session."""

from convotree.records import Session
from convotree.store import adoption
from convotree.store.scope import Store


async def delete_reasoning(
    transaction: Store, session_id: str, session: Session | None, default_tenant: str
) -> None:
    """`session` is locked, or None when the caller has none of that id.

    Traces have no tenant, so they are the adopter's. Until there is one, the default tenant may
    delete those of sessions that it has.
    """
    adopter = await adoption.adopter(transaction)
    if (adopter or default_tenant) != transaction.tenant:
        return
    if session is None and (adopter is None or transaction.user is not None):
        return
    await transaction.write(
        """MATCH (trace:ReasoningTrace {session_id: $session_id})
        OPTIONAL MATCH (trace)-[:HAS_STEP]->(step:ReasoningStep)
        OPTIONAL MATCH (step)-[:USES_TOOL]->(call:ToolCall)
        DETACH DELETE trace, step, call""",
        session_id=session_id,
    )
