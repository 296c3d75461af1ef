"""Pages of a session's messages, each at the cost of its own size."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from convotree.records import Branches, Message, Session, Timestamp
from convotree.store.groups import read_groups
from convotree.store.messages import EACH_CONVERSATION, EACH_MESSAGE, read_lists
from convotree.store.rows import SESSION_ROW, session_from
from convotree.store.scope import VISIBLE, Store
from convotree.store.time_order import divide
from convotree.store.vanishing import again_if_vanished

LAST_SEQUENCE = 2**62

INACTIVE_PATH = """
    MATCH path = (target)<-[:NEXT_MESSAGE*0..]-(step)
    WHERE all(node IN nodes(path) WHERE node.active_in IS NULL)
    RETURN DISTINCT step"""
"""The body of a subquery: `target` and its ancestors, until they join the active branch."""

NEWEST_LEAF = """
    MATCH (given)-[:NEXT_MESSAGE*0..]->(m) WITH DISTINCT m WHERE m.sequence IS NOT NULL
    WITH collect(m) AS subtree
    RETURN reduce(newest = subtree[0], other IN subtree |
        CASE WHEN other.sequence > newest.sequence THEN other ELSE newest END) AS below"""
"""The body of a subquery. A child's sequence is above its parent's, so the newest is a leaf.

With ORDER BY, Neo4j 5.26 would keep the whole path to each message in memory.
"""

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


@dataclass(frozen=True, slots=True)
class Branch:
    """The path to a message: the active branch up to `joins_at`, then the sequences `beyond`."""

    conversation_id: str
    joins_at: int
    beyond: tuple[int, ...]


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
    direction = "DESC" if window.from_end else "ASC"
    match = f"""{EACH_CONVERSATION}
        CALL (c, slot) {{
            CALL (c, slot) {{ {_page(window, "$joins[slot]")} UNION ALL {_BEYOND} RETURN m }}
            RETURN m ORDER BY m.sequence {direction} LIMIT $size
        }}"""
    ids = [branch.conversation_id for branch in branches]
    return await read_lists(store, match, ids, **_branch_parameters(branches, window))


async def counts(store: Store, branches: Sequence[Branch], window: Window) -> list[int]:
    """How many messages each branch holds within the window's bounds."""
    rows = await store.read(
        f"""{EACH_CONVERSATION}
        RETURN slot, COUNT {{ {_range(window, "$joins[slot]")} }} + COUNT {{ {_BEYOND} }}""",
        keys=[branch.conversation_id for branch in branches],
        **_branch_parameters(branches, window._replace(size=LAST_SEQUENCE)),
    )
    found = {slot: count for slot, count in rows}  # noqa: C416 (a row is also a mapping)
    return [found.get(slot, 0) for slot in range(len(branches))]


async def branches_to(store: Store, ids: Sequence[str], onward: bool) -> list[Branch | None]:
    """The path from the root to each message. `onward` goes on to the head or the newest leaf."""
    rows = await store.read(
        f"""{EACH_MESSAGE}
        OPTIONAL CALL (given) {{
            WITH given WHERE $onward AND given.active_in IS NULL CALL (given) {{ {NEWEST_LEAF} }}
            RETURN below
        }}
        WITH slot, c, coalesce(below, given) AS target
        WITH slot, c, target, COLLECT {{ {INACTIVE_PATH} }} AS steps
        WITH slot, c, target, steps, steps[-1] AS top
        OPTIONAL MATCH (top)<-[:NEXT_MESSAGE]-(fork)
        RETURN slot, c.id, [step IN steps | step.sequence], CASE
            WHEN top IS NOT NULL THEN coalesce(fork.sequence, 0)
            WHEN $onward THEN $last ELSE target.sequence
        END""",
        keys=ids,
        onward=onward,
        last=LAST_SEQUENCE,
    )
    found = {
        slot: Branch(conversation_id, joins_at, tuple(reversed(beyond)))
        for slot, conversation_id, beyond, joins_at in rows
    }
    return [found.get(slot) for slot in range(len(ids))]


_BEYOND = f"""UNWIND $beyond[slot] AS sequence
    MATCH (m:Message {{conversation_id: c.id, sequence: sequence}})
    USING INDEX SEEK m:Message(conversation_id, sequence) WHERE {_IN_TIME}"""


def _marker(window: Window) -> str:
    return "active_in" if window.branches is Branches.ACTIVE else "conversation_id"


def _range(window: Window, up_to: str | None = None) -> str:
    marker = _marker(window)
    bounds = {
        "m.sequence > $after AND m.sequence < $before": True,
        f"m.sequence <= {up_to}": up_to,
        f"m.sequence > {divide('probe.timestamp <= datetime($earliest)')}[0]": window.earliest,
        f"m.sequence < {divide('probe.timestamp < datetime($latest)')}[1]": window.latest,
        _IN_TIME: window.earliest or window.latest,
    }
    return f"""MATCH (m:Message) USING INDEX SEEK m:Message({marker}, sequence)
        WHERE m.{marker} = c.id AND {" AND ".join(bound for bound in bounds if bounds[bound])}"""


def _page(window: Window, up_to: str | None = None) -> str:
    # The index spares the sort only when both of its properties are in ORDER BY.
    direction = "DESC" if window.from_end else "ASC"
    return f"""{_range(window, up_to)}
        RETURN m ORDER BY m.{_marker(window)} {direction}, m.sequence {direction} LIMIT $size"""


def _parameters(window: Window) -> dict[str, object]:
    names = ("size", "after", "before", "earliest", "latest")
    return {name: getattr(window, name) for name in names}


def _branch_parameters(branches: Sequence[Branch], window: Window) -> dict[str, object]:
    def candidates(branch: Branch) -> list[int]:
        within = [sequence for sequence in branch.beyond if window.after < sequence < window.before]
        if window.earliest or window.latest:
            return within
        return within[-window.size :] if window.from_end else within[: window.size]

    return {
        **_parameters(window),
        "joins": [branch.joins_at for branch in branches],
        "beyond": [candidates(branch) for branch in branches],
    }
