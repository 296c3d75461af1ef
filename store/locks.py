"""Cypher has no statement that takes a lock, so a write that is undone at once stands for one."""


def locking(node: str) -> str:
    return f"SET {node}.locked = true REMOVE {node}.locked"


LOCK = f"""{locking("c")}
    WITH * WHERE c.revision IS NOT NULL"""
"""Lock the Conversation `c`, then drop the row if it was cleared while we waited.

Every writer does this before it reads anything. The second look is at `revision`, because Neo4j
would answer for `session_id` from the index lookup that it made before the lock.
"""
