"""What operations run in: one process's services, and who is asking."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from convotree.errors import ForbiddenError, log_failure
from convotree.inputs import checked_id
from convotree.localdb import provide_database
from convotree.memory.job_runner import JobRunner
from convotree.memory.stages import Workers
from convotree.settings import Settings
from convotree.store.append_queue import AppendQueue
from convotree.store.database import Database
from convotree.store.migrations import migrate
from convotree.store.scope import Store

if TYPE_CHECKING:
    from convotree.models.catalog import Models

type Summarizer = Callable[[str], str | Awaitable[str]]


class Access(IntEnum):
    READ = 1
    WRITE = 2
    ADMIN = 3


class Runtime:
    def __init__(
        self, settings: Settings, database: Database, summarizers: Mapping[str, Summarizer]
    ) -> None:
        self.settings = settings
        self.database = database
        self.summarizers = summarizers
        self.appends = AppendQueue(database)
        self.workers = Workers(database, settings)
        self.job_runner = JobRunner(database, settings)
        self.listeners: list[Callable[[str, str], None]] = []
        """Called with the tenant and id of each session that this process has changed."""
        self._shared: dict[object, object] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    @cached_property
    def models(self) -> Models:
        """They bring numpy with them, which most commands can start without."""
        from convotree.models.catalog import Models

        return Models(self.settings)

    def caller(self, tenant: str, user: str | None = None, access: Access = Access.ADMIN) -> Caller:
        return Caller(self, self.settings, Store(self.database, tenant, user), access)

    def shared[T](self, factory: Callable[[Runtime], T]) -> T:
        """This runtime's one instance of a service, made on first use."""
        if factory not in self._shared:
            self._shared[factory] = factory(self)
        return cast(T, self._shared[factory])

    def spawn[T](self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work that outlives its request, until the runtime closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_failure("Background work", error)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if "models" in vars(self):
            await self.models.close()


@dataclass(frozen=True, slots=True)
class Caller:
    runtime: Runtime
    settings: Settings
    store: Store
    access: Access

    def require(self, access: Access) -> None:
        if self.access < access:
            raise ForbiddenError(f"This needs a credential with the role {access.name.lower()}.")

    def owner(self, user_id: str | None) -> str | None:
        """Whose session this is to be. A credential that names a user allows no other."""
        user = self.store.user
        if user is not None and user_id not in (None, user):
            raise ForbiddenError("This credential is for another user than userId names.")
        return user if user_id is None else checked_id(self.settings, user_id, "userId")

    def announce(self, session_id: str) -> None:
        """Call after the commit of any change to a session."""
        for listener in self.runtime.listeners:
            listener(self.store.tenant, session_id)


@asynccontextmanager
async def open_runtime(
    settings: Settings, summarizers: Mapping[str, Summarizer] | None = None
) -> AsyncIterator[Runtime]:
    """Start or join the database, connect, and bring its indexes up to date."""
    async with AsyncExitStack() as stack:
        address = await stack.enter_async_context(provide_database(settings))
        database = Database(address, settings.max_request_seconds)
        stack.push_async_callback(database.close)
        await database.connect()
        await migrate(database)
        runtime = Runtime(settings, database, summarizers or {})
        stack.push_async_callback(runtime.close)
        yield runtime
