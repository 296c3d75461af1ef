"""The path to any message, found from the session's forks and without a walk along it.

Most messages have the sequence after their parent's. Each other one holds its `parent_sequence`,
or 0 as a root, and so starts a run. The messages up to the next start form a chain, without gaps.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from convotree.store.indexes import index
from convotree.store.messages import EACH_CONVERSATION, EACH_MESSAGE
from convotree.store.scope import Store
from convotree.store.vanishing import VanishedError, again_if_vanished

LAST_SEQUENCE = 2**62
_LONGEST_LIST = 2**31 - 1
_STARTS_AT_FIRST = 16
_GROWTH = 8

_BY_START = ("conversation_id", "sequence", "parent_sequence")
INDEXES = index("convotree_runs", "Message", *_BY_START)

ACTIVE = """MATCH (m:Message) USING INDEX SEEK m:Message(active_in, sequence)
    WHERE m.active_in = c.id"""
STORED = """MATCH (m:Message) USING INDEX SEEK m:Message(conversation_id, sequence)
    WHERE m.conversation_id = c.id"""
"""Both are to be followed by a bound on `m.sequence`, which the index needs."""
IN_RUN = f"{STORED} AND m.sequence >= run[0] AND m.sequence < run[1]"

EACH_BRANCH = f"{EACH_CONVERSATION} WITH slot, c, $branches[slot] AS branch"
"""Takes conversation ids as `$keys`, and `$branches` from `as_maps`."""

_STARTS = f"""MATCH (m:Message) USING INDEX SEEK m:Message({", ".join(_BY_START)})
    WHERE m.conversation_id = c.id AND m.parent_sequence IS NOT NULL"""
_NEWEST_FIRST = "ORDER BY m.conversation_id DESC, m.sequence DESC"
_UP_TO_END = f"{STORED} AND m.sequence <= end WITH m {_NEWEST_FIRST} LIMIT 1"


@dataclass(frozen=True, slots=True)
class Branch:
    """The path to a message: the active branch up to `joins_at`, then the runs `beyond`."""

    conversation_id: str
    joins_at: int = LAST_SEQUENCE
    beyond: tuple[range, ...] = ()


def as_maps(branches: Iterable[Branch]) -> list[dict[str, object]]:
    return [
        {"joins_at": branch.joins_at, "beyond": [[run.start, run.stop] for run in branch.beyond]}
        for branch in branches
    ]


def along(condition: str, limit: str | int = _LONGEST_LIST, *, from_end: bool = False) -> str:
    """Cypher for a list of the first messages `m` of `c` on `branch` that meet a condition."""
    direction = "DESC" if from_end else "ASC"
    # The index spares the sort only when both of its properties are in ORDER BY.
    joined = f"""COLLECT {{
        {ACTIVE} AND m.sequence <= branch.joins_at AND {condition}
        RETURN m ORDER BY m.active_in {direction}, m.sequence {direction} LIMIT {limit}
    }}"""
    beyond = f"""COLLECT {{
        UNWIND {"reverse(branch.beyond)" if from_end else "branch.beyond"} AS run CALL (*) {{
            {IN_RUN} AND {condition}
            RETURN m ORDER BY m.conversation_id {direction}, m.sequence {direction} LIMIT {limit}
        }}
        RETURN m LIMIT {limit}
    }}"""
    return f"({beyond} + {joined})[..{limit}]" if from_end else f"({joined} + {beyond})[..{limit}]"


def parent_sequence(parent: str, sequence: str) -> str:
    """Cypher for the property of a message with that sequence, under a `parent` or null."""
    return f"nullIf(coalesce({parent}.sequence, 0), {sequence} - 1)"


@again_if_vanished
async def branches_to(store: Store, ids: Sequence[str], onward: bool) -> list[Branch | None]:
    """The path from the root to each message. `onward` goes on to the head or the newest leaf."""
    trails = await _trails(store, ids, "$onward AND given.active_in IS NULL", onward=onward)
    size = _STARTS_AT_FIRST
    while unjoined := [trail for trail in trails.values() if not trail.has_joined]:
        await _follow(store, unjoined, size)
        size *= _GROWTH
    return [trails[slot].branch(onward) if slot in trails else None for slot in range(len(ids))]


async def newest_leaf(transaction: Store, message_id: str) -> str:
    """Of all below a message in a locked session, or else the message itself."""
    [trail] = (await _trails(transaction, [message_id], "true")).values()
    [(leaf_id,)] = await transaction.read(
        f"WITH {{id: $id}} AS c, $end AS end {_UP_TO_END} RETURN m.id",
        id=trail.conversation_id,
        end=trail.end,
    )
    return str(leaf_id)


@dataclass(slots=True)
class _Trail:
    """A path that is being traced back from its end, until it joins the active branch."""

    conversation_id: str
    through: int
    end: int
    """What is left to trace ends at the newest message up to this sequence."""
    has_joined: bool
    runs: list[range] = field(default_factory=list)

    def step(self, start: int, parent: int, has_joined: bool) -> None:
        """Takes each start in turn, newest first. Those past `end` are of other paths."""
        if not self.has_joined and start <= self.end:
            self.runs.append(range(start, self.end + 1))
            self.end, self.has_joined = parent, has_joined

    def branch(self, onward: bool) -> Branch:
        if not self.runs:
            return Branch(self.conversation_id, LAST_SEQUENCE if onward else self.through)
        if not any(self.through in run for run in self.runs):
            raise VanishedError
        return Branch(self.conversation_id, self.end, tuple(reversed(self.runs)))


async def _trails(
    store: Store, ids: Sequence[str], goes_on: str, **parameters: object
) -> dict[int, _Trail]:
    """For each message in sight. It ends there, or where `goes_on` holds, at the newest leaf."""
    rows = await store.read(
        f"""{EACH_MESSAGE}
        RETURN slot, c.id, given.sequence, given.active_in IS NOT NULL, c.last_sequence,
            CASE WHEN {goes_on} AND EXISTS {{ (given)-[:NEXT_MESSAGE]->() }} THEN COLLECT {{
                {_STARTS} AND m.sequence > given.sequence
                RETURN [m.sequence, m.parent_sequence] ORDER BY m.conversation_id, m.sequence
            }} END""",
        keys=ids,
        **parameters,
    )
    return {
        slot: _Trail(
            conversation_id,
            top,
            top if later is None else _end_below(top, later, last),
            has_joined=is_active,
        )
        for slot, conversation_id, top, is_active, last, later in rows
    }


def _end_below(top: int, later_starts: Sequence[Sequence[int]], last: int) -> int:
    """Where the last run under a message ends. A child is newer than its parent: that is a leaf."""
    starts, below = [top, *(start for start, _ in later_starts)], {0}
    for run, (_, parent) in enumerate(later_starts, 1):
        if bisect_right(starts, parent) - 1 in below:
            below.add(run)
    return [*starts, last + 1][max(below) + 1] - 1


async def _follow(store: Store, trails: Sequence[_Trail], size: int) -> None:
    """Take each trail as far back as the `size` starts before its end lead."""
    rows = await store.read(
        f"""UNWIND $ends AS each WITH {{id: each[0]}} AS c, each[1] AS end
        RETURN COLLECT {{ {_UP_TO_END} RETURN m.sequence }}[0], COLLECT {{
            {_STARTS} AND m.sequence <= end WITH m {_NEWEST_FIRST} LIMIT $size
            RETURN [m.sequence, m.parent_sequence, NOT EXISTS {{
                (parent)-[:NEXT_MESSAGE]->(m) WHERE parent.active_in IS NULL
            }}]
        }}""",
        ends=[(trail.conversation_id, trail.end) for trail in trails],
        size=size,
    )
    for trail, (newest, starts) in zip(trails, rows, strict=True):
        if newest is None or (trail.runs and newest != trail.end) or any(None in s for s in starts):
            raise VanishedError
        trail.end = newest
        for start in starts:
            trail.step(*start)
        if len(starts) < size:
            trail.step(1, 0, has_joined=True)
