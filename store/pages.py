"""Pages of a session's messages, each at the cost of its own size."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from convotree.records import Branches, Message, Session, Timestamp
from convotree.store.branches import (
    ACTIVE,
    EACH_BRANCH,
    IN_RUN,
    LAST_SEQUENCE,
    STORED,
    Branch,
    along,
    runs_of,
)
from convotree.store.groups import read_groups
from convotree.store.messages import EACH_CONVERSATION, read_lists
from convotree.store.rows import SESSION_ROW, session_from
from convotree.store.scope import VISIBLE, Store
from convotree.store.time_order import divide
from convotree.store.vanishing import again_if_vanished

_PAGED = "m.sequence > $after AND m.sequence < $before"
_IN_TIME = """($earliest IS NULL OR m.timestamp > datetime($earliest))
    AND ($latest IS NULL OR m.timestamp < datetime($latest))"""


class Window(NamedTuple):
    """Which messages of a session to read. All bounds are exclusive."""

    size: int
    from_end: bool
    branches: Branches = Branches.ACTIVE
    after: int = 0
    before: int = LAST_SEQUENCE
    earliest: Timestamp | None = None
    latest: Timestamp | None = None

    @property
    def is_timed(self) -> bool:
        return bool(self.earliest or self.latest)


async def of_sessions(
    store: Store, conversation_ids: Sequence[str], window: Window
) -> list[list[Message]]:
    match = f"{EACH_CONVERSATION} CALL (c) {{ {_page(window)} }}"
    return await read_lists(store, match, conversation_ids, **_parameters(window))


@again_if_vanished
async def with_sessions(
    store: Store, session_ids: Sequence[str], window: Window
) -> list[tuple[Session, list[Message]] | None]:
    """Sessions and a page of each, in one round trip."""
    match = f"""UNWIND range(0, size($keys) - 1) AS slot
        MATCH (c:Conversation {{tenant: $tenant, session_id: $keys[slot]}})
        USING INDEX SEEK c:Conversation(tenant, session_id) WHERE {VISIBLE}
        OPTIONAL CALL (c) {{ {_page(window)} }}"""
    groups = await read_groups(store, match, SESSION_ROW, keys=session_ids, **_parameters(window))
    found = {
        slot: (session_from(row), sorted(messages, key=attrgetter("sequence")))
        for slot, row, messages in groups
    }
    return [found.get(slot) for slot in range(len(session_ids))]


async def of_branches(
    store: Store, branches: Sequence[Branch], window: Window
) -> list[list[Message]]:
    page = along("$after", "$before", _in_time(window), "$size", from_end=window.from_end)
    match = f"{EACH_BRANCH} {_bounds(window)} UNWIND {page} AS m"
    ids = [branch.conversation_id for branch in branches]
    return await read_lists(store, match, ids, runs=runs_of(branches), **_parameters(window))


async def counts(store: Store, branches: Sequence[Branch], window: Window) -> list[int]:
    """How many messages each branch holds within the window's bounds."""
    rows = await store.read(
        f"""{EACH_BRANCH} {_bounds(window)}
        RETURN slot, CASE WHEN runs IS NULL THEN COUNT {{ {_range(window)} }}
            ELSE COUNT {{ UNWIND runs AS run {IN_RUN} AND {_PAGED} AND {_in_time(window)} }}
        END""",
        keys=[branch.conversation_id for branch in branches],
        runs=runs_of(branches),
        **_parameters(window),
    )
    found = {slot: count for slot, count in rows}  # noqa: C416 (a row is also a mapping)
    return [found.get(slot, 0) for slot in range(len(branches))]


def _bounds(window: Window) -> str:
    """Adds the sequences `early` and `late`, outside of which no message is in time."""
    early = f"{divide('probe.timestamp <= datetime($earliest)')}[0]" if window.earliest else 0
    late = f"{divide('probe.timestamp < datetime($latest)')}[1]" if window.latest else LAST_SEQUENCE
    return f"WITH *, {early} AS early, {late} AS late" if window.is_timed else ""


def _in_time(window: Window) -> str:
    """Follows `_bounds`."""
    return f"early < m.sequence < late AND {_IN_TIME}" if window.is_timed else "true"


def _range(window: Window) -> str:
    match = ACTIVE if window.branches is Branches.ACTIVE else STORED
    return f"{match} AND {_PAGED} AND {_in_time(window)}"


def _page(window: Window) -> str:
    # The index spares the sort only when both of its properties are in ORDER BY.
    marker = "active_in" if window.branches is Branches.ACTIVE else "conversation_id"
    direction = "DESC" if window.from_end else "ASC"
    return f"""{_bounds(window)} {_range(window)}
        RETURN m ORDER BY m.{marker} {direction}, m.sequence {direction} LIMIT $size"""


def _parameters(window: Window) -> dict[str, object]:
    names = ("size", "after", "before", "earliest", "latest")
    return {name: getattr(window, name) for name in names}
