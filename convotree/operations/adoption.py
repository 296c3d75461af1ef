"""Adopting what neo4j-agent-memory wrote."""

from convotree.operations.runtime import Runtime


async def announce_unadopted(runtime: Runtime) -> None:
    """Say at startup if there are conversations to adopt."""
