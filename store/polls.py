"""The one statement that looks for changes on behalf of all of a process's subscribers."""

from collections.abc import Sequence
from typing import NamedTuple

from convotree.store.clock import moment
from convotree.store.database import Database


class HeldSession(NamedTuple):
    tenant: str
    user: str | None
    id: str
    conversation_id: str
    revision: int


class HeldJob(NamedTuple):
    tenant: str
    user: str | None
    id: str
    state: str
    processed: int
    total: int
    error: str


class ListQuestion(NamedTuple):
    tenant: str
    session_ids: list[str]
    updated_after: int | None
    """Also asks for all sessions updated after this time, in microseconds."""


class ListAnswer(NamedTuple):
    sessions: list[tuple[str, str | None, int]]
    """The id, owner and clock of each session asked for."""
    notices: list[tuple[str, str | None]]
    """The id and owner of a session."""


_OWN = "(held[1] IS NULL OR n.user_identifier = held[1])"
_LISTED = "[c.session_id, c.user_identifier, c.clock]"

_POLL = f"""
    CALL () {{
        UNWIND range(0, size($lists) - 1) AS slot
        WITH slot, $lists[slot] AS list
        CALL (list) {{
            MATCH (n:Notice {{process: $process, tenant: list[0]}})
            WITH n, [n.session_id, n.user_identifier] AS notice DELETE n
            RETURN collect(notice) AS notices
        }}
        WITH slot, notices, COLLECT {{
            UNWIND list[1] AS id MATCH (c:Conversation {{tenant: list[0], session_id: id}})
            USING INDEX SEEK c:Conversation(tenant, session_id) RETURN {_LISTED}
        }} + COLLECT {{
            UNWIND list[2] AS after
            MATCH (c:Conversation) USING INDEX SEEK c:Conversation(tenant, updated_at, session_id)
            WHERE c.tenant = list[0] AND c.updated_at > {moment("after")}
                AND c.session_id IS NOT NULL
            RETURN {_LISTED}
        }} AS sessions ORDER BY slot
        RETURN collect([sessions, notices]) AS lists
    }}
    RETURN lists, COLLECT {{
        UNWIND $sessions AS held
        OPTIONAL MATCH (n:Conversation {{tenant: held[0], session_id: held[2]}})
        USING INDEX SEEK n:Conversation(tenant, session_id) WHERE {_OWN}
        WITH held, n WHERE [coalesce(n.id, ''), coalesce(n.revision, 0)] <> held[3..]
        RETURN held
    }}, COLLECT {{
        UNWIND $jobs AS held
        OPTIONAL MATCH (n:Job {{tenant: held[0], id: held[2]}}) WHERE {_OWN}
        WITH held, n
        WHERE n IS NULL OR [n.state, n.processed, n.total, coalesce(n.error, '')] <> held[3..]
        RETURN held
    }}"""

Held = HeldSession | HeldJob


async def poll(
    database: Database, process: str, held: Sequence[Held], lists: Sequence[ListQuestion]
) -> tuple[list[Held], list[ListAnswer]]:
    """What is out of date among `held`, and an answer for each list."""
    [(answers, sessions, jobs)] = await database.run(
        _POLL,
        {
            "process": process,
            "sessions": [list(each) for each in held if isinstance(each, HeldSession)],
            "jobs": [list(each) for each in held if isinstance(each, HeldJob)],
            "lists": [list(each) for each in lists],
        },
        repeatable=True,
    )
    outdated: list[Held] = [*map(HeldSession._make, sessions), *map(HeldJob._make, jobs)]
    return outdated, [ListAnswer(*answer) for answer in answers]
