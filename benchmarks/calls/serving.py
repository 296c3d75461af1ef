"""The servers, the stored inputs, and a user for each input."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

import orjson

from benchmarks.calls import catalog, inputs
from benchmarks.calls.inputs import LARGE, SMALL, Input
from benchmarks.calls.user import User, command
from benchmarks.progress import note
from convotree.localdb import provide_database
from convotree.settings.database import DatabaseSettings
from convotree.store.database import Database
from convotree.store.scope import Store
from tests.support.api import eventually
from tests.support.servers import Server


@contextmanager
def small_and_large_user(folder: Path) -> Iterator[list[User]]:
    """On a server that does no background work, which would take time from the calls."""
    environment = {
        "CONVOTREE_DATA_DIR": str(folder),
        "CONVOTREE_BACKGROUND": "false",
        # So that a slow call shows its time, and not an error.
        "CONVOTREE_MAX_REQUEST_SECONDS": "600",
    }
    start = perf_counter()
    with Server(environment) as server:
        server.wait_until_ready()
        note(f"Ready after {perf_counter() - start:.1f} s, with Neo4j's start if it was stopped")
        keys = _filled(folder, environment)
        users = [User(size, server.url, keys[size.tenant], environment) for size in (SMALL, LARGE)]
        for size, user in zip((SMALL, LARGE), users, strict=True):
            user.ask(*catalog.FACTS)
            if user.variables["stored"] != inputs.message_count(size):
                raise SystemExit(f"A run that was broken off changed the input: delete {folder}")
        yield users


@contextmanager
def with_workers(folder: Path, users: list[User]) -> Iterator[None]:
    """Move the users to a server that does background work, once it has done all that waits."""
    for size in (SMALL, LARGE):
        _in_store(folder, size, inputs.spare_the_workers)
    with Server({"CONVOTREE_DATA_DIR": str(folder)}) as server:
        earlier = users[0].http.base_url
        for user in users:
            user.http.base_url = server.wait_until_ready().url
            eventually(user.is_indexed, seconds=1800)
        yield
        for user in users:
            user.http.base_url = earlier


def _in_store(folder: Path, size: Input, work: Callable) -> None:
    async def run() -> None:
        async with provide_database(DatabaseSettings(data_dir=folder, neo4j_uri=None)) as address:
            database = Database(address, statement_seconds=0)
            await work(Store(database, size.tenant))
            await database.close()

    asyncio.run(run())


def _filled(folder: Path, environment: dict[str, str]) -> dict[str, str]:
    """Each tenant's key. They are written last, so they mark a folder that is ready."""
    kept = folder / "keys.json"
    if not kept.exists():
        keys = {}
        for size in (SMALL, LARGE):
            note(f"Storing the input of the tenant {size.tenant!r}")
            file, tenant = folder / f"{size.tenant}.jsonl", ("--tenant", size.tenant)
            file.write_bytes(b"".join(inputs.export_of(size)))
            note(command(environment, "import", str(file), "--json", *tenant).decode())
            _in_store(folder, size, lambda store, size=size: inputs.plant_mentions(store, size))
            key = command(environment, "keys", "create", "--role", "admin", *tenant)
            keys[size.tenant] = key.decode().strip()
        kept.write_bytes(orjson.dumps(keys))
    return orjson.loads(kept.read_bytes())
