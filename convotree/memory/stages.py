"""Workers that take marked messages through a stage of background work."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol

from convotree.errors import UnavailableError, log_failure
from convotree.memory.failures import asked_delay, is_outage, retry_delay
from convotree.memory.waiting import renewing, wait_for
from convotree.settings.background import BackgroundSettings
from convotree.store import marks
from convotree.store.database import Database
from convotree.store.marks import Claimed, StageName
from convotree.store.scope import Store

_BATCH_CHARACTERS = 200_000
_BURST_MESSAGES = 100
_BURST_MS = 1000
_REST_PER_WORK = 19
_LONGEST_REST_SECONDS = 5
_GLANCE_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Stage:
    """`work` gets one tenant's messages, and ends by giving them to `marks.finish`."""

    name: StageName
    batch_size: int
    work: Callable[[Store, Sequence[Claimed]], Awaitable[None]]
    batch_characters: int = _BATCH_CHARACTERS
    feeds: StageName | None = None
    """The stage that this one queues messages for."""


class _Measured(Protocol):
    @property
    def length(self) -> int: ...


def within_size[T: _Measured](messages: list[T], characters: int = _BATCH_CHARACTERS) -> list[T]:
    """As many of the first as fit in one batch, and at least one."""
    totals = accumulate(message.length for message in messages)
    return messages[: sum(total <= characters for total in totals) or 1]


async def run_batch(
    store: Store, stage: Stage, batch: Sequence[Claimed], settings: BackgroundSettings
) -> None:
    """Work on claimed messages. One that fails by itself is tried later, and at last given up.

    Raises UnavailableError, with the batch handed back, when no input could succeed just now.
    """
    try:
        async with renewing(lambda: marks.renew(store, stage.name, batch)):
            await _isolating_failures(store, stage, batch, settings)
    except UnavailableError as error:
        await marks.postpone(store, stage.name, batch, str(error))
        raise
    except asyncio.CancelledError:
        # Spares the next start the wait for the lease's end.
        with suppress(Exception):
            await asyncio.wait_for(marks.release(store, stage.name, batch), 1)
        raise


async def _isolating_failures(
    store: Store, stage: Stage, batch: Sequence[Claimed], settings: BackgroundSettings
) -> None:
    try:
        if batch:
            await stage.work(store, batch)
    except Exception as error:
        if is_outage(error):
            raise
        if len(batch) > 1:
            for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
                await _isolating_failures(store, stage, half, settings)
            return
        [message] = batch
        failures = message.attempts + 1
        reason = log_failure(f"Stage {stage.name} of message {message.id}", error)
        delay = retry_delay(settings.retry_seconds, failures)
        is_last = failures >= settings.max_attempts
        await marks.fail(store, stage.name, message, reason, None if is_last else delay)


class Workers:
    """One worker a stage. They poll, so a write needs to tell nobody; a reader can hurry them."""

    def __init__(self, database: Database, settings: BackgroundSettings) -> None:
        self.database = database
        self.settings = settings
        self.burst_ends = 0.0
        self.is_feeder_behind = False
        self.wanted = {stage: asyncio.Event() for stage in marks.STAGES}
        self.outages = dict.fromkeys(marks.STAGES, 0)

    async def run(self, stages: Sequence[Stage]) -> None:
        async with asyncio.TaskGroup() as tasks:
            for stage in stages:
                tasks.create_task(_Worker(self, stage).run())

    def hurry(self, *stages: StageName) -> None:
        for stage in stages:
            self.wanted[stage].set()

    def is_down(self, stage: StageName) -> bool:
        """Its model or service failed at the last try, so waiting for it is no use."""
        return self.outages[stage] > 0


class _Worker:
    def __init__(self, workers: Workers, stage: Stage) -> None:
        self._wanted = workers.wanted[stage.name]
        self._workers = workers
        self._stage = stage
        self._batch_size = stage.batch_size

    async def run(self) -> None:
        settings, outages, name = self._workers.settings, self._workers.outages, self._stage.name
        while True:
            try:
                if not await self._serve_tenants():
                    await wait_for(self._wanted, settings.poll_seconds)
            except Exception as error:
                self._note_backlog(False)
                outages[name] += 1
                # Smaller batches get past one message that the service always fails on.
                self._batch_size = max(self._batch_size // 2, 1)
                log_failure(f"Stage {name}", error)
                await asyncio.sleep(asked_delay(error) or settings.retry_seconds)
                delay = retry_delay(settings.retry_seconds, outages[name])
                await wait_for(self._wanted, delay - settings.retry_seconds)

    async def _serve_tenants(self) -> bool:
        """A batch for each tenant in turn, so that one's backlog does not hold up the others."""
        was_wanted = self._wanted.is_set()
        self._wanted.clear()
        database, name = self._workers.database, self._stage.name
        worked, tenant = False, await marks.next_tenant(database, name, "")
        while tenant is not None:
            worked |= await self._serve(Store(database, tenant), was_wanted)
            tenant = await marks.next_tenant(database, name, tenant)
        if not worked:
            self._workers.outages[name] = 0
            self._note_backlog(False)
        return worked

    async def _serve(self, store: Store, was_wanted: bool) -> bool:
        workers, stage, started = self._workers, self._stage, time.monotonic()
        waiting = await marks.newest_waiting(store, stage.name, self._batch_size)
        if not waiting:
            return False
        self._note_backlog(len(waiting) == stage.batch_size)
        batch = await marks.claim(store, stage.name, within_size(waiting, stage.batch_characters))
        await run_batch(store, stage, batch, workers.settings)
        workers.outages[stage.name] = 0
        self._batch_size = min(2 * self._batch_size, stage.batch_size)
        if stage.feeds and (was_wanted or self._wanted.is_set()):
            workers.hurry(stage.feeds)

        # During a burst of writes, the processor and the sessions' locks belong to the writers.
        took = time.monotonic() - started
        if sum(message.waited_ms < _BURST_MS for message in waiting) >= _BURST_MESSAGES:
            workers.burst_ends = time.monotonic() + self._rest(took) + _BURST_MS / 1000
        if time.monotonic() < workers.burst_ends and not was_wanted:
            await wait_for(self._wanted, self._rest(took))
        elif not (stage.feeds or was_wanted):
            await self._give_way()
        return True

    def _note_backlog(self, is_behind: bool) -> None:
        if self._stage.feeds:
            self._workers.is_feeder_behind = is_behind

    async def _give_way(self) -> None:
        """Keywords come first. With a model running beside them, requests would find no core."""
        deadline = time.monotonic() + _LONGEST_REST_SECONDS
        while self._workers.is_feeder_behind and time.monotonic() < deadline:
            if self._wanted.is_set():
                return
            await wait_for(self._wanted, _GLANCE_SECONDS)

    def _rest(self, worked_seconds: float) -> float:
        return min(_REST_PER_WORK * worked_seconds, _LONGEST_REST_SECONDS)
