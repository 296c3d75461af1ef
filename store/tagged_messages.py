"""Finds the few messages that rare metadata can be on, by the tags in the keyword index."""

from convotree.store.indexes import index
from convotree.store.marks import waiting_in
from convotree.store.passages import KEYWORD_HITS
from convotree.store.scope import Store
from convotree.store.selection import MAY_MATCH, Selection

_MANY = 250

INDEXES = index("convotree_textless", "Message", "tenant", "textless", "short_metadata")

_STREAMING = """MATCH (m:Message) USING INDEX SEEK m:Message(streaming_since)
    WHERE m.streaming_since > 0 AND m.tenant = $tenant"""
_TEXTLESS = f"""MATCH (m:Message) USING INDEX SEEK m:Message(tenant, textless, short_metadata)
    WHERE m.tenant = $tenant AND m.textless = true AND m.short_metadata IS NOT NULL
        AND {MAY_MATCH}"""
_WAITING = (_STREAMING, waiting_in("keywords", "failed_at"), waiting_in("keywords"))
_TAGGED = f"""{KEYWORD_HITS} YIELD node
    WITH coalesce([(node)<-[:HAS_PASSAGE]-(m) | m][0], node) AS m"""

# Nothing is locked. A message can gain its tags meanwhile or lose them, so those that wait for
# theirs are sought before and after.
_SOURCES = " UNION ALL ".join(
    f"{match} RETURN m" for match in (*_WAITING, _TEXTLESS, _TAGGED, *_WAITING)
)


async def few(store: Store, selection: Selection) -> list[str] | None:
    """Ids among which are all that pass a filter which needs metadata. None if they are many."""
    [(ids,)] = await store.read(
        f"""CALL () {{ {_SOURCES} }} WITH m LIMIT $many WITH collect(m) AS found
        RETURN CASE WHEN size(found) < $many THEN COLLECT {{
            UNWIND found AS m WITH m WHERE m.short_metadata IS NOT NULL RETURN DISTINCT m.id
        }} END""",
        **selection.parameters(),
        lucene=selection.lucene(store.tenant),
        many=_MANY,
        options={"limit": _MANY},
    )
    return None if ids is None else list(ids)
