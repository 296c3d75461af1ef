"""Wakes a process's subscribers: at once for its own changes, and by one poll for all others'.

Nothing is queued for a subscriber. It is only woken, and reads what it lacks when it is ready.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from convotree.errors import log_failure
from convotree.operations.list_feed import ListFeed, ListReader
from convotree.operations.runtime import Runtime
from convotree.store import notices, polls
from convotree.store.polls import Held

BREATH_SECONDS = 0.01
"""Between two reads of something that changes without pause, so that writers keep their speed."""

_READS_AT_ONCE = 16
_SECONDS_AFTER_FAILURE = 1


@dataclass(eq=False, slots=True)
class Watch:
    """One subscriber's interest in a session or a job."""

    held: Held | None = None
    """Set only while the subscriber waits."""
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    async def until_outdated(self, held: Held) -> None:
        self.held = held
        if self.woken.is_set():
            await asyncio.sleep(BREATH_SECONDS)
        await self.woken.wait()
        self.woken.clear()
        self.held = None


class Watcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._process = str(uuid4())
        self._watches: dict[tuple[str, str], set[Watch]] = {}
        self._feeds: dict[str, ListFeed] = {}
        self._inboxes: set[str] = set()
        self._inboxes_due = 0.0
        self._feed_has_news = asyncio.Event()
        self._polling: asyncio.Task[None] | None = None
        self._queued_reads: dict[Hashable, asyncio.Task[Any]] = {}
        self._reading = asyncio.Semaphore(_READS_AT_ONCE)
        runtime.listeners.append(self._hear)
        runtime.job_runner.listeners.append(self._wake)

    def _wake(self, tenant: str, watched_id: str) -> None:
        for watch in self._watches.get((tenant, watched_id), ()):
            watch.woken.set()

    def _hear(self, tenant: str, session_id: str) -> None:
        self._wake(tenant, session_id)
        if feed := self._feeds.get(tenant):
            feed.announced.add(session_id)
            self._feed_has_news.set()

    @contextmanager
    def watching(self, tenant: str, watched_id: str) -> Iterator[Watch]:
        watch = Watch()
        watches = self._watches.setdefault((tenant, watched_id), set())
        watches.add(watch)
        self._start()
        try:
            yield watch
        finally:
            watches.remove(watch)
            if not watches:
                del self._watches[tenant, watched_id]

    @contextmanager
    def feeding(self, tenant: str, reader: ListReader) -> Iterator[None]:
        if tenant not in self._feeds:
            self._feeds[tenant] = ListFeed(tenant)
            self._feed_has_news.set()
        readers = self._feeds[tenant].readers
        readers.add(reader)
        self._start()
        try:
            yield
        finally:
            readers.remove(reader)
            if not readers:
                del self._feeds[tenant]

    def read_once[T](self, key: Hashable, read: Callable[[], Awaitable[T]]) -> Awaitable[T]:
        """Share a read with all who ask for it before it starts, so that none gets an old one."""

        async def in_turn() -> T:
            async with self._reading:
                del self._queued_reads[key]
                return await read()

        if key not in self._queued_reads:
            self._queued_reads[key] = self._runtime.spawn(in_turn())
        return asyncio.shield(self._queued_reads[key])

    def _start(self) -> None:
        if self._polling is None or self._polling.done():
            self._polling = self._runtime.spawn(self._keep_polling())

    async def _keep_polling(self) -> None:
        interval = self._runtime.settings.live_poll_seconds
        due = time.monotonic() + interval
        while self._watches or self._feeds or self._inboxes:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._feed_has_news.wait(), due - time.monotonic())
            self._feed_has_news.clear()
            if is_due := time.monotonic() >= due - BREATH_SECONDS:
                due = time.monotonic() + interval
            try:
                await self._keep_inboxes()
                await self._poll(everything=is_due)
                await asyncio.sleep(BREATH_SECONDS)
            except Exception as error:
                log_failure("The poll for subscribers", error)
                await asyncio.sleep(_SECONDS_AFTER_FAILURE)

    async def _keep_inboxes(self) -> None:
        tenants = set(self._feeds)
        if tenants != self._inboxes or (tenants and time.monotonic() > self._inboxes_due):
            await notices.keep_inboxes(self._runtime.database, self._process, tenants)
            self._inboxes = tenants
            self._inboxes_due = time.monotonic() + notices.LEASE_SECONDS / 3

    async def _poll(self, everything: bool) -> None:
        watches = [w for each in self._watches.values() for w in each] if everything else []
        held = list({watch.held for watch in watches if watch.held})
        feeds = [feed for feed in self._feeds.values() if everything or feed.announced]
        questions = [feed.question(scan=everything) for feed in feeds]
        if not held and not questions:
            return
        found, answers = await polls.poll(self._runtime.database, self._process, held, questions)
        outdated = set(found)
        for watch in watches:
            if watch.held in outdated:
                watch.woken.set()
        for feed, question, answer in zip(feeds, questions, answers, strict=True):
            feed.take(question, answer)
