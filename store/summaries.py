"""Stored summaries: the one that `Session.summary` shows, and a few that later ones build on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from convotree.records import Session, Timestamp
from convotree.store.branches import ACTIVE, EACH_BRANCH, Branch, runs_of
from convotree.store.entities import ENTITY_VISIBLE
from convotree.store.locks import LOCK
from convotree.store.messages import EACH_CONVERSATION
from convotree.store.scope import CONVERSATION, VISIBLE, Store

BUILT_IN = "built-in"
_KEPT_UNPUBLISHED = 4
_KEY_ENTITIES = 10

_STORED_ENTITIES = f"UNWIND s.entity_ids AS id MATCH (e:Entity {{id: id}}) WHERE {ENTITY_VISIBLE}"
_ROW = f"""[
    s.id, c.session_id, s.text, s.message_count, s.starts_at, s.ends_at,
    COLLECT {{ {_STORED_ENTITIES} RETURN e.name }},
    s.topics, s.generated_at, s.generated_by,
    s.is_outdated OR s.head_id <> coalesce(c.head_id, '')
]"""


class TimeRange(NamedTuple):
    start: Timestamp
    end: Timestamp


@dataclass(slots=True)
class Summary:
    id: str
    session_id: str
    summary: str
    message_count: int
    starts_at: Timestamp | None
    ends_at: Timestamp | None
    key_entities: list[str]
    key_topics: list[str]
    generated_at: Timestamp
    generated_by: str
    is_stale: bool

    @property
    def time_range(self) -> TimeRange | None:
        return TimeRange(self.starts_at, self.ends_at) if self.starts_at and self.ends_at else None


@dataclass(slots=True)
class Draft:
    """A summary with what is needed to go on from it."""

    summary: Summary
    max_tokens: int
    with_entities: bool
    runs: list[int]
    """The sequences covered, as the first and last of each unbroken run."""
    digest: str

    @property
    def last_sequence(self) -> int:
        return self.runs[-1] if self.runs else 0


class KeyEntities(NamedTuple):
    names: dict[str, str]
    """By id, most mentioned first."""
    pending: int = 0
    """Messages of the range that wait for extraction."""
    tally_revision: int | None = None
    """They hold while the session's tally has this revision. With None they are counted again."""


async def published(store: Store, conversation_ids: Sequence[str]) -> list[Summary | None]:
    rows = await store.read(
        f"""{EACH_CONVERSATION} MATCH (c)-[:HAS_SUMMARY]->(s {{is_published: true}})
        RETURN slot, {_ROW}""",
        keys=conversation_ids,
    )
    found = {slot: Summary(*row) for slot, row in rows}
    return [found.get(slot) for slot in range(len(conversation_ids))]


async def furthest(
    store: Store, session: Session, like: Draft, span: tuple[int, int]
) -> Draft | None:
    """The summary, made as `like` will be, that covers most of the active branch's `span`."""
    rows = await store.read(
        f"""MATCH (c:Conversation {{id: $id}})-[:HAS_SUMMARY]->(s) WHERE {VISIBLE}
            AND s.generated_by = $generated_by AND s.max_tokens = $max_tokens
            AND s.runs[0] = $span[0] AND s.runs[-1] <= $span[1]
            AND EXISTS {{ (:Message {{id: s.head_id, active_in: c.id}}) }}
        WITH c, s ORDER BY s.runs[-1] DESC, s.with_entities = $with_entities DESC LIMIT 1
        RETURN {_ROW}, s.max_tokens, s.with_entities, s.runs, s.digest""",
        id=session.conversation_id,
        generated_by=like.summary.generated_by,
        max_tokens=like.max_tokens,
        with_entities=like.with_entities,
        span=list(span),
    )
    return Draft(Summary(*rows[0][0]), *rows[0][1:]) if rows else None


async def openings(store: Store, branches: Sequence[Branch]) -> list[list[tuple[str, int]]]:
    """For each branch, what models have written of a start of it, and up to which sequence."""
    rows = await store.read(
        f"""{EACH_BRANCH} MATCH (c)-[:HAS_SUMMARY]->(s {{is_from_root: true}})
        MATCH (last:Message {{id: s.head_id}})
        WHERE s.generated_by <> $built_in AND CASE WHEN runs IS NULL THEN last.active_in IS NOT NULL
            ELSE any(run IN runs WHERE run[0] <= last.sequence < run[1]) END
        RETURN slot, s.text, last.sequence ORDER BY last.sequence DESC, s.generated_at DESC""",
        keys=[branch.conversation_id for branch in branches],
        runs=runs_of(branches),
        built_in=BUILT_IN,
    )
    found: list[list[tuple[str, int]]] = [[] for _ in branches]
    for slot, text, sequence in rows:
        found[slot].append((text, sequence))
    return found


async def key_entities(
    store: Store, session: Session, span: tuple[int, int], summary_id: str
) -> KeyEntities:
    """Those of the stored summary if they still hold, or else counted in the span."""
    # Locked, or a commit that is under way could show its revision before its mentions.
    rows = await store.write(
        f"""MATCH (c:Conversation {{id: $id}}) WHERE {VISIBLE} {LOCK}
        OPTIONAL MATCH (t:Tally {{conversation_id: c.id}})
        WITH c, coalesce(t.revision, 0) AS revision
        OPTIONAL MATCH (c)-[:HAS_SUMMARY]->(s {{id: $summary_id, tally_revision: revision}})
        RETURN revision, s IS NOT NULL, COLLECT {{ {_STORED_ENTITIES} RETURN [e.id, e.name] }}""",
        id=session.conversation_id,
        summary_id=summary_id,
    )
    revision, still_hold, stored = rows[0] if rows else (None, False, [])
    if still_hold:
        return KeyEntities(dict(stored), 0, revision)
    # Not collected once for both: Neo4j would count that list again for each entity that it sorts.
    covered = f"{ACTIVE} AND m.sequence >= $span[0] AND m.sequence <= $span[1]"
    rows = await store.read(
        f"""MATCH (c:Conversation {{id: $id}}) WHERE {VISIBLE}
        RETURN COUNT {{ {covered} AND m.entities_due IS NOT NULL }}, COLLECT {{
            {covered} MATCH (m)-[:MENTIONS]->(e)
            WITH e, count(*) AS mentions WHERE {ENTITY_VISIBLE}
            RETURN [e.id, e.name] ORDER BY mentions DESC, e.name LIMIT {_KEY_ENTITIES}
        }}, EXISTS {{ {covered} AND m.status = 'streaming' }}""",
        id=session.conversation_id,
        span=list(span),
    )
    pending, names, is_streaming = rows[0] if rows else (0, [], False)
    # The end of a stream queues its message, and the next call is to wait for that.
    return KeyEntities(dict(names), pending, None if is_streaming else revision)


async def save(
    store: Store, session: Session, draft: Draft, entities: KeyEntities, publish: bool
) -> bool:
    """Whether the summary is current. It is stored only if its messages are as in `session`."""
    summary = draft.summary
    properties: dict[str, Any] = {
        "tenant": store.tenant,
        "text": summary.summary,
        "topics": summary.key_topics,
        "head_id": session.head_id or "",
        "is_from_root": summary.message_count == session.active_count,
        **{
            name: getattr(draft, name) for name in ("max_tokens", "with_entities", "runs", "digest")
        },
        **{
            name: getattr(summary, name)
            for name in ("message_count", "starts_at", "ends_at", "generated_at", "generated_by")
        },
    }
    rows = await store.write(
        f"""{CONVERSATION} WHERE {VISIBLE} {LOCK}
        WITH c WHERE CASE WHEN c.revision = $revision THEN true ELSE $new.message_count = COUNT {{
            {ACTIVE} AND m.sequence >= $new.runs[0] AND m.sequence <= $new.runs[-1]
            AND coalesce(m.changed_in, 0) <= $revision
        }} AND EXISTS {{
            (:Message {{id: $new.head_id, active_in: c.id, sequence: $new.runs[-1]}})
        }} END
        MERGE (c)-[:HAS_SUMMARY]->(s:Summary {{id: $id}})
        ON CREATE SET s += $new, s.is_published = false
        SET s.entity_ids = $entity_ids, s.tally_revision = $tally_revision, s.is_outdated = false
        WITH c, s
        CALL (c, s) {{
            MATCH (c)-[:HAS_SUMMARY]->(each) WHERE $publish SET each.is_published = (each = s)
        }}
        CALL (c) {{
            MATCH (c)-[:HAS_SUMMARY]->(old {{is_published: false}})
            WITH old ORDER BY old.is_from_root DESC, old.generated_at DESC SKIP {_KEPT_UNPUBLISHED}
            DETACH DELETE old
        }}
        RETURN $new.head_id = coalesce(c.head_id, '')""",
        conversation_id=session.conversation_id,
        revision=session.revision,
        id=summary.id,
        new=properties,
        entity_ids=list(entities.names),
        tally_revision=entities.tally_revision,
        publish=publish,
    )
    return bool(rows and rows[0][0])


async def withdraw(transaction: Store, conversation_id: str, ids: Sequence[str]) -> None:
    """Delete each summary that covers one of these locked messages."""
    await transaction.write(
        """MATCH (:Conversation {id: $conversation_id})-[:HAS_SUMMARY]->(s)
        WITH collect(s) AS summaries WHERE summaries <> []
        WITH summaries, COLLECT { UNWIND $ids AS id MATCH (m:Message {id: id}) RETURN m } AS changed
        UNWIND summaries AS s
        SET s.is_outdated = s.is_outdated
            OR any(m IN changed WHERE m.active_in IS NOT NULL AND m.sequence < s.runs[0])
        WITH s WHERE any(m IN changed WHERE any(run IN range(0, size(s.runs) - 1, 2)
            WHERE s.runs[run] <= m.sequence <= s.runs[run + 1]))
        DETACH DELETE s""",
        conversation_id=conversation_id,
        ids=ids,
    )


async def withdraw_all(transaction: Store, conversation_id: str) -> int:
    [(count,)] = await transaction.write(
        """MATCH (:Conversation {id: $conversation_id, tenant: $tenant})-[:HAS_SUMMARY]->(s)
        DETACH DELETE s RETURN count(*)""",
        conversation_id=conversation_id,
    )
    return int(count)
