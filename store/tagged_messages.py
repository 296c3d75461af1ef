"""Finds the few messages that rare metadata can be on, by the tags in the keyword index."""

from convotree.store.indexes import index
from convotree.store.marks import waiting_in
from convotree.store.passages import KEYWORD_HITS
from convotree.store.scope import Store
from convotree.store.selection import Selection

_MANY = 1000

INDEXES = index("convotree_textless", "Message", "tenant", "textless", "short_metadata")

_STREAMING = """MATCH (m:Message) USING INDEX SEEK m:Message(streaming_since)
    WHERE m.streaming_since > 0"""
_TEXTLESS = """MATCH (m:Message) USING INDEX SEEK m:Message(tenant, textless, short_metadata)
    WHERE m.tenant = $tenant AND m.textless = true AND m.short_metadata IS NOT NULL"""
_UNTAGGED = (_STREAMING, waiting_in("keywords", "failed_at"), waiting_in("keywords"), _TEXTLESS)

# Reads take no locks. A message can gain its tags meanwhile or lose them, so those without any are
# sought on both sides of the tags.
_SOURCES = " UNION ALL ".join(
    f"{match} RETURN m" for match in (*_UNTAGGED, f"{KEYWORD_HITS} YIELD node AS m", *_UNTAGGED)
)


async def few(store: Store, selection: Selection) -> list[str] | None:
    """Ids among which are all that pass a filter which needs metadata. None if they are many."""
    [(ids,)] = await store.read(
        f"""CALL () {{ {_SOURCES} }} WITH m LIMIT $many WITH collect(m) AS found
        RETURN CASE WHEN size(found) < $many THEN COLLECT {{
            UNWIND found AS each WITH coalesce([(each)<-[:HAS_PASSAGE]-(m) | m][0], each) AS m
            WHERE m.tenant = $tenant AND m.short_metadata IS NOT NULL RETURN DISTINCT m.id
        }} END""",
        lucene=selection.lucene(store.tenant),
        many=_MANY,
        options={"limit": _MANY},
    )
    return None if ids is None else list(ids)
