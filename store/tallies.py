"""How often each session mentions each entity: `(:Tally)-[:TALLIES]->(:Entity)`.

The links hold what an index needs to rank a session's entities, and the node's `revision` rises
with each change to them. It is not the Conversation, because a writer that renames or erases an
entity holds the lock on the tenant's entities, and not those of all the sessions that name it.
"""

from collections.abc import Mapping, Sequence

from convotree.store.entities import sort_name
from convotree.store.indexes import link_index, unique
from convotree.store.scope import Store

INDEXES = {
    **unique("convotree_tally", "Tally", "conversation_id"),
    **link_index(
        "convotree_tally_rank", "TALLIES", "conversation_id", "rank", "sort_name", "entity_id"
    ),
}

COUNTED = "said.entity_id = e.id"
"""Whether the mention `said` of `e` is in its tally. The library's are not, until adopted."""

_REVISE = "SET t.revision = t.revision + 1"

BEFORE_RENAME = f"""CALL (e, spellings) {{
    WITH {sort_name("spellings[0]")} AS sort_name WHERE e.sort_name <> sort_name
    MATCH (e)<-[n:TALLIES]-(t) SET n.sort_name = sort_name {_REVISE}
}}"""
BEFORE_DELETE = f"CALL (e) {{ MATCH (e)<-[:TALLIES]-(t) {_REVISE} }}"


async def add(transaction: Store, ids: Sequence[str]) -> None:
    """Count these messages' new mentions, and give them the key that finds an entity's newest."""
    await transaction.write(
        f"""UNWIND $ids AS id MATCH (m:Message {{id: id}})
        CALL (m) {{ MATCH (m)-[said:MENTIONS]->(e) RETURN said, e }}
        WITH m, said, e WHERE e.tenant = $tenant AND NOT coalesce({COUNTED}, false)
        SET said += m {{entity_id: e.id, .timestamp, .sequence}}
        WITH m.conversation_id AS conversation_id, e, count(*) AS mentions
        MERGE (t:Tally {{conversation_id: conversation_id}})
        ON CREATE SET t.tenant = $tenant, t.revision = 0
        MERGE (t)-[n:TALLIES]->(e)
        ON CREATE SET n = e {{conversation_id, rank: 0, .sort_name, entity_id: e.id}}
        SET n.rank = n.rank - mentions
        WITH DISTINCT t {_REVISE}""",
        ids=ids,
    )


async def subtract(transaction: Store, kept: Mapping[str, object]) -> None:
    """Before mentions are deleted. `kept` is as in `mentions.retract`."""
    await transaction.write(
        f"""UNWIND keys($kept) AS id MATCH (m:Message {{id: id}})-[said:MENTIONS]->(e)
        WHERE {COUNTED} AND NOT e.id IN $kept[id][0]
        WITH m.conversation_id AS conversation_id, e, count(*) AS mentions
        MATCH (t:Tally {{conversation_id: conversation_id}})
        USING INDEX SEEK t:Tally(conversation_id)
        CALL (t, e, mentions) {{
            MATCH (t)-[n:TALLIES]->(e) SET n.rank = n.rank + mentions
            WITH n WHERE n.rank >= 0 DELETE n
        }}
        WITH DISTINCT t {_REVISE}""",
        kept=kept,
    )


async def drop_with_last(transaction: Store, conversation_id: str, ids: Sequence[str]) -> None:
    """If a cleared session has only these messages left. Sooner, the links could fill the heap."""
    await transaction.write(
        """MATCH (c:ClearedConversation {id: $id}) WHERE COUNT { (c)-[:HAS_MESSAGE]->() } <= $count
        MATCH (t:Tally {conversation_id: $id}) DETACH DELETE t""",
        id=conversation_id,
        count=len(ids),
    )
