"""Turns messages that name their parents into a session, and gives that session its id."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from convotree.errors import BadInputError
from convotree.formats.fields import JsonObject, session_metadata
from convotree.inputs import NewMessage, checked_timestamp, checked_title
from convotree.operations.imported import ImportedMessage, ImportedSession, digest
from convotree.records import Role, Timestamp
from convotree.settings.limits import Limits

_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


@dataclass(slots=True)
class Node:
    key: str
    parent_key: str | None
    message: NewMessage | None
    """None for a placeholder, whose children belong to the message above it."""


@dataclass(slots=True)
class Heading:
    """What a file says of a conversation as a whole."""

    source: str
    id: str | None
    rest: JsonObject
    title: str | None = None
    created: datetime | None = None
    updated: datetime | None = None


def opening(messages: Iterable[ImportedMessage]) -> str:
    """The first thing that the user said. It stays the same as a conversation grows."""
    said = (item.message for item in messages if item.message.role is Role.USER)
    return next((message.content for message in said if message.content), "")


def tree_session(
    limits: Limits, owner: str | None, heading: Heading, nodes: Sequence[Node], head: str | None
) -> ImportedSession:
    """`nodes` has siblings in their order, and parents anywhere."""
    messages, places = _parents_first(nodes)
    last = len(messages) - 1 if messages else None
    identity: tuple[object, ...] = (heading.id,)
    if not _UUID.fullmatch(heading.id or ""):
        # Any file may have a conversation "1".
        identity += (checked_timestamp(heading.created), opening(messages))
    if not heading.id:
        identity += (messages and messages[0].key,)
    place = places.get(head)
    return session_of(limits, owner, heading, identity, messages, last if place is None else place)


def session_of(
    limits: Limits,
    owner: str | None,
    heading: Heading,
    identity: Iterable[object],
    messages: list[ImportedMessage],
    head: int | None,
) -> ImportedSession:
    times = [item.message.timestamp for item in messages if item.message.timestamp]
    created = checked_timestamp(heading.created) or min(times, default=None)
    if created:
        _fill_times(messages, created)
    origin = {"source": heading.source} | ({"source_id": heading.id} if heading.id else {})
    return ImportedSession(
        id=f"{heading.source}-{digest(owner or '', *identity)}",
        user_id=owner,
        title=checked_title(limits, heading.title or None),
        metadata=session_metadata(limits, origin | heading.rest),
        created_at=created,
        updated_at=checked_timestamp(heading.updated) or max(times, default=created),
        messages=messages,
        head=head,
    )


def _fill_times(messages: Sequence[ImportedMessage], created: Timestamp) -> None:
    for item in messages:
        if not item.message.timestamp:
            above = created if item.parent is None else messages[item.parent].message.timestamp
            item.message.timestamp = above


def _parents_first(
    nodes: Sequence[Node],
) -> tuple[list[ImportedMessage], dict[str | None, int | None]]:
    """Oldest first, but never a message before its parent or an earlier sibling."""
    keys = {node.key for node in nodes}
    if len(keys) < len(nodes):
        raise BadInputError("Two of its messages have the same id.")
    children: defaultdict[str | None, list[Node]] = defaultdict(list)
    for node in reversed(nodes):
        children[node.parent_key if node.parent_key in keys else None].append(node)

    messages: list[ImportedMessage] = []
    places: dict[str | None, int | None] = {None: None}
    ready: list[tuple[Timestamp, str, str | None, Node]] = []

    def release_next_child(parent: str | None) -> None:
        if waiting := children.get(parent):
            node = waiting.pop()
            time = node.message and node.message.timestamp
            heapq.heappush(ready, (time or "", node.key, parent, node))

    release_next_child(None)
    while ready:
        _, key, parent, node = heapq.heappop(ready)
        places[key] = len(messages) if node.message else places[parent]
        if node.message:
            messages.append(ImportedMessage(node.message, places[parent]))
        release_next_child(parent)
        release_next_child(key)
    if len(places) <= len(nodes):
        raise BadInputError("Some of its messages are their own ancestors.")
    return messages, places
