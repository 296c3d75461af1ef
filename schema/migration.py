"""Adopting a database of neo4j-agent-memory."""

import strawberry


@strawberry.type
class MigrationMutation:
    pass
