"""Reading a branch for a summary: its text, without the rest that a message holds."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

from convotree.records import Role, Session, Timestamp, ToolCall
from convotree.store.branches import ACTIVE, EACH_BRANCH, STORED, Branch, along, runs_of
from convotree.store.portions import portion_length
from convotree.store.rows import timestamp_from, tool_calls_from
from convotree.store.scope import VISIBLE, Store

_PAGE_MESSAGES = 2000
_PAGE_CHARACTERS = 2_000_000
_SAMPLE_MESSAGES = 200
_SAMPLE_CHARACTERS = 2000
_HEADER = "m.id, m.sequence, m.role, m.name, toString(m.timestamp)"


class Utterance(NamedTuple):
    id: str
    sequence: int
    role: Role
    name: str | None
    timestamp: Timestamp
    content: str
    tool_calls: tuple[ToolCall, ...]


class Stretch(NamedTuple):
    """The messages of a branch between two sequences, both exclusive."""

    branch: Branch
    after: int
    before: int


class Sample(NamedTuple):
    spread: list[Utterance]
    request: Utterance | None
    """The stretch's last user message."""


async def bounds(store: Store, session: Session, last: int | None) -> tuple[int, int]:
    """The first and last sequence of the active branch's last messages. Zeros if it is empty."""
    is_whole = last is None or last >= session.active_count
    order = "ASC" if is_whole else "DESC"
    rows = await store.read(
        f"""MATCH (c:Conversation {{id: $id}}), (head:Message {{id: $head_id}}) WHERE {VISIBLE}
        CALL (c, head) {{
            {ACTIVE} AND m.sequence <= head.sequence
            RETURN m ORDER BY m.active_in {order}, m.sequence {order} SKIP $skip LIMIT 1
        }}
        RETURN m.sequence, head.sequence""",
        id=session.conversation_id,
        head_id=session.head_id,
        skip=0 if is_whole or last is None else last - 1,
    )
    return (rows[0][0], rows[0][1]) if rows else (0, 0)


async def page(store: Store, conversation_id: str, after: int, up_to: int) -> list[Utterance]:
    """The next messages of the active branch: at least one, and not too much text."""
    rows = await store.read(
        f"""MATCH (c:Conversation {{id: $id}}) WHERE {VISIBLE}
        WITH COLLECT {{
            {ACTIVE} AND m.sequence > $after AND m.sequence <= $up_to
            RETURN m ORDER BY m.active_in, m.sequence LIMIT {_PAGE_MESSAGES}
        }} AS page
        WITH page, {portion_length("page", "m.sizes[0] + m.sizes[1]", _PAGE_CHARACTERS)} AS taken
        RETURN [m IN page[..taken] | [{_HEADER}, m.content, m.tool_calls]]""",
        id=conversation_id,
        after=after,
        up_to=up_to,
    )
    return [_utterance(row) for row in rows[0][0]] if rows else []


async def samples(store: Store, stretches: Sequence[Stretch]) -> list[Sample]:
    """The starts of messages spread evenly over each stretch: all of them, if it is short."""
    row = f"[{_HEADER}, left(m.content, {_SAMPLE_CHARACTERS}), null]"
    request = along("plan.after", "plan.before", "m.role = 'user'", 1, from_end=True)
    rows = await store.read(
        f"""{EACH_BRANCH} WITH *, $plans[slot] AS plan
        RETURN slot, CASE WHEN runs IS NULL THEN COLLECT {{
            UNWIND plan.spread AS start CALL (c, plan, start) {{
                {ACTIVE} AND m.sequence >= start AND m.sequence < plan.before
                RETURN m ORDER BY m.active_in, m.sequence LIMIT 1
            }}
            WITH DISTINCT m RETURN {row}
        }} ELSE COLLECT {{
            UNWIND plan.spread AS sequence {STORED} AND m.sequence = sequence RETURN {row}
        }} END, [m IN {request} | {row}]""",
        keys=[stretch.branch.conversation_id for stretch in stretches],
        runs=runs_of(stretch.branch for stretch in stretches),
        plans=[_plan(stretch) for stretch in stretches],
    )
    found = [Sample([], None) for _ in stretches]
    for slot, spread, requests in rows:
        last = _utterance(requests[0]) if requests else None
        found[slot] = Sample([_utterance(each) for each in spread], last)
    return found


def _plan(stretch: Stretch) -> dict[str, object]:
    branch, after, before = stretch
    whole = [range(before)] if branch.runs is None else branch.runs
    runs = [range(max(run.start, after + 1), min(run.stop, before)) for run in whole]
    # Odd, so that both of two alternating speakers are heard.
    step = -(-sum(map(len, runs)) // _SAMPLE_MESSAGES) | 1
    passed = accumulate(map(len, runs), initial=0)
    spread = (run[-count % step :: step] for run, count in zip(runs, passed, strict=False))
    return {"after": after, "before": before, "spread": list(chain.from_iterable(spread))}


def _utterance(row: Sequence[Any]) -> Utterance:
    message_id, sequence, role, name, timestamp, content, calls = row
    tool_calls = tool_calls_from(calls)
    return Utterance(
        message_id, sequence, Role(role), name, timestamp_from(timestamp), content, tool_calls
    )
