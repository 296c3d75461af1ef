"""How much background work is left, as a caller may see it."""

from collections.abc import Sequence
from typing import NamedTuple

from convotree.store.marks import STAGES, StageName, waiting_in
from convotree.store.scope import VISIBLE, Store

INDEXING: tuple[StageName, ...] = ("keywords", "embedding")
"""In the order in which a message passes them, so that a count cannot miss one in between."""

_IS_VISIBLE = f"EXISTS {{ (m)<-[:HAS_MESSAGE]-(c:Conversation) WHERE {VISIBLE} }}"

# A message can wait in both stages, which only its node tells, so the shorter queue's are read.
_KEYWORDS, _EMBEDDING = map(waiting_in, INDEXING)
_TO_INDEX = f"""CASE
    WHEN NOT EXISTS {{ {_EMBEDDING} }} OR EXISTS {{ {_KEYWORDS} RETURN m SKIP 1000 }}
    THEN COUNT {{ {_KEYWORDS} }} + COUNT {{ {_EMBEDDING} AND m.keywords_due IS NULL }}
    ELSE COUNT {{ {_KEYWORDS} AND m.embedding_due IS NULL }} + COUNT {{ {_EMBEDDING} }}
END"""


class Backlog(NamedTuple):
    indexing: int
    extraction: int
    failed: int
    last_error: str | None


def marked(stages: Sequence[StageName], mark: str = "due", condition: str = "true") -> str:
    """A subquery that yields each of the tenant's messages `m` with that mark in any stage."""
    parts = (
        f"{waiting_in(stage, mark)} AND {condition.replace('STAGE', stage)} RETURN m"
        for stage in stages
    )
    return f"CALL () {{ {' UNION '.join(parts)} }}"


async def of_caller(store: Store) -> Backlog:
    def count(messages: str) -> str:
        return f"COUNT {{ {messages} WITH m WHERE {_IS_VISIBLE} RETURN m }}"

    latest_errors = " UNION ALL ".join(
        f"""{waiting_in(stage, "failed_at")} AND {_IS_VISIBLE}
        WITH m ORDER BY m.tenant DESC, m.{stage}_failed_at DESC LIMIT 1
        RETURN m.{stage}_failed_at AS at, m.{stage}_error AS error"""
        for stage in STAGES
    )
    [(waiting, failed, error)] = await store.read(
        f"""RETURN
            CASE WHEN $user IS NULL AND NOT EXISTS {{ (:ClearedConversation {{tenant: $tenant}}) }}
                THEN [{_TO_INDEX}, COUNT {{ {waiting_in("entities")} }}]
                ELSE [{count(marked(INDEXING))}, {count(marked(["entities"]))}]
            END,
            {count(marked(STAGES, "failed_at", "m.STAGE_due IS NULL"))},
            COLLECT {{ CALL () {{ {latest_errors} }} RETURN error ORDER BY at DESC }}[0]"""
    )
    return Backlog(waiting[0], waiting[1], failed, error)


async def among(store: Store, ids: Sequence[str]) -> tuple[int, str | None]:
    """How many of these messages wait for indexing, and why one of them failed."""
    [(waiting, error)] = await store.read(
        """UNWIND $ids AS id MATCH (m:Message {id: id}) WHERE m.tenant = $tenant
            AND EXISTS { (m)<-[:HAS_MESSAGE]-(:Conversation) }
        RETURN count(coalesce(m.keywords_due, m.embedding_due)),
            max(coalesce(m.keywords_error, m.embedding_error))""",
        ids=ids,
    )
    return waiting, error
