"""The database as one tenant sees it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from convotree.settings.limits import Limits
from convotree.store.database import Database, Rows, Run

VISIBLE = "c.tenant = $tenant AND ($user IS NULL OR c.user_identifier = $user)"
"""Whether the caller may see the Conversation `c`."""

CONVERSATION = "MATCH (c:Conversation {id: $conversation_id})"
"""Does not check that the caller may see it."""

OURS = "WHERE m.sequence IS NOT NULL"
"""For an `m` reached by a link: what neo4j-agent-memory appends is absent until it is adopted."""


@dataclass(slots=True)
class Reading:
    """Which columns one request needs, and how much more it may load."""

    limits: Limits
    text: bool
    details: bool
    payloads: bool
    links: bool = True
    """`parent_id` and `is_active`."""
    session_columns: frozenset[str] | None = None
    """Those that a list of sessions needs, or None for all."""
    bytes_loaded: int = 0
    rows_loaded: int = 0
    bytes_refused: int = 0
    """Once room was refused, nothing more is read until there is that much."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Loads take turns, so that each knows what the others have used."""


@dataclass(slots=True)
class Store:
    """Gives every statement `$tenant` and `$user`. With a user, only their sessions exist."""

    database: Database
    tenant: str
    user: str | None = None
    reading: Reading | None = None
    """Without one, messages are read whole."""
    make_room: Callable[[int], Awaitable[None]] | None = None
    """Is told a Reading's new total before a large load, and may delay or refuse it."""
    _in_transaction: Run | None = None

    def read(self, statement: str, /, **parameters: object) -> Awaitable[Rows]:
        return self._run(statement, parameters, repeatable=True)

    def write(self, statement: str, /, **parameters: object) -> Awaitable[Rows]:
        return self._run(statement, parameters, repeatable=False)

    async def transaction[T](
        self, work: Callable[[Store], Awaitable[T]], seconds: float | None = None
    ) -> T:
        """Give `work` a store whose statements are one transaction. It may be called again."""
        return await self.database.transaction(
            lambda run: work(replace(self, _in_transaction=run)), seconds
        )

    def _run(
        self, statement: str, parameters: dict[str, object], repeatable: bool
    ) -> Awaitable[Rows]:
        parameters.update(tenant=self.tenant, user=self.user)
        if self._in_transaction:
            return self._in_transaction(statement, parameters)
        return self.database.run(statement, parameters, repeatable=repeatable)
