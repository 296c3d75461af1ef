"""The reasoning traces that neo4j-agent-memory keeps for a session."""

from convotree.records import Session
from convotree.store.scope import Store


async def delete_reasoning(
    transaction: Store, session_id: str, session: Session | None, default_tenant: str = "default"
) -> None:
    """`session` is locked, or None when the caller has none of that id."""
