"""Gives a command its Neo4j: the user's own server, or a local one that commands share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from convotree.errors import SetupError
from convotree.settings.database import DatabaseAddress, DatabaseSettings


@asynccontextmanager
async def provide_database(settings: DatabaseSettings) -> AsyncIterator[DatabaseAddress]:
    """The address of a Neo4j. A local one is kept running until the block ends."""
    if settings.neo4j_uri is None:
        # Imported here because it needs POSIX locks, and a user's own server does not.
        from convotree.localdb.sharing import share_local_database

        async with share_local_database(settings) as address:
            yield address
    elif settings.neo4j_password is None:
        raise SetupError("NEO4J_URI is set, but NEO4J_PASSWORD is not.")
    else:
        yield DatabaseAddress(
            settings.neo4j_uri,
            settings.neo4j_username,
            settings.neo4j_password.get_secret_value(),
            settings.neo4j_database,
        )
