"""The indexes and the format version, brought up to date at startup."""

from collections.abc import Awaitable, Callable, Mapping

from convotree.errors import SetupError, StatementError
from convotree.records import SessionOrder
from convotree.store import (
    branches,
    entities,
    jobs,
    marks,
    mentions,
    message_lists,
    passages,
    spaces,
    summary_leases,
    tagged_messages,
    tallies,
)
from convotree.store.database import Database, Run
from convotree.store.indexes import index, text_index, unique
from convotree.store.locks import locking

FORMAT_VERSION = 1
_OLDEST_NEO4J = (5, 26)

_UPGRADES: Mapping[int, Callable[[Database], Awaitable[None]]] = {}
"""What takes the data from each version to the next. Each must be safe to run again."""

_FORMAT_INDEX = unique("convotree_format", "ConvotreeFormat", "id")

_INDEXES = {
    # These two have the names that neo4j-agent-memory gives them.
    **unique("conversation_id", "Conversation", "id"),
    **unique("message_id", "Message", "id"),
    **unique("convotree_session", "Conversation", "tenant", "session_id"),
    **unique("convotree_external_id", "Message", "conversation_id", "external_id"),
    **unique("convotree_adoption", "Adoption", "id"),
    **index("convotree_adopted", "Conversation", "adopted_by"),
    **text_index("convotree_session_text", "Conversation", "search_text"),
    **index("convotree_sequence", "Message", "conversation_id", "sequence"),
    **index("convotree_active", "Message", "active_in", "sequence"),
    **index("convotree_changed", "Message", "conversation_id", "changed_in"),
    **index("convotree_streaming", "Message", "streaming_since"),
    **index("convotree_deletion", "Deletion", "conversation_id", "revision"),
    **index("convotree_deletion_age", "Deletion", "deleted_at"),
    **{
        name: statement
        for order in SessionOrder
        for scope in (["tenant"], ["tenant", "user_identifier"])
        for name, statement in index(
            f"convotree_{scope[-1]}_{order}", "Conversation", *scope, order, "session_id"
        ).items()
    },
    **branches.INDEXES,
    **entities.INDEXES,
    **jobs.INDEXES,
    **marks.INDEXES,
    **mentions.INDEXES,
    **message_lists.INDEXES,
    **passages.INDEXES,
    **spaces.INDEXES,
    **summary_leases.INDEXES,
    **tagged_messages.INDEXES,
    **tallies.INDEXES,
}


async def migrate(database: Database) -> None:
    if database.version < _OLDEST_NEO4J:
        found, oldest = (".".join(map(str, v)) for v in (database.version, _OLDEST_NEO4J))
        raise SetupError(f"This is Neo4j {found}, and convotree needs {oldest} or later.")
    try:
        if not await _is_up_to_date(database):
            await _bring_up_to_date(database)
    except StatementError as error:
        raise SetupError(f"Neo4j refused to prepare the database ({error.code}).") from None


async def _is_up_to_date(database: Database) -> bool:
    """Most starts end here, having taken no lock."""
    versions = await _column(database, "MATCH (f:ConvotreeFormat) RETURN f.version")
    return versions == [FORMAT_VERSION] and not await _missing(database, _INDEXES)


async def _bring_up_to_date(database: Database) -> None:
    await _create_missing(database, _FORMAT_INDEX)

    async def under_lock(run: Run) -> None:
        [(stored,)] = await run(
            f"""MERGE (f:ConvotreeFormat {{id: 'format'}}) ON CREATE SET f.version = $version
            {locking("f")} RETURN f.version""",
            {"version": FORMAT_VERSION},
        )
        if stored > FORMAT_VERSION:
            raise SetupError(
                f"This database has format version {stored}, and this convotree reads up to"
                f" version {FORMAT_VERSION}: upgrade convotree."
            )
        await _create_missing(database, _INDEXES)
        for version in range(stored, FORMAT_VERSION):
            await _UPGRADES[version](database)
        await run("MATCH (f:ConvotreeFormat) SET f.version = $version", {"version": FORMAT_VERSION})

    await database.transaction(under_lock, seconds=0)


async def _create_missing(database: Database, indexes: Mapping[str, str]) -> None:
    missing = await _missing(database, indexes)
    for name, statement in missing.items():
        try:
            await _column(database, statement)
        except StatementError as error:
            # Another process that starts at the same moment may have made it first.
            if "AlreadyExists" not in error.code:
                raise SetupError(f"Neo4j refused to create {name} ({error.code}).") from None
    if missing:
        await _column(database, "CALL db.awaitIndexes(86400)")


async def _missing(database: Database, indexes: Mapping[str, str]) -> dict[str, str]:
    usable = await _column(
        database,
        """SHOW INDEXES YIELD name, type, state
        WHERE state = 'ONLINE' OR NOT type IN ['RANGE', 'TEXT'] RETURN name""",
    )
    return {name: statement for name, statement in indexes.items() if name not in usable}


async def _column(database: Database, statement: str) -> list[object]:
    return [row[0] for row in await database.run(statement, {}, repeatable=True, seconds=0)]
