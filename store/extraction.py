"""What extraction reads: which messages are left, and what those around them mention."""

from collections.abc import Sequence
from typing import NamedTuple

from convotree.store.branches import STORED
from convotree.store.scope import CONVERSATION, VISIBLE, Store

_NEARBY_MESSAGES = 100
_REMAINING = f"""{CONVERSATION} WHERE {VISIBLE}
    {STORED} AND m.sequence > $after AND m.sequence <= $up_to
        AND m.streaming_since IS NULL AND NOT ($skip_existing
            AND coalesce(m.extracted_for = coalesce(c.user_identifier, $owner, ''), false))"""


class JobMessages(NamedTuple):
    """The messages of one job."""

    conversation_id: str
    up_to: int
    owner: str | None
    skip_existing: bool


class Remaining(NamedTuple):
    id: str
    sequence: int
    length: int


async def count(store: Store, selection: JobMessages) -> int:
    [(total,)] = await store.read(f"{_REMAINING} RETURN count(m)", after=0, **selection._asdict())
    return int(total)


async def remaining(
    store: Store, selection: JobMessages, after: int, limit: int
) -> list[Remaining]:
    rows = await store.read(
        f"""{_REMAINING} WITH m ORDER BY m.conversation_id, m.sequence LIMIT $limit
        RETURN m.id, m.sequence, coalesce(m.sizes[0], 0)""",
        after=after,
        limit=limit,
        **selection._asdict(),
    )
    return [Remaining(*row) for row in rows]


async def errors(store: Store, ids: Sequence[str]) -> list[str]:
    """Why extraction failed, for each of these messages on which it did."""
    [(reasons,)] = await store.read(
        "UNWIND $ids AS id MATCH (m:Message {id: id}) RETURN collect(m.entities_error)", ids=ids
    )
    return list(reasons)


async def left_to_jobs(store: Store, ids: Sequence[str]) -> set[str]:
    """Those that only a job can have queued: read before, or added with extraction off."""
    [(found,)] = await store.read(
        """UNWIND $ids AS id MATCH (m:Message {id: id})
        WHERE m.skip_entities OR m.extracted_for IS NOT NULL RETURN collect(id)""",
        ids=ids,
    )
    return set(found)


async def types_nearby(
    store: Store, names: Sequence[tuple[str, str]]
) -> dict[tuple[str, str], str]:
    """For a message id and a name, the type of that name's nearest mention in the session.

    The message's own is the nearest of all, so a second run changes nothing.
    """
    if not names:
        return {}
    rows = await store.read(
        f"""UNWIND $names AS name MATCH (given:Message {{id: name[0]}})
        CALL (given, name) {{
            MATCH (m:Message) USING INDEX SEEK m:Message(conversation_id, sequence)
            WHERE m.conversation_id = given.conversation_id
                AND m.sequence >= given.sequence - {_NEARBY_MESSAGES}
                AND m.sequence <= given.sequence + {_NEARBY_MESSAGES}
            MATCH (m)-[said:MENTIONS]->(e) WHERE name[1] IN said.spellings
            RETURN e.type AS type ORDER BY abs(m.sequence - given.sequence), type LIMIT 1
        }}
        RETURN name[0], name[1], type""",
        names=names,
    )
    return {(message_id, name): kind for message_id, name, kind in rows}
