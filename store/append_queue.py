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
        """The one task that may take the next group."""
        self._tasks: set[asyncio.Task[None]] = set()

    def submit(self, request: appends.Append) -> asyncio.Future[list[Message] | None]:
        """None unless the append is known to be stored: the caller then takes it up alone."""
        waiting = _Waiting(request, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if self._sender is None or self._sender.done():
            self._start_sender()
        return waiting.outcome

    def _start_sender(self) -> None:
        self._sender = asyncio.create_task(self._send_all())
        self._tasks.add(self._sender)
        self._sender.add_done_callback(self._tasks.discard)

    async def _send_all(self) -> None:
        """A group is on its way before the last one's callers run, so Neo4j works beside them."""
        while self._sender is asyncio.current_task() and (group := self._next_group()):
            # A group that waits for one session's lock must not hold up those behind it.
            relief = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._start_sender)
            await self._send(group)
            relief.cancel()

    def _next_group(self) -> list[_Waiting]:
        group, messages, characters = [], 0, 0
        while self._waiting and messages < _GROUP_MESSAGES and characters < _GROUP_CHARACTERS:
            waiting = self._waiting.popleft()
            if not waiting.outcome.cancelled():
                group.append(waiting)
                for message in waiting.request.messages:
                    messages += 1
                    texts = (message.content, message.parts, message.raw, message.metadata)
                    characters += sum(len(text) for text in texts if text)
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
