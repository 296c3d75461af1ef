"""What a search must know before it asks the indexes, in one round trip."""

from collections.abc import Sequence
from dataclasses import dataclass

from convotree.store import spaces
from convotree.store.backlog import marked
from convotree.store.marks import StageName
from convotree.store.passages import KEYWORD_HITS
from convotree.store.scope import Store
from convotree.store.selection import SESSION_FILTERS, Selection
from convotree.store.spaces import Space
from convotree.store.tags import tag

_SMALL_BACKLOG = 2000
_HAS_OTHER_TENANTS = " OR ".join(
    f"""EXISTS {{
        MATCH (other:Conversation) USING INDEX SEEK other:Conversation(tenant, session_id)
        WHERE other.tenant {side} $tenant AND other.session_id IS NOT NULL
    }}"""
    for side in "<>"
)
_SPEAKER = f"COLLECT {{ {KEYWORD_HITS} YIELD node RETURN node.speaker }}[0]"


@dataclass(frozen=True, slots=True)
class Readiness:
    now: int
    """By the database's clock."""
    unindexed: int
    awaited: int
    """Those of the unindexed that were written before the search began, and have not failed."""
    space: Space | None
    speaker: str | None
    has_other_tenants: bool


async def look(
    store: Store,
    selection: Selection,
    stages: Sequence[StageName],
    awaited: Sequence[StageName],
    since: int | None,
    speakers: Sequence[str],
) -> Readiness:
    """Counts the messages that wait in `stages`, and finds one of `speakers` who does speak."""
    is_awaited = " OR ".join(
        f"m.{stage}_due <= coalesce($since, timestamp()) AND m.{stage}_error IS NULL"
        for stage in awaited
    )
    is_selected = f"EXISTS {{ (m)<-[:HAS_MESSAGE]-(c:Conversation) WHERE {SESSION_FILTERS} }}"
    counts = f"count(m) AS unindexed, count(CASE WHEN {is_awaited} THEN 1 END) AS awaited"
    given = {**selection.parameters(), "since": since}
    [(seen, now, unindexed, waiting, space, speaker, has_others)] = await store.read(
        f"""{marked(stages)} WITH m LIMIT {_SMALL_BACKLOG}
        WITH CASE WHEN {is_selected} THEN m END AS m
        WITH count(*) AS seen, {counts}
        RETURN seen, timestamp(), unindexed, awaited,
            COLLECT {{ {spaces.RECORD} RETURN {spaces.CURRENT} }}[0],
            {_SPEAKER if speakers else "null"}, {_HAS_OTHER_TENANTS}""",
        **given,
        **_speaker_parameters(store, selection, speakers),
    )
    if seen == _SMALL_BACKLOG:
        # In a large backlog, one user's or session's own messages are the fewer to go through.
        is_marked = " OR ".join(f"m.{stage}_due IS NOT NULL" for stage in stages)
        messages = (
            f"{selection.sessions()} MATCH (c)-[:HAS_MESSAGE]->(m) WHERE {is_marked}"
            if selection.user_id or selection.session_id
            else f"{marked(stages)} WITH m WHERE {is_selected}"
        )
        [(unindexed, waiting)] = await store.read(f"{messages} RETURN {counts}", **given)
    return Readiness(now, unindexed, waiting, space and Space(*space), speaker, has_others)


async def any_speaker(store: Store, selection: Selection, speakers: Sequence[str]) -> str | None:
    parameters = _speaker_parameters(store, selection, speakers)
    [(speaker,)] = await store.read(f"RETURN {_SPEAKER}", **parameters)
    return str(speaker) if speaker else None


def _speaker_parameters(
    store: Store, selection: Selection, speakers: Sequence[str]
) -> dict[str, object]:
    within = Selection(selection.user_id, selection.session_id).lucene(store.tenant)
    tags = " ".join(tag("speaker", speaker) for speaker in speakers)
    return {"lucene": f"{within} +tags:({tags})", "options": {"limit": 1}}
