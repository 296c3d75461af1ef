"""Summaries, entities and context."""

import strawberry


@strawberry.type
class MessageMemoryFields:
    pass


@strawberry.type
class SessionMemoryFields:
    pass


@strawberry.type
class MemoryQuery:
    pass


@strawberry.type
class MemoryMutation:
    pass
