"""The connection to Neo4j, and the one place where its errors become ours."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from urllib.parse import urlsplit

import neo4j
from neo4j import exceptions

from convotree import telemetry
from convotree.errors import LimitExceededError, SetupError, StatementError, UnavailableError
from convotree.settings.database import DatabaseAddress

type Rows = list[neo4j.Record]
type Run = Callable[[str, Mapping[str, object]], Awaitable[Rows]]

_CONNECT_SECONDS = 4
_ATTEMPTS = 12
_ATTEMPTS_WHEN_UNREACHABLE = 2
_ELECTION_SECONDS = 5
_UNREACHABLE = (
    exceptions.ServiceUnavailable,
    exceptions.SessionExpired,
    exceptions.ConnectionAcquisitionTimeoutError,
    exceptions.DatabaseUnavailable,
    OSError,
)

# The driver logs statements and their parameters, which for us are conversation text.
logging.getLogger("neo4j").setLevel(logging.CRITICAL)


class Database:
    """Every statement goes to the leader, so that a cluster reads its own writes."""

    def __init__(self, address: DatabaseAddress, statement_seconds: float) -> None:
        self._address = address
        self._statement_seconds = statement_seconds
        is_routed = address.uri.startswith("neo4j")
        self._patience = _ELECTION_SECONDS if is_routed else 0
        # A new leader may not yet have applied all that the old one committed.
        self._bookmarks = neo4j.AsyncGraphDatabase.bookmark_manager() if is_routed else None
        self.version: tuple[int, ...] = ()
        try:
            self._driver = neo4j.AsyncGraphDatabase.driver(
                address.uri,
                auth=(address.username, address.password),
                connection_timeout=_CONNECT_SECONDS,
                connection_acquisition_timeout=2 * _CONNECT_SECONDS,
                # It would cost a task for each statement, and requests have their own limit.
                connection_write_timeout=None,  # type: ignore[arg-type]
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except exceptions.ConfigurationError, ValueError:
            raise SetupError(
                "NEO4J_URI must look like bolt://host:7687, neo4j://host or neo4j+s://host."
            ) from None

    async def connect(self) -> None:
        """Fail with one line that names the cause, unless the database answers."""
        host = urlsplit(self._address.uri).netloc
        try:
            async with self._session() as session:
                rows = await _collect(await session.run("CALL dbms.components() YIELD versions"))
        except exceptions.AuthError:
            raise SetupError(
                f"Neo4j at {host} refused the login: check NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from None
        except exceptions.Neo4jError as error:
            raise SetupError(
                f"Neo4j at {host} cannot open the database {self._address.database!r}"
                f" ({error.code}): check NEO4J_DATABASE and NEO4J_USERNAME."
            ) from None
        except exceptions.DriverError, OSError, ValueError:
            raise SetupError(
                f"No Neo4j answers at {host}: check NEO4J_URI, and that the server is running."
            ) from None
        release = rows[0][0][0].partition("-")[0]
        self.version = tuple(int(number) for number in release.split("."))

    async def close(self) -> None:
        await self._driver.close()

    async def run(
        self,
        statement: str,
        parameters: Mapping[str, object],
        *,
        repeatable: bool,
        seconds: float | None = None,
    ) -> Rows:
        """One auto-commit statement. A lost connection is retried only if it is `repeatable`."""
        query = neo4j.Query(_versioned(statement), timeout=self._timeout(seconds))

        async def attempt() -> Rows:
            async with self._session() as session:
                return await _collect(await session.run(query, dict(parameters)))

        with telemetry.CYPHER("read" if repeatable else "write"):
            return await _with_retries(attempt, lambda: repeatable, self._patience)

    async def transaction[T](
        self, work: Callable[[Run], Awaitable[T]], seconds: float | None = None
    ) -> T:
        """All of `work` or none. It is run again after a failure that left nothing committed."""
        committing = False

        async def attempt() -> T:
            nonlocal committing
            committing = False
            async with (
                self._session() as session,
                await session.begin_transaction(timeout=self._timeout(seconds)) as transaction,
            ):

                async def run(statement: str, parameters: Mapping[str, object]) -> Rows:
                    result = await transaction.run(_versioned(statement), dict(parameters))
                    return await _collect(result)

                outcome = await work(run)
                committing = True
                return outcome

        with telemetry.CYPHER("transaction"):
            return await _with_retries(attempt, lambda: not committing, self._patience)

    def _timeout(self, seconds: float | None) -> float:
        """Zero asks for no time limit."""
        return self._statement_seconds if seconds is None else seconds

    def _session(self) -> neo4j.AsyncSession:
        return self._driver.session(
            database=self._address.database, fetch_size=-1, bookmark_manager=self._bookmarks
        )


def _versioned(statement: str) -> str:
    """A server's default language depends on its configuration, so each statement names one."""
    return statement if statement.startswith("CYPHER ") else f"CYPHER 5 {statement}"


async def _collect(result: neo4j.AsyncResult) -> Rows:
    return [row async for row in result]


async def _with_retries[T](
    attempt: Callable[[], Awaitable[T]], repeatable: Callable[[], bool], patience: float
) -> T:
    """`patience` is how many seconds a cluster is given to find a new leader."""
    deadline = time.monotonic() + patience
    for attempts in count(1):
        try:
            return await attempt()
        except _UNREACHABLE:
            is_late = attempts >= _ATTEMPTS_WHEN_UNREACHABLE and time.monotonic() >= deadline
            if is_late or not repeatable():
                raise UnavailableError("Neo4j cannot be reached. Try again.") from None
        except exceptions.Neo4jError as error:
            code = error.code or ""
            if "TransactionTimedOut" in code or code.endswith(("Terminated", "LockClientStopped")):
                raise UnavailableError("Neo4j did not finish in time. Try again.") from None
            if "Memory" in code:
                raise LimitExceededError(
                    "This needs more memory than Neo4j allows a transaction: do it in parts."
                ) from None
            # A node that went between its lookup and its lock is a race like a deadlock.
            if not error.is_retryable() and not code.endswith("EntityNotFound"):
                raise StatementError(code) from None
            if attempts >= _ATTEMPTS and time.monotonic() >= deadline:
                raise UnavailableError("Neo4j is busy. Try again.") from None
        await asyncio.sleep(random.uniform(0, min(0.004 * 2**attempts, 1)))
    raise AssertionError
