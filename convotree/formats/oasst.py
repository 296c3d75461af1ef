"""OpenAssistant: trees with nested `replies`, or their messages one to a record."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from pydantic import ValidationError

from convotree.formats.fields import (
    JsonObject,
    Moment,
    Shape,
    Speaker,
    filled,
    message_with,
    shape_error,
)
from convotree.formats.json_stream import Record
from convotree.formats.trees import Heading, Node, tree_session
from convotree.operations.imported import ImportedSession
from convotree.records import Usage
from convotree.settings.limits import Limits

_TREE_FIELDS = ("message_tree_id", "tree_state")


class _Message(Shape):
    message_id: str
    parent_id: str | None = None
    role: Speaker
    text: str | None
    created_date: Moment = None
    model_name: str | None = None
    rank: int | None = None
    deleted: bool | None = None
    replies: list[Any] | None = None


class _Tree(Shape):
    message_tree_id: str | None = None
    prompt: JsonObject | list[JsonObject]
    """A list is the work of `LooseMessages`."""


def recognizes(record: JsonObject) -> bool:
    if isinstance(prompt := record.get("prompt"), dict):
        return "message_id" in prompt or "message_tree_id" in record
    return "message_tree_id" in record and "prompt" in record


def is_loose_message(record: JsonObject) -> bool:
    if "message_tree_id" in record:
        return "text" in record and "prompt" not in record
    return "message_id" in record and "text" in record and "role" in record


def read(record: JsonObject, limits: Limits, owner: str | None) -> ImportedSession:
    tree = _Tree.model_validate(record)
    sources = list(_walk(tree.prompt if isinstance(tree.prompt, list) else [tree.prompt]))
    nodes = [
        Node(
            source.message_id,
            source.parent_id,
            message_with(
                limits,
                {key: value for key, value in source.rest.items() if key not in _TREE_FIELDS}
                | filled({"rank": source.rank, "deleted": source.deleted}),
                role=source.role,
                content=source.text,
                usage=Usage(source.model_name),
                timestamp=source.created_date,
                external_id=source.message_id,
            ),
        )
        for source in sources
    ]
    heading = Heading("oasst", tree.message_tree_id or sources[0].message_id, tree.rest)
    return tree_session(limits, owner, heading, nodes, _best_leaf(sources))


def _walk(tops: Sequence[object]) -> Iterator[_Message]:
    waiting: list[tuple[object, str | None]] = [(top, None) for top in reversed(tops)]
    while waiting:
        value, parent = waiting.pop()
        try:
            message = _Message.model_validate(value)
        except ValidationError as error:
            name = value.get("message_id") if isinstance(value, dict) else None
            raise shape_error(error, f"message {name or 'without an id'}") from None
        message.parent_id = parent or message.parent_id
        waiting += [(reply, message.message_id) for reply in reversed(message.replies or ())]
        yield message


def _best_leaf(messages: Sequence[_Message]) -> str | None:
    """The tree has no head, so follow the reply that its reviewers ranked first."""

    def standing(message: _Message) -> tuple[bool, int]:
        return bool(message.deleted), len(messages) if message.rank is None else message.rank

    replies = defaultdict(list)
    for message in messages:
        replies[message.parent_id].append(message)
    leaf = None
    while options := replies.pop(leaf, None):
        leaf = min(options, key=standing).message_id
    return leaf


class LooseMessages:
    """Gathers messages into their trees, on disk, because a file may have them in any order."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        scratch.executescript(
            "CREATE TABLE loose (id, parent, tree, place, body);"
            "CREATE INDEX loose_id ON loose (id); CREATE INDEX loose_parent ON loose (parent)"
        )

    def add(self, place: str, message: JsonObject) -> None:
        ids = (message.get(name) for name in ("message_id", "parent_id", "message_tree_id"))
        keys = [None if key in (None, "") else ascii(str(key)) for key in ids]
        self._scratch.execute(
            "INSERT INTO loose VALUES (?, ?, ?, ?, ?)", (*keys, place, json.dumps(message))
        )

    def trees(self) -> Iterator[Record]:
        rows = self._scratch.execute(
            """
            WITH RECURSIVE rooted (id, root) AS (
                SELECT id, coalesce(tree, id) FROM loose
                WHERE parent IS NULL OR parent NOT IN (SELECT id FROM loose WHERE id NOT NULL)
                UNION SELECT loose.id, root FROM loose JOIN rooted ON loose.parent = rooted.id
            )
            SELECT coalesce(tree, root) AS whole, place, body
            FROM loose LEFT JOIN (SELECT id, min(root) AS root FROM rooted GROUP BY id) USING (id)
            ORDER BY whole, loose.rowid
            """
        )
        for _, group in groupby(rows, key=lambda row: row[0]):
            _, places, bodies = zip(*group, strict=True)
            messages = [json.loads(body) for body in bodies]
            top = next((m for m in messages if not m.get("parent_id")), messages[0])
            tree = {name: top.get(name) for name in _TREE_FIELDS} | {"prompt": messages}
            tree["message_tree_id"] = tree["message_tree_id"] or top.get("message_id")
            yield Record(f"the tree from {places[0]}", tree, sum(map(len, bodies)))
