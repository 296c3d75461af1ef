"""Sends the appends that arrive while one is in flight together, as one statement."""

import asyncio
from collections import deque
from functools import partial
from typing import NamedTuple

from convotree.records import Message
from convotree.store import appends
from convotree.store.database import Database

_GROUP_MESSAGES = 500
_GROUP_CHARACTERS = 1_000_000
_PATIENCE_SECONDS = 0.1
_GROUP_SECONDS = 1


class _Waiting(NamedTuple):
    request: appends.Append
    outcome: asyncio.Future[list[Message] | None]


class AppendQueue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[_Waiting] = deque()
        self._sender: asyncio.Task[None] | None = None
        self._in_flight: set[asyncio.Task[None]] = set()

    def submit(self, request: appends.Append) -> asyncio.Future[list[Message] | None]:
        """None unless the append is known to be stored: the caller then takes it up alone."""
        waiting = _Waiting(request, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return waiting.outcome

    async def _send_all(self) -> None:
        while group := self._next_group():
            sending = asyncio.create_task(self._send(group))
            self._in_flight.add(sending)
            sending.add_done_callback(self._in_flight.discard)
            # A group that waits for one session's lock must not hold up those behind it.
            await asyncio.wait([sending], timeout=_PATIENCE_SECONDS)

    def _next_group(self) -> list[_Waiting]:
        group, messages, characters = [], 0, 0
        while self._waiting and messages < _GROUP_MESSAGES and characters < _GROUP_CHARACTERS:
            waiting = self._waiting.popleft()
            if not waiting.outcome.cancelled():
                group.append(waiting)
                for message in waiting.request.messages:
                    messages += 1
                    characters += sum(map(len, (message.content, message.parts or "")))
        return group

    async def _send(self, group: list[_Waiting]) -> None:
        write = partial(self._database.run, repeatable=False, seconds=_GROUP_SECONDS)
        try:
            outcomes = await appends.append(write, [waiting.request for waiting in group])
        except Exception:
            # Whose fault it was shows when each is sent again by itself.
            outcomes = [None] * len(group)
        for waiting, outcome in zip(group, outcomes, strict=True):
            if not waiting.outcome.cancelled():
                waiting.outcome.set_result(outcome)
