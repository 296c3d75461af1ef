"""Finds damage: every rule that a tree, a count or a link must keep, across all tenants."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from convotree.store.appends import PREVIEW_LENGTH
from convotree.store.database import Database
from convotree.store.locks import LOCK
from convotree.store.tallies import COUNTED

# What neo4j-agent-memory appends has no tenant until it is adopted, and is not damage.
_MESSAGES = "MATCH (c)-[:HAS_MESSAGE]->(m WHERE m.tenant IS NOT NULL)"
_ACTIVE = f"{_MESSAGES} WHERE m.active_in IS NOT NULL"
_ROOT = f"COLLECT {{ {_ACTIVE} RETURN m ORDER BY m.sequence LIMIT 1 }}[0]"
_OPENING = f"COLLECT {{ {_ACTIVE} AND m.blank IS NULL RETURN m ORDER BY m.sequence LIMIT 1 }}[0]"
_HEAD = f"COLLECT {{ {_ACTIVE} RETURN m ORDER BY m.sequence DESC LIMIT 1 }}[0]"


def _differ(left: str, right: str) -> str:
    """Unlike <>, this is true when only one side is null."""
    return f"NOT coalesce({left} = {right}, {left} IS NULL AND {right} IS NULL)"


def _any_message(condition: str) -> str:
    return f"EXISTS {{ {_MESSAGES} WHERE {condition} }}"


def _sum_differs(name: str) -> str:
    return _differ(f"c.{name}", f"COLLECT {{ {_MESSAGES} RETURN sum(m.{name}) }}[0]")


_SESSION_DAMAGE = {
    "the message count is wrong": _differ("c.message_count", f"COUNT {{ {_MESSAGES} }}"),
    "the active branch's length is wrong": _differ("c.active_count", f"COUNT {{ {_ACTIVE} }}"),
    "a token sum is wrong": f"{_sum_differs('input_tokens')} OR {_sum_differs('output_tokens')}",
    "the head is not the end of the active branch": f"""{_differ("c.head_id", f"{_HEAD}.id")}
        OR c.head_id IS NULL AND EXISTS {{ {_MESSAGES} }}""",
    "the active branch is not one path from a root": f"""
        COUNT {{ MATCH (c)-[:FIRST_MESSAGE]->(m) WHERE m.active_in IS NOT NULL }} > 1
        OR EXISTS {{ {_ACTIVE} AND (m.active_in <> c.id
            OR EXISTS {{ (parent)-[:NEXT_MESSAGE]->(m) WHERE parent.active_in IS NULL }}
            OR COUNT {{ (m)-[:NEXT_MESSAGE]->(child) WHERE child.active_in IS NOT NULL }} > 1
        ) }}""",
    "a preview or a time is out of date": " OR ".join(
        [
            _differ("c.first_preview", f"left({_OPENING}.content, {PREVIEW_LENGTH})"),
            _differ("c.last_preview", f"left({_HEAD}.content, {PREVIEW_LENGTH})"),
            _differ("c.first_message_at", f"{_ROOT}.timestamp"),
            _differ("c.last_message_at", f"{_HEAD}.timestamp"),
        ]
    ),
    "a message has no link from above, or more than one": _any_message(
        "COUNT { ()-[:NEXT_MESSAGE|FIRST_MESSAGE]->(m) } <> 1"
    ),
    "a message's parent id disagrees with its link": _any_message(
        _differ("m.parent_id", "[(parent)-[:NEXT_MESSAGE]->(m) | parent.id][0]")
    ),
    "a message's parent sequence disagrees with its link": _any_message(
        """coalesce(m.parent_sequence, m.sequence - 1)
            <> coalesce([(parent)-[:NEXT_MESSAGE]->(m) | parent.sequence][0], 0)"""
    ),
    "a message belongs to another session too": _any_message(
        f"""{_differ("m.conversation_id", "c.id")} OR {_differ("m.tenant", "c.tenant")}
        OR COUNT {{ ()-[:HAS_MESSAGE]->(m) }} > 1"""
    ),
    "a link leads out of the session": f"""
        EXISTS {{ (c)-[:FIRST_MESSAGE]->(m) WHERE m.conversation_id <> c.id }}
        OR EXISTS {{ {_MESSAGES}-[:NEXT_MESSAGE]-(other) WHERE other.conversation_id <> c.id }}""",
    "a child comes before its parent": _any_message(
        "EXISTS { (m)-[:NEXT_MESSAGE]->(child) WHERE child.sequence <= m.sequence }"
    ),
    "a sequence is missing, repeated or ahead of the session's": f"""
        COUNT {{ {_MESSAGES} WHERE m.sequence <= c.last_sequence RETURN DISTINCT m.sequence }}
            <> COUNT {{ {_MESSAGES} }}""",
    "its messages are not in the order of time, though it says so": f"""
        c.ordered_until IS NOT NULL AND NOT coalesce(reduce(
            latest = datetime('0000-01-01T00:00Z'),
            time IN COLLECT {{ {_MESSAGES} RETURN m.timestamp ORDER BY m.sequence }} |
            CASE WHEN latest <= time THEN time END
        ) <= c.ordered_until, false)""",
    "a message lacks its id, role, content or time": _any_message(
        """m.id IS NULL OR m.content IS NULL OR m.timestamp IS NULL
        OR NOT coalesce(m.role, '') IN ['user', 'assistant', 'system', 'tool']"""
    ),
    "the tally of its entities is wrong": f"""EXISTS {{
        CALL (c) {{
            {_MESSAGES}-[said:MENTIONS]->(e) WHERE {COUNTED} RETURN e, 1 AS mentions
            UNION ALL
            MATCH (:Tally {{conversation_id: c.id}})-[n:TALLIES]->(e)
            WHERE n.sort_name = e.sort_name RETURN e, n.rank AS mentions
        }}
        WITH e, sum(mentions) AS difference WHERE difference <> 0 RETURN e
    }}""",
}

_PROBLEMS = "[problem IN [{}] WHERE problem IS NOT NULL]".format(
    ", ".join(
        f"CASE WHEN {condition} THEN {i} END"
        for i, condition in enumerate(_SESSION_DAMAGE.values())
    )
)


@dataclass(frozen=True, slots=True)
class Damage:
    tenant: str
    session_id: str | None
    problem: str


async def find_damage(database: Database, tenant: str | None = None) -> AsyncIterator[Damage]:
    async def run(statement: str, **parameters: object) -> list[list[object]]:
        rows = await database.run(
            statement, {"tenant": tenant, **parameters}, repeatable=True, seconds=0
        )
        return [list(row) for row in rows]

    problems = list(_SESSION_DAMAGE)
    suspects = await run(
        f"""MATCH (c:Conversation) WHERE c.tenant = coalesce($tenant, c.tenant)
        WITH c WHERE size({_PROBLEMS}) > 0 RETURN c.id"""
    )
    # A session that changed during the first look seems damaged, so look again under its lock.
    for (conversation_id,) in suspects:
        for owner, session_id, found in await run(
            f"""MATCH (c:Conversation {{id: $id}}) {LOCK}
            WITH c, {_PROBLEMS} AS problems
            UNWIND problems AS problem RETURN c.tenant, c.session_id, problem""",
            id=conversation_id,
        ):
            yield Damage(str(owner), str(session_id), problems[int(str(found))])
    for owner, count in await run(
        """MATCH (m:Message) WHERE m.tenant = coalesce($tenant, m.tenant)
        AND NOT EXISTS { ()-[:HAS_MESSAGE]->(m) } AND m.id IS NOT NULL
        RETURN m.tenant, count(m)"""
    ):
        yield Damage(str(owner), None, f"{count} message(s) belong to no session")
