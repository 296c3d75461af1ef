"""Records that hold a plain list of messages: OpenAI chat, ShareGPT and agent runs."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field, ValidationError

from convotree.errors import BadInputError
from convotree.formats import replies
from convotree.formats.fields import JsonObject, Moment, Shape, parsed, shape_error
from convotree.formats.trees import Heading, opening, session_of
from convotree.formats.turns import TurnReader, is_turn
from convotree.inputs import NewMessage
from convotree.operations.imported import ImportedMessage, ImportedSession, digest
from convotree.records import Role
from convotree.settings.limits import Limits

ID_FIELDS = ("conversation_id", "session_id", "thread_id")
_USUAL_FIELDS = ("messages", "conversations", "conversation", "traj", "trajectory", "history")
# `output` is the reply to another list, if there is one.
_STANDINGS = dict.fromkeys(_USUAL_FIELDS, 1) | {"output": -1}
_MAX_DEPTH = 2
_SOURCES = {"messages": "openai", "conversations": "sharegpt", "items": "sharegpt"}


def _whole(value: object) -> object:
    """A file that has been through a table has the id 1 as 1.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


class _Run(Shape):
    id: Annotated[str | None, BeforeValidator(_whole)] = Field(
        None, validation_alias=AliasChoices(*ID_FIELDS, "id", "uuid")
    )
    title: str | None = None
    created_at: Moment = None
    updated_at: Moment = None


def recognizes(record: JsonObject) -> bool:
    return _path_to_turns(record) is not None


def _path_to_turns(record: JsonObject) -> tuple[str, ...] | None:
    """Of several lists, the one under a usual name, or else the outermost, or else the longest."""
    found = max(_lists_of_turns(record, _MAX_DEPTH), default=None)
    return found[-1] if found else None


def _lists_of_turns(
    record: JsonObject, depth: int
) -> Iterator[tuple[int, int, int, tuple[str, ...]]]:
    """Frameworks put the list under a name of their own, and some within an object or two."""
    for field, value in record.items():
        standing = _STANDINGS.get(field, 0)
        turns = parsed(value) if standing > 0 else value
        if isinstance(turns, list) and any(map(is_turn, turns[:3])):
            yield standing, depth, len(turns), (field,)
        elif isinstance(value, dict) and depth:
            for standing, level, length, path in _lists_of_turns(value, depth - 1):
                yield standing, level, length, (field, *path)


def _without(record: JsonObject, path: tuple[str, ...]) -> tuple[Any, JsonObject]:
    rest = dict(record)
    found = rest.pop(path[0])
    if path[1:]:
        found, rest[path[0]] = _without(found, path[1:])
    return found, rest


class ListReader:
    """Reads one file's lists. It counts repeats, so that each copy is a session of its own."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        scratch.execute("CREATE TABLE seen (identity PRIMARY KEY, times) WITHOUT ROWID")

    def read(self, record: JsonObject, limits: Limits, owner: str | None) -> ImportedSession:
        path = _path_to_turns(record)
        if not path:
            raise BadInputError("It holds no list of messages, each with a role and content.")
        turns, rest = _without(record, path)
        messages: list[ImportedMessage] = []
        head = _chain(limits, parsed(turns), ".".join(path), messages, None)
        if messages[head].message.role is not Role.ASSISTANT:
            alternatives, rest = replies.split_off(rest)
            ends = [_chain(limits, each, "the reply", messages, head) for each in alternatives]
            head = ends[0] if ends else head
        run = _Run.model_validate(rest)
        said = [_essence(item.message) for item in messages]
        whole = digest(run.id, run.title, json.dumps(run.rest, sort_keys=True), *said)
        # With an id, a longer version of the conversation finds the same session.
        identity = digest(run.id, opening(messages)) if run.id else whole
        [[copy]] = self._scratch.execute(
            "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1"
            " RETURNING times",
            (identity,),
        )
        source = _SOURCES.get(path[-1], "agent")
        heading = Heading(source, run.id, run.rest, run.title, run.created_at, run.updated_at)
        session = session_of(limits, owner, heading, (identity, copy), messages, head)
        if run.id:
            session.spare_id = f"{source}-{digest(session.id, whole)}"
        if run.id or not session.fits_one_slice():
            # These formats give a message no id, so it gets one for itself and all before it.
            key = ""
            for item, essence in zip(messages, said, strict=True):
                key = item.message.external_id = digest(key, essence, size=8)
        return session


def _essence(message: NewMessage) -> str:
    """Equal for equal messages. Most have only text, and can do without the slow fingerprint."""
    if message.parts or message.metadata or message.raw or message.tool_calls:
        return message.fingerprint()
    fields = (message.name, message.tool_call_id, message.timestamp, len(message.content))
    return f"{message.role}{fields}{message.content}"


def _chain(
    limits: Limits, turns: Any, field: str, messages: list[ImportedMessage], parent: int | None
) -> int:
    """Add turns to `messages`, each under the one before. Returns the last one's place."""
    reader = TurnReader(limits)
    for number, value in enumerate(turns):
        try:
            message = reader.read(value, len(messages))
        except ValidationError as error:
            raise shape_error(error, f"{field}.{number}") from None
        messages.append(ImportedMessage(message, parent))
        parent = len(messages) - 1
    return len(messages) - 1
