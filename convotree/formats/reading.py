"""Reads one file: tells each record's format, and gives a session or the reason for none."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from pydantic import ValidationError

from convotree.errors import BadInputError, ConvotreeError
from convotree.formats import chatgpt, claude, message_lists, native, oasst
from convotree.formats.fields import JsonObject, shape_error
from convotree.formats.json_stream import Record
from convotree.formats.names import ImportFormat
from convotree.formats.turns import is_turn
from convotree.operations.imported import ImportedSession
from convotree.settings import Settings
from convotree.settings.limits import Limits

# A file with this many records and no conversation among them is of another kind.
_MAX_LEADING_STRANGERS = 200

# OPENAI, SHAREGPT and AGENT are all plain lists, which `message_lists` recognizes and reads.
_RECOGNIZERS = {
    ImportFormat.CONVOTREE: native.recognizes,
    ImportFormat.CHATGPT: chatgpt.recognizes,
    ImportFormat.CLAUDE: claude.recognizes,
    ImportFormat.OASST: oasst.recognizes,
    ImportFormat.OPENAI: message_lists.recognizes,
}
_READERS: dict[ImportFormat, Callable[[JsonObject, Limits, str | None], ImportedSession]] = {
    ImportFormat.CONVOTREE: native.read,
    ImportFormat.CHATGPT: chatgpt.read,
    ImportFormat.CLAUDE: claude.read,
    ImportFormat.OASST: oasst.read,
}


@dataclass(slots=True)
class Reading:
    place: str | None
    size: int
    result: ImportedSession | ConvotreeError


def read_records(
    records: Iterable[Record], settings: Settings, owner: str | None, only: ImportFormat | None
) -> Iterator[Reading]:
    """Raises BadInputError, and gives nothing, for a file of another kind."""
    # An unnamed database is a temporary file. Threads take turns at this generator.
    with closing(sqlite3.connect("", check_same_thread=False)) as scratch:
        lists = message_lists.ListReader(scratch)
        whole = _conversations(records, oasst.LooseMessages(scratch), settings)
        for record, kind in _recognized(whole, only):
            result: ImportedSession | ConvotreeError
            if kind and isinstance(record.value, dict):
                read = _READERS.get(kind, lists.read)
                result = _attempt(partial(read, record.value, settings, owner), settings)
            else:
                result = _fault(record, only)
            yield Reading(record.place, record.size, result)


def _attempt[T](work: Callable[[], T], limits: Limits) -> T | ConvotreeError:
    """A fault in one record must not cost the rest of its file."""
    try:
        return work()
    except ValidationError as error:
        return shape_error(error)
    except RecursionError:
        # Python parses deeper JSON than it can write.
        return limits.exceeded("max_json_depth", "Its nesting")
    except ConvotreeError as error:
        return error


def _format_of(value: object, only: ImportFormat | None = None) -> ImportFormat | None:
    if not isinstance(value, dict):
        return None
    if only:
        return only if _RECOGNIZERS.get(only, message_lists.recognizes)(value) else None
    return next((kind for kind, recognizes in _RECOGNIZERS.items() if recognizes(value)), None)


def _fault(record: Record, only: ImportFormat | None) -> ConvotreeError:
    if isinstance(record.value, ConvotreeError):
        return record.value
    if claude.is_manifest(record.value):
        return BadInputError("It lists Claude's downloads: fetch and import the conversations.")
    if only:
        return BadInputError(f"It is not a conversation in the {only} format.")
    return BadInputError("It holds no list of messages that have a role and content.")


def _recognized(
    records: Iterator[Record], only: ImportFormat | None
) -> Iterator[tuple[Record, ImportFormat | None]]:
    """Holds faults back until one conversation shows that the file is meant for import."""
    held: list[Record] = []
    for record in records:
        if kind := _format_of(record.value, only):
            yield from ((stranger, None) for stranger in held)
            yield record, kind
            yield from ((later, _format_of(later.value, only)) for later in records)
            return
        held.append(Record(record.place, _fault(record, only)))
        if len(held) == _MAX_LEADING_STRANGERS:
            break
    if held and isinstance(fault := held[0].value, ConvotreeError):
        raise type(fault)(f"No conversation was found in it. At {held[0].place}: {fault}")
    raise BadInputError("No conversation was found in it: it is empty.")


def _conversations(
    records: Iterable[Record], loose: oasst.LooseMessages, settings: Settings
) -> Iterator[Record]:
    """A record for each conversation, where the file has one for a message or for many."""
    for run, group in groupby(records, _run_of_turns):
        if run:
            yield _joined(group, settings)
            continue
        for record in group:
            value = record.value
            if isinstance(value, list):
                yield Record(record.place, {"messages": value}, record.size)
            elif isinstance(value, dict) and oasst.is_loose_message(value):
                if fault := _attempt(partial(loose.add, record.place, value), settings):
                    yield Record(record.place, fault)
            elif isinstance(value, dict) and (inner := _wrapped(value)):
                for number, item in enumerate(inner, 1):
                    yield Record(f"{record.place}, item {number}", item, record.size // len(inner))
            else:
                yield record
    yield from loose.trees()


def _run_of_turns(record: Record) -> tuple[object, ...] | None:
    """Bare messages that follow each other in one list are one conversation."""
    value = record.value
    if not isinstance(value, dict) or not is_turn(value):
        return None
    if oasst.is_loose_message(value) or _format_of(value):
        return None
    return record.list_number, *map(value.get, message_lists.ID_FIELDS)


def _joined(turns: Iterator[Record], settings: Settings) -> Record:
    first = next(turns)
    messages, size = [first.value], first.size
    for turn in turns:
        messages.append(turn.value)
        size += turn.size
        if size > settings.max_import_record_bytes:
            return Record(first.place, settings.exceeded("max_import_record_bytes", "Its size"))
    return Record(first.place, {"messages": messages}, size)


def _wrapped(value: JsonObject) -> list[object] | None:
    """The conversations in an object such as `{"data": [...]}`."""
    lists = (item for item in value.values() if isinstance(item, list))
    inner = next((items for items in lists if any(map(_format_of, items[:3]))), None)
    return None if inner and _format_of(value) else inner
