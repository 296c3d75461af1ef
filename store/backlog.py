"""How much background work is left, as a caller may see it."""

from collections.abc import Sequence
from typing import NamedTuple

from convotree.store.marks import STAGES, StageName, waiting_in
from convotree.store.scope import VISIBLE, Store

INDEXING: tuple[StageName, ...] = ("keywords", "embedding")
"""In the order in which a message passes them, so that a count cannot miss one in between."""

_IS_VISIBLE = f"EXISTS {{ (m)<-[:HAS_MESSAGE]-(c:Conversation) WHERE {VISIBLE} }}"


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
    waiting = await _in_indexes(store) if store.user is None else None
    latest_errors = " UNION ALL ".join(
        f"""{waiting_in(stage, "failed_at")} AND {_IS_VISIBLE}
        WITH m ORDER BY m.tenant DESC, m.{stage}_failed_at DESC LIMIT 1
        RETURN m.{stage}_failed_at AS at, m.{stage}_error AS error"""
        for stage in STAGES
    )
    # Otherwise each message is asked whether the caller may see it.
    visible = [] if waiting else [marked(INDEXING), marked(["entities"])]
    counts = ", ".join(
        f"COUNT {{ {messages} WITH m WHERE {_IS_VISIBLE} RETURN m }}"
        for messages in (*visible, marked(STAGES, "failed_at", "m.STAGE_due IS NULL"))
    )
    [row] = await store.read(
        f"""RETURN {counts},
            COLLECT {{ CALL () {{ {latest_errors} }} RETURN error ORDER BY at DESC }}[0]"""
    )
    return Backlog(*(*(waiting or ()), *row))


async def _in_indexes(store: Store) -> tuple[int, int] | None:
    """The tenant's messages that wait for indexing and for extraction, unless some are hidden."""
    rows = await store.read(
        f"""OPTIONAL MATCH (c:ClearedConversation {{tenant: $tenant}})
        WITH count(c) AS hidden WHERE hidden = 0
        RETURN {", ".join(f"COUNT {{ {waiting_in(stage)} }}" for stage in STAGES)}"""
    )
    if not rows:
        return None
    waiting = dict(zip(STAGES, rows[0], strict=True))
    fewer, more = sorted(INDEXING, key=waiting.__getitem__)
    indexing = waiting[more]
    if waiting[fewer]:
        # A message can wait in both stages, which only its node tells.
        [(in_both,)] = await store.read(f"{waiting_in(fewer)} RETURN count(m.{more}_due)")
        indexing += max(0, waiting[fewer] - in_both)
    return indexing, waiting["entities"]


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
