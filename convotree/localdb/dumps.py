"""Backup and restore of the local database, as the dump files of Neo4j's own tool."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from convotree.errors import SetupError
from convotree.localdb.home import Home
from convotree.localdb.installation import Installation
from convotree.localdb.locks import try_lock
from convotree.localdb.sharing import (
    file_errors_explained,
    share_local_database,
    wait_for_stop_if_unused,
)
from convotree.settings.database import DatabaseSettings

DUMP_NAME = "neo4j.dump"


async def back_up(settings: DatabaseSettings, target: Path) -> None:
    with file_errors_explained():
        home = _local_home(settings)
        if not (home.data / "databases/neo4j").exists():
            raise SetupError(f"There is no database in {settings.data_dir} to back up.")
        if home.recall("pid"):
            # A store that was not closed cleanly cannot be dumped. A start recovers it.
            async with share_local_database(settings):
                pass
        async with _stopped(home, settings) as installation:
            _dump(installation, target)


async def restore(settings: DatabaseSettings, source: Path) -> Path | None:
    """Returns the folder that keeps the database which was there before, if one was."""
    with file_errors_explained():
        home = _local_home(settings)
        async with _stopped(home, settings) as installation:
            if home.process():
                raise SetupError("Neo4j was left running. Start and stop `convotree serve` first.")
            return _load(installation, source)


def _local_home(settings: DatabaseSettings) -> Home:
    if settings.neo4j_uri:
        raise SetupError(
            "This command is for the local database, but NEO4J_URI is set. "
            "Use that server's own tools, or `convotree export` and `convotree import`."
        )
    return Home.create(settings.data_dir)


@asynccontextmanager
async def _stopped(home: Home, settings: DatabaseSettings) -> AsyncIterator[Installation]:
    """Commands that start meanwhile wait, as they would for a Neo4j that is starting."""
    await wait_for_stop_if_unused(home)
    lock = try_lock(home.supervisor_lock)
    if lock is None:
        raise SetupError(
            f"The database in {settings.data_dir} is in use, and must be stopped first: "
            "end `convotree serve` and any other command on it."
        )
    with lock:
        yield await Installation.fetch(home, settings)


def _dump(installation: Installation, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Written beside the target, so that a failure leaves an earlier backup as it was.
    with TemporaryDirectory(prefix=".convotree-", dir=target.parent.resolve()) as scratch:
        installation.administer("back up", "database", "dump", "neo4j", f"--to-path={scratch}")
        dump = Path(scratch, DUMP_NAME)
        dump.chmod(0o600)
        dump.replace(target)


def _load(installation: Installation, source: Path) -> Path | None:
    home = installation.home
    # Loaded aside, so that a damaged file costs nothing.
    with TemporaryDirectory(prefix="restoring-", dir=home.path) as scratch:
        shutil.copyfile(source, Path(scratch, DUMP_NAME))
        loaded = Home.create(Path(scratch))
        installation.model_copy(update={"home": loaded}).administer(
            f"restore {source}", "database", "load", "neo4j", f"--from-path={scratch}"
        )
        replaced = home.path / f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        kept = home.data.rename(replaced) if home.data.exists() else None
        loaded.data.rename(home.data)
    return kept
