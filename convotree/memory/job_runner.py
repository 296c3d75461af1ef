"""Runs stored jobs a step at a time, so that they can be cancelled and outlive the process."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from convotree.errors import log_failure
from convotree.memory.failures import asked_delay, is_outage, retry_delay
from convotree.memory.waiting import renewing, wait_for
from convotree.settings.background import BackgroundSettings
from convotree.store import jobs
from convotree.store.database import Database
from convotree.store.jobs import Job, JobLostError, JobState
from convotree.store.scope import Store

type Step = Callable[[Store, Job], Awaitable[bool]]
"""Does one batch and notes it in the job. True when there is no more to do."""

_JOBS_AT_ONCE = 8


class JobRunner:
    def __init__(self, database: Database, settings: BackgroundSettings) -> None:
        self.listeners: list[Callable[[str, str], None]] = []
        """Called with the tenant and id of each job that this process has changed."""
        self._database = database
        self._settings = settings
        self._wanted = asyncio.Event()
        self._outages: dict[str, int] = {}
        self._running: set[asyncio.Task[None]] = set()

    def announce(self, tenant: str, job_id: str) -> None:
        for listener in self.listeners:
            listener(tenant, job_id)

    def hurry(self) -> None:
        self._wanted.set()

    async def run(self, steps: Mapping[str, Step]) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._wanted.clear()
                try:
                    room = _JOBS_AT_ONCE - len(self._running)
                    for tenant, job_id in await jobs.due(self._database, steps, room):
                        if job := await jobs.claim(Store(self._database, tenant), job_id):
                            store = Store(self._database, tenant, job.user_id)
                            task = tasks.create_task(self._run_job(store, job, steps[job.kind]))
                            self._running.add(task)
                            task.add_done_callback(self._make_room)
                except Exception as error:
                    log_failure("The job runner", error)
                    await asyncio.sleep(5 * self._settings.retry_seconds)
                await wait_for(self._wanted, self._settings.poll_seconds)

    def _make_room(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        self.hurry()

    async def _run_job(self, store: Store, job: Job, step: Step) -> None:
        reason: str | None = None
        delay: float | None = 0
        turn_ends = time.monotonic() + self._settings.poll_seconds
        try:
            async with renewing(lambda: jobs.renew(store, job)):
                while not job.is_finished:
                    self.announce(store.tenant, job.id)
                    job.error = None
                    if await step(store, job):
                        job.state = JobState.DONE
                    await jobs.save_job(store, job)
                    self._outages.pop(job.id, None)
                    # Jobs take turns, or long and stalled ones would keep all others queued.
                    if len(self._running) == _JOBS_AT_ONCE and time.monotonic() > turn_ends:
                        reason = job.error
                        break
        except JobLostError:
            self._outages.pop(job.id, None)
        except Exception as error:
            reason, delay = log_failure(f"Job {job.id}", error), self._delay_after(job, error)
        finally:
            # A job that cannot be released is free again when its lease ends.
            with suppress(Exception):
                await asyncio.wait_for(jobs.release(store, job, reason, delay), 2)
            self.announce(store.tenant, job.id)

    def _delay_after(self, job: Job, error: Exception) -> float | None:
        """None for a failure that trying again would not cure."""
        if not is_outage(error):
            return None
        outages = self._outages[job.id] = self._outages.get(job.id, 0) + 1
        return asked_delay(error) or retry_delay(self._settings.retry_seconds, outages)
