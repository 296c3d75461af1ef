"""A command's side of the local Neo4j: joining its users, and leaving them."""

import asyncio
import logging
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import BinaryIO

from convotree.errors import SetupError
from convotree.localdb.home import Home
from convotree.localdb.installation import Installation
from convotree.localdb.locks import is_free, try_lock
from convotree.settings.database import DatabaseAddress, DatabaseSettings

POLL_SECONDS = 0.1
WATCH_SECONDS = 2

logger = logging.getLogger(__name__)


@asynccontextmanager
async def share_local_database(settings: DatabaseSettings) -> AsyncIterator[DatabaseAddress]:
    async with AsyncExitStack() as stack:
        with file_errors_explained():
            home = Home.create(settings.data_dir)
            membership = await _share(home.users_lock)
            stack.push_async_callback(_leave, home, settings)
            stack.enter_context(membership)
            port = await _wait_until_ready(home, settings)
            stack.enter_context(await _share(home.address_lock))
            password = home.recall("password")
        if not password:
            raise SetupError(
                f"The password file of the Neo4j in {home.path} is gone. "
                "Run `convotree backup` and then `convotree restore` to get a new one."
            )
        stack.callback(asyncio.create_task(_keep_supervised(home, settings)).cancel)
        yield DatabaseAddress(f"bolt://127.0.0.1:{port}", "neo4j", password)


async def wait_for_stop_if_unused(home: Home) -> None:
    def has_users() -> bool:
        # Only the supervisor, while it stops Neo4j, keeps out a shared lock.
        return not is_free(home.users_lock) and is_free(home.users_lock, shared=True)

    while not is_free(home.supervisor_lock) and not has_users():  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)


@contextmanager
def file_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(
            f"Cannot use {error.filename or 'a file'}: {error.strerror or error}."
        ) from error


async def _share(path: Path) -> BinaryIO:
    while not (lock := try_lock(path, shared=True)):  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)
    return lock


async def _wait_until_ready(home: Home, settings: DatabaseSettings) -> int:
    supervisor = None
    while True:
        if supervisor and supervisor.returncode == 1:
            raise SetupError(home.recall("failure"))
        if supervisor is None or supervisor.returncode is not None:
            supervisor = await _start_supervisor_if_none(home, settings)
        if port := home.listening_port():
            return port
        await asyncio.sleep(POLL_SECONDS)


async def _leave(home: Home, settings: DatabaseSettings) -> None:
    if home.process():
        await _start_supervisor_if_none(home, settings)
    await wait_for_stop_if_unused(home)


async def _keep_supervised(home: Home, settings: DatabaseSettings) -> None:
    """Replace a supervisor that was killed, or that gave up on a Neo4j that would not start."""
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        try:
            if is_free(home.supervisor_lock):
                await _wait_until_ready(home, settings)
        except (SetupError, OSError) as error:
            logger.error("%s", error)


async def _start_supervisor_if_none(
    home: Home, settings: DatabaseSettings
) -> subprocess.Popen[bytes] | None:
    lock = try_lock(home.supervisor_lock)
    if lock is None:
        return None
    with lock:
        # Only now, because looking for Java takes longer than joining a Neo4j that runs.
        return _start_supervisor(await Installation.fetch(home, settings), lock)


def _start_supervisor(installation: Installation, lock: BinaryIO) -> subprocess.Popen[bytes]:
    home = installation.home
    log_path = home.path / "logs/supervisor.log"
    with log_path.open("wb") as log:
        home.remember("failure", f"Neo4j's supervisor failed: see {log_path}")
        supervisor = subprocess.Popen(
            [sys.executable, "-m", "convotree.localdb.supervisor", installation.model_dump_json()],
            # From here, `-m` finds this very copy of the package, installed or not.
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            # Out of reach of the Ctrl-C that is meant for one command.
            start_new_session=True,
        )
    threading.Thread(target=supervisor.wait, daemon=True).start()
    return supervisor
