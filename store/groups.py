"""Loads messages for a response, within the request's limits and the process's memory."""

from contextlib import nullcontext
from typing import Any

from convotree.errors import ConvotreeError
from convotree.records import Message
from convotree.store.rows import MESSAGE_ROW, messages_from
from convotree.store.scope import Reading, Store
from convotree.store.vanishing import again_if_vanished

SELECTED_SIZE = "m.sizes[0] * $weights[0] + m.sizes[1] * $weights[1] + m.sizes[2] * $weights[2]"
"""Cypher for the size of the columns of `m` that `read_groups` will load."""

_UNLIMITED = 2**62
_UNANNOUNCED_BYTES = 4 * 2**20
_ROW_BYTES = 512
"""What a message counts for in memory, beside its `sizes`, which a small one lacks."""


@again_if_vanished
async def read_groups(
    store: Store, match: str, header: str = "[c.session_id, c.id]", /, **parameters: object
) -> list[tuple[Any, list[Any], list[Message]]]:
    """Run `match`, which yields `slot`, `c` and `m`, within what the request may still load.

    Each slot comes back once, with its `header` columns and its messages.
    """
    statement = f"""{match}
        WITH slot, c, m LIMIT $max_rows
        WITH slot, c, collect(m) AS page,
            sum(CASE WHEN m.sizes IS NOT NULL THEN {SELECTED_SIZE} END) AS size
        WITH sum(size) AS size, sum(size(page)) AS count, collect([slot, c, page]) AS groups
        RETURN size, count, CASE
        WHEN size + count * $row_size <= $max_size AND count < $max_rows THEN
            [group IN groups | [c IN [group[1]] |
                [group[0], {header}, [m IN group[2] | {MESSAGE_ROW}]]
            ][0]]
        END"""
    reading = store.reading
    async with reading.turn if reading else nullcontext():
        given = _allowance(store) | parameters
        if reading and store.make_room:
            size, count, groups = await _with_room(store, reading, statement, given)
        else:
            [(size, count, groups)] = await store.read(statement, **given)
        if reading:
            reading.bytes_loaded += size
            reading.rows_loaded += count
            reading.limits.check("max_response_objects", count, "The response's number of objects")
            reading.limits.check("max_response_bytes", reading.bytes_loaded, "The response's size")
    return [(slot, head, messages_from(head[0], head[1], rows)) for slot, head, rows in groups]


async def _with_room(
    store: Store, reading: Reading, statement: str, given: dict[str, object]
) -> tuple[int, int, Any]:
    """A small answer comes at once. A large one tells its size, and is read once it has room."""
    assert store.make_room
    if reading.bytes_refused:
        await store.make_room(reading.bytes_refused)
    allowed = reading.limits.max_response_bytes - reading.bytes_loaded
    trial = given | {"max_size": min(allowed, _UNANNOUNCED_BYTES), "row_size": _ROW_BYTES}
    [(size, count, groups)] = await store.read(statement, **trial)
    if size <= allowed and count <= reading.limits.max_response_objects:
        total = reading.bytes_loaded + size + (reading.rows_loaded + count) * _ROW_BYTES
        try:
            await store.make_room(total)
        except ConvotreeError:
            # The error keeps this frame until the response is written.
            reading.bytes_refused, groups = total, None
            raise
        if groups is None:
            [(size, count, groups)] = await store.read(statement, **given)
    return size, count, groups


def _allowance(store: Store) -> dict[str, object]:
    reading = store.reading
    text, payloads = (reading.text, reading.payloads) if reading else (True, True)
    details = payloads or bool(reading and reading.details)
    return {
        "text": text,
        "details": details,
        "payloads": payloads,
        "links": not reading or reading.links,
        "weights": [int(text), int(details), int(payloads)],
        "row_size": 0,
        "max_rows": reading.limits.max_response_objects + 1 if reading else _UNLIMITED,
        "max_size": (
            reading.limits.max_response_bytes - reading.bytes_loaded if reading else _UNLIMITED
        ),
    }
