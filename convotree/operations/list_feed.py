"""Which sessions of a tenant have changed, for those who keep a list of them fresh."""

import asyncio
from dataclasses import dataclass, field

from convotree.store.clock import now
from convotree.store.polls import ListAnswer, ListQuestion

# A change carries a time from before its commit, by the clock of the server that made it.
_LOOK_BACK_MICROSECONDS = 5_000_000


@dataclass(eq=False, slots=True)
class ListReader:
    prefix: str
    owner: str | None
    capacity: int
    unread: dict[str, None] = field(default_factory=dict)
    """Session ids, oldest change first. A session is there once, however often it changed."""
    has_fallen_behind: bool = False
    has_news: asyncio.Event = field(default_factory=asyncio.Event)

    def offer(self, session_id: str, owner: str | None) -> None:
        if not session_id.startswith(self.prefix) or self.owner not in (None, owner):
            return
        if len(self.unread) < self.capacity or session_id in self.unread:
            self.unread[session_id] = None
        else:
            self.has_fallen_behind = True
        self.has_news.set()


class ListFeed:
    def __init__(self, tenant: str) -> None:
        self.tenant = tenant
        self.readers: set[ListReader] = set()
        self.announced: set[str] = set()
        """Sessions that this process has changed since the last poll."""
        self._clocks: dict[str, int] = {}
        self._started = self._scanned = self._asked = now()
        self._has_scanned = False

    def question(self, scan: bool) -> ListQuestion:
        """Only a scan finds the changes of other processes."""
        announced, self.announced, self._asked = list(self.announced), set(), now()
        updated_after = self._scanned - _LOOK_BACK_MICROSECONDS if scan else None
        return ListQuestion(self.tenant, announced, updated_after)

    def take(self, question: ListQuestion, answer: ListAnswer) -> None:
        announced = set(question.session_ids)
        changed = [
            (session_id, owner)
            for session_id, owner, clock in answer.sessions
            if self._clocks.get(session_id) != clock
            and (self._has_scanned or clock >= self._started or session_id in announced)
        ]
        if question.updated_after is not None:
            self._clocks.clear()
            self._scanned, self._has_scanned = self._asked, True
        self._clocks.update((session_id, clock) for session_id, _, clock in answer.sessions)
        for reader in self.readers:
            for session_id, owner in (*answer.notices, *changed):
                reader.offer(session_id, owner)
