"""The path to any message, found from the session's forks and without a walk along it.

Most messages have the sequence after their parent's. Each other one holds its `parent_sequence`,
or 0 as a root, and so starts a run: the messages up to the next start form one chain.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from convotree.store.indexes import index
from convotree.store.locks import LOCK
from convotree.store.messages import EACH_CONVERSATION, EACH_MESSAGE
from convotree.store.scope import CONVERSATION, Store

LAST_SEQUENCE = 2**62
_LONGEST_LIST = 2**31 - 1

_BY_START = ("conversation_id", "sequence", "parent_sequence")
INDEXES = index("convotree_runs", "Message", *_BY_START)

ACTIVE = """MATCH (m:Message) USING INDEX SEEK m:Message(active_in, sequence)
    WHERE m.active_in = c.id"""
STORED = """MATCH (m:Message) USING INDEX SEEK m:Message(conversation_id, sequence)
    WHERE m.conversation_id = c.id"""
"""Both are to be followed by a bound on `m.sequence`, which the index needs."""
IN_RUN = f"{STORED} AND m.sequence >= run[0] AND m.sequence < run[1]"

EACH_BRANCH = f"{EACH_CONVERSATION} WITH slot, c, $runs[slot] AS runs"
"""Takes conversation ids as `$keys`, and `$runs` from `runs_of`."""


@dataclass(frozen=True, slots=True)
class Branch:
    conversation_id: str
    runs: tuple[range, ...] | None = None
    """The sequences of a path, which hold wherever the head goes. None is the active branch."""
    is_active: bool = True


def runs_of(branches: Iterable[Branch]) -> list[list[tuple[int, int]] | None]:
    return [
        None if branch.runs is None else [(run.start, run.stop) for run in branch.runs]
        for branch in branches
    ]


def along(
    after: str | int,
    before: str | int,
    condition: str = "true",
    limit: str | int = _LONGEST_LIST,
    *,
    from_end: bool = False,
) -> str:
    """Cypher for a list of the first messages `m` between two sequences, after `EACH_BRANCH`."""
    direction = "DESC" if from_end else "ASC"
    wanted = f"m.sequence > {after} AND m.sequence < {before} AND {condition}"
    # The index spares the sort only when both of its properties are in ORDER BY.
    # Within a COLLECT, Neo4j 5.26 would give a CALL (*) none of the outer variables.
    return f"""CASE WHEN runs IS NULL THEN COLLECT {{
        {ACTIVE} AND {wanted}
        RETURN m ORDER BY m.active_in {direction}, m.sequence {direction} LIMIT {limit}
    }} ELSE COLLECT {{
        UNWIND {"reverse(runs)" if from_end else "runs"} AS run
        WITH * WHERE run[1] > {after} AND run[0] < {before}
        UNWIND COLLECT {{
            {IN_RUN} AND {wanted}
            RETURN m ORDER BY m.conversation_id {direction}, m.sequence {direction} LIMIT {limit}
        }} AS found
        RETURN found LIMIT {limit}
    }} END"""


def parent_sequence(parent: str, sequence: str) -> str:
    """Cypher for the property of a message with that sequence, under a `parent` or null."""
    return f"nullIf(coalesce({parent}.sequence, 0), {sequence} - 1)"


class _Outline(NamedTuple):
    """A session's tree, as its runs."""

    conversation_id: str
    head: int
    last: int
    starts: list[int]
    parents: list[int]

    def run_of(self, sequence: int) -> int:
        return bisect_right(self.starts, sequence) - 1

    def path_to(self, end: int) -> tuple[range, ...]:
        runs = []
        while end:
            run = self.run_of(end)
            runs.append(range(self.starts[run], end + 1))
            end = self.parents[run]
        return tuple(reversed(runs))

    def end_below(self, top: int) -> int:
        """Where the last run under a message ends. A child is newer than its parent, so the
        newest message up to there is a leaf."""
        below = {first := self.run_of(top)}
        for run, parent in enumerate(self.parents[first + 1 :], first + 1):
            if parent >= top and self.run_of(parent) in below:
                below.add(run)
        following = max(below) + 1
        return self.starts[following] - 1 if following < len(self.starts) else self.last


async def branches_to(store: Store, ids: Sequence[str], onward: bool) -> list[Branch | None]:
    """The path from the root to each message. `onward` goes on to the head or the newest leaf."""
    found: list[Branch | None] = [None] * len(ids)
    for slot, outline, sequence, is_active in await _locate(store, ids):
        end = (outline.head if is_active else outline.end_below(sequence)) if onward else sequence
        found[slot] = Branch(outline.conversation_id, outline.path_to(end), is_active)
    return found


async def newest_leaf(transaction: Store, message_id: str) -> str:
    """Of all below a message in a locked session, or else the message itself."""
    [(_, outline, top, _)] = await _locate(transaction, [message_id])
    leaf_id = await newest_message(transaction, outline.conversation_id, outline.end_below(top))
    assert leaf_id
    return leaf_id


async def newest_message(
    transaction: Store, conversation_id: str, up_to: int = LAST_SEQUENCE
) -> str | None:
    rows = await transaction.read(
        f"""{CONVERSATION} WITH c {STORED} AND m.sequence <= $up_to
        RETURN m.id ORDER BY m.conversation_id DESC, m.sequence DESC LIMIT 1""",
        conversation_id=conversation_id,
        up_to=up_to,
    )
    return str(rows[0][0]) if rows else None


async def _locate(store: Store, ids: Sequence[str]) -> list[tuple[int, _Outline, int, bool]]:
    """For each message in sight: its slot, its session, its sequence, and whether it is active."""
    # Without the lock, a commit that is under way could show a message before its start.
    rows = await store.read(
        f"""{EACH_MESSAGE} WITH c, collect(slot) AS slots ORDER BY c.session_id {LOCK}
        MATCH (head:Message {{id: c.head_id}})
        CALL (c) {{
            MATCH (m:Message) USING INDEX SEEK m:Message({", ".join(_BY_START)})
            WHERE m.conversation_id = c.id AND m.sequence > 0 AND m.parent_sequence IS NOT NULL
            WITH m.sequence AS start, m.parent_sequence AS parent
            ORDER BY m.conversation_id, m.sequence
            RETURN [1] + collect(start) AS starts, [0] + collect(parent) AS parents
        }}
        RETURN [c.id, head.sequence, c.last_sequence, starts, parents], COLLECT {{
            UNWIND slots AS slot MATCH (m:Message {{id: $keys[slot]}})
            RETURN [slot, m.sequence, m.active_in IS NOT NULL]
        }}""",
        keys=ids,
    )
    return [
        (slot, _Outline(*outline), sequence, is_active)
        for outline, messages in rows
        for slot, sequence, is_active in messages
    ]
