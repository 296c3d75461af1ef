"""What has happened to a session since a version. It is read from the tree as it is now, so it
never holds deleted or overwritten text."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from convotree.records import Message, Session
from convotree.store.branches import STORED
from convotree.store.groups import SELECTED_SIZE, read_groups
from convotree.store.locks import LOCK
from convotree.store.portions import portion_length
from convotree.store.rows import SESSION_ROW, session_from
from convotree.store.scope import VISIBLE, Store

PART_MESSAGES = 500
_PART_CHARACTERS = 200_000
_MOST_DELETED_IDS = 10_000


class Version(NamedTuple):
    """Its holder has every message up to `sequence`, as it was at `revision` or later."""

    conversation_id: str
    revision: int
    sequence: int

    @classmethod
    def of(cls, session: Session) -> Version:
        return cls(session.conversation_id, session.revision, session.last_sequence)


ABSENT = Version("", 0, 0)


@dataclass(frozen=True, slots=True)
class Change:
    version: Version
    reset: bool
    messages: Sequence[Message]
    deleted_ids: Sequence[str]
    session: Session | None
    has_more: bool = False


# The lock makes this one state of the tree. Without it a commit shows in the Conversation a moment
# before it shows in the indexes, and the version would cover a message that was not sent.
_SINCE = f"""
    MATCH (c:Conversation {{tenant: $tenant, session_id: $session_id}})
    USING INDEX SEEK c:Conversation(tenant, session_id) WHERE {VISIBLE}
    {LOCK}
    WITH c, COLLECT {{
        MATCH (d:Deletion) USING INDEX SEEK d:Deletion(conversation_id, revision)
        WHERE d.conversation_id = $conversation_id AND d.revision > $revision
        UNWIND d.message_ids AS id RETURN id LIMIT {_MOST_DELETED_IDS + 1}
    }} AS deleted
    WITH c, deleted, c.id = $conversation_id AND size(deleted) <= {_MOST_DELETED_IDS}
        AND coalesce(c.replay_floor, 0) <= $revision <= c.revision AS continues
    WITH c, deleted, continues, CASE WHEN continues THEN $sequence ELSE 0 END AS held
    WITH c, deleted, continues, COLLECT {{
        MATCH (m:Message) USING INDEX SEEK m:Message(conversation_id, changed_in)
        WHERE m.conversation_id = $conversation_id AND m.changed_in > $revision
        WITH m WHERE m.sequence <= held
        RETURN m ORDER BY m.sequence LIMIT $part + 1
    }} + COLLECT {{
        {STORED} AND m.sequence > held
        RETURN m ORDER BY m.conversation_id, m.sequence LIMIT $part + 1
    }} AS due
    WITH *, {portion_length("due[..$part]", SELECTED_SIZE, _PART_CHARACTERS)} AS taken
    UNWIND CASE taken WHEN 0 THEN [null] ELSE due[..taken] END AS m
    WITH [continues, taken < size(due), CASE WHEN continues THEN deleted ELSE [] END] AS slot, c, m
"""


async def since(store: Store, session_id: str, version: Version) -> Change:
    """The change that leads from `version` to the present, or the first part of a large one."""
    groups = await read_groups(
        store, _SINCE, SESSION_ROW, session_id=session_id, part=PART_MESSAGES, **version._asdict()
    )
    if not groups:
        return Change(ABSENT, True, (), (), None)
    [((continues, has_more, deleted_ids), row, messages)] = groups
    messages.sort(key=attrgetter("sequence"))
    session = session_from(row)
    reached = Version.of(session)
    if has_more:
        # All that lies beyond this part then counts as new, so a part is a version like any other.
        reached = reached._replace(sequence=messages[-1].sequence)
    return Change(reached, not continues, messages, deleted_ids, session, has_more)


async def settled(store: Store, conversation_ids: Sequence[str]) -> list[None]:
    """Wait until each commit that shows in these Conversations shows in the indexes too."""
    await store.read(
        f"""UNWIND $ids AS id MATCH (c:Conversation {{id: id}}) WHERE {VISIBLE}
        WITH c ORDER BY c.session_id {LOCK} RETURN count(c)""",
        ids=conversation_ids,
    )
    return [None] * len(conversation_ids)
