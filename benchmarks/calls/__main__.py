"""Times every call that users make, on a small and a large input, and prints a Markdown table."""

import argparse
import asyncio
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import orjson

from benchmarks.calls import catalog, inputs
from benchmarks.calls.catalog import Row
from benchmarks.calls.inputs import LARGE, SMALL, Input
from benchmarks.calls.user import User, command
from convotree.localdb import provide_database
from convotree.settings.database import DatabaseSettings
from convotree.store.database import Database
from convotree.store.scope import Store
from tests.support.api import eventually
from tests.support.servers import Server

note = partial(print, file=sys.stderr, flush=True)

_SECONDS_PER_CELL = 0.4
_WARM_UPS = 2


class Cell(NamedTuple):
    seconds: float
    answer_bytes: int


def measure(user: User, row: Row, seconds: float) -> Cell:
    """The median of as many calls as fit in the time, and of at least one."""
    times, deadline = [], perf_counter() + seconds
    while not times or perf_counter() < deadline:
        user.start_over()
        user.ask(*row.before)
        start = perf_counter()
        answer = user.send(row.call)
        times.append(perf_counter() - start)
        user.read(row.call, answer)
        user.ask(*row.after)
    return Cell(median(times), len(answer))


def line(row: Row, small_user: User, large_user: User) -> str:
    # Neo4j plans a statement when it first meets it, which takes far longer than running it.
    for _ in range(_WARM_UPS):
        measure(large_user if row.has_one_size else small_user, row, 0)
    large = measure(large_user, row, _SECONDS_PER_CELL)
    if row.has_one_size:
        return f"| {row.name} | | {_shown(large.seconds * 1000)} | | |"
    small = measure(small_user, row, _SECONDS_PER_CELL)
    times = (small.seconds * 1000, large.seconds * 1000, large.seconds / small.seconds)
    figures = (*times, large.answer_bytes / small.answer_bytes)
    return f"| {row.name} | {' | '.join(map(_shown, figures))} |"


def _shown(number: float) -> str:
    return f"{number:.1f}" if number < 10 else f"{number:,.0f}"


def in_store(folder: Path, size: Input, work: Callable) -> None:
    async def run() -> None:
        async with provide_database(DatabaseSettings(data_dir=folder, neo4j_uri=None)) as address:
            database = Database(address, statement_seconds=0)
            await work(Store(database, size.tenant))
            await database.close()

    asyncio.run(run())


def filled(folder: Path, environment: dict[str, str]) -> dict[str, str]:
    """Each tenant's key. They are written last, so they mark a folder that is ready."""
    kept = folder / "keys.json"
    if not kept.exists():
        keys = {}
        for size in (SMALL, LARGE):
            note(f"Storing the input of the tenant {size.tenant!r}")
            file, tenant = folder / f"{size.tenant}.jsonl", ("--tenant", size.tenant)
            file.write_bytes(b"".join(inputs.export_of(size)))
            note(command(environment, "import", str(file), "--json", *tenant).decode())
            in_store(folder, size, lambda store, size=size: inputs.plant_mentions(store, size))
            key = command(environment, "keys", "create", "--role", "admin", *tenant)
            keys[size.tenant] = key.decode().strip()
        kept.write_bytes(orjson.dumps(keys))
    return orjson.loads(kept.read_bytes())


@contextmanager
def with_workers(folder: Path, users: list[User]) -> Iterator[None]:
    """Move the users to a server that does background work, once it has done all that waits."""
    for size in (SMALL, LARGE):
        in_store(folder, size, inputs.spare_the_workers)
    with Server({"CONVOTREE_DATA_DIR": str(folder)}) as server:
        earlier = users[0].http.base_url
        for user in users:
            user.http.base_url = server.wait_until_ready().url
            eventually(user.is_indexed, seconds=1800)
        yield
        for user in users:
            user.http.base_url = earlier


def run(folder: Path, rows: list[Row]) -> None:
    environment = {
        "CONVOTREE_DATA_DIR": str(folder),
        "CONVOTREE_BACKGROUND": "false",
        # So that a slow call shows its time, and not an error.
        "CONVOTREE_MAX_REQUEST_SECONDS": "600",
    }
    start = perf_counter()
    with Server(environment) as server:
        server.wait_until_ready()
        note(
            f"Ready after {perf_counter() - start:.1f} s, with Neo4j's start unless it ran already"
        )
        keys = filled(folder, environment)
        users = [User(size, server.url, keys[size.tenant], environment) for size in (SMALL, LARGE)]
        for size, user in zip((SMALL, LARGE), users, strict=True):
            in_store(folder, size, inputs.spare_the_workers)
            user.ask(*catalog.FACTS)
        print("| Call | Small, ms | Large, ms | Time grew | Answer grew |\n|---|--:|--:|--:|--:|")
        for (group, needs_workers), members in groupby(rows, lambda r: (r.group, r.needs_workers)):
            print(f"| **{group}** | | | | |")
            with with_workers(folder, users) if needs_workers else nullcontext():
                for row in members:
                    print(line(row, *users), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, help="Keeps the inputs for the next run.")
    parser.add_argument("--rows", default="", help="A regular expression for groups or calls.")
    options = parser.parse_args()
    rows = [row for row in catalog.rows() if re.search(options.rows, f"{row.group}: {row.name}")]
    with TemporaryDirectory() as temporary:
        run((options.data_dir or Path(temporary)).resolve(), rows)


if __name__ == "__main__":
    main()
