"""Times every call that users make, on a small and a large input, and prints a Markdown table."""

import argparse
import asyncio
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import groupby
from operator import attrgetter, truediv
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import orjson

from benchmarks.calls import catalog, inputs
from benchmarks.calls.catalog import Trial
from benchmarks.calls.inputs import LARGE, SMALL, Input
from benchmarks.calls.user import User, command
from convotree.localdb import provide_database
from convotree.settings.database import DatabaseSettings
from convotree.store.database import Database
from convotree.store.scope import Store
from tests.support.api import eventually
from tests.support.servers import Server

note = partial(print, file=sys.stderr, flush=True)

_SECONDS_PER_CELL = 0.25
_LONGEST_REPEATED_MILLISECONDS = 2000
_WARM_UPS = 2


class Cell(NamedTuple):
    milliseconds: float
    answer_bytes: int


def measure(user: User, trial: Trial, seconds: float) -> dict[str, Cell]:
    """For each row, the median of as many runs as fit in the time, and of at least one."""
    runs: dict[str, list[Cell]] = {name: [] for name in trial.calls}
    deadline = perf_counter() + seconds
    while not all(runs.values()) or perf_counter() < deadline:
        user.start_over()
        user.ask(*trial.before)
        for name, request in trial.calls.items():
            start = perf_counter()
            answer = user.send(request)
            runs[name].append(Cell(1000 * (perf_counter() - start), len(answer)))
            user.read(request, answer)
        user.ask(*trial.after)
    return {name: median_low(cells) for name, cells in runs.items()}


def rows(trial: Trial, small_user: User, large_user: User) -> Iterator[list[str]]:
    # Neo4j plans a statement when it first meets it, which takes far longer than running it.
    first_user = large_user if trial.has_one_size else small_user
    for _ in range(_WARM_UPS):
        measure(first_user, trial, 0)
    small = measure(first_user, trial, _SECONDS_PER_CELL)
    if trial.has_one_size:
        yield from ([name, _shown(cell.milliseconds), "", "", ""] for name, cell in small.items())
        return
    large = measure(large_user, trial, 0)
    # Some large inputs take a path of their own, whose statements were planned just now.
    if sum(cell.milliseconds for cell in large.values()) < _LONGEST_REPEATED_MILLISECONDS:
        large = measure(large_user, trial, _SECONDS_PER_CELL)
    for name in trial.calls:
        growth = map(truediv, large[name], small[name])
        yield [name, *map(_shown, (small[name].milliseconds, large[name].milliseconds, *growth))]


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


def run(folder: Path, trials: list[Trial]) -> None:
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
            if user.variables["stored"] != inputs.message_count(size):
                raise SystemExit(
                    f"A run was broken off and left the input changed: delete {folder}"
                )
        print("| Call | Small, ms | Large, ms | Time grew | Answer grew |\n|---|--:|--:|--:|--:|")
        for (group, needs_workers), members in groupby(
            trials, attrgetter("group", "needs_workers")
        ):
            print(f"| **{group}** | | | | |")
            with with_workers(folder, users) if needs_workers else nullcontext():
                for trial in members:
                    for row in rows(trial, *users):
                        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, help="Keeps the inputs for the next run.")
    parser.add_argument("--rows", default="", help="A regular expression for groups or calls.")
    options = parser.parse_args()
    chosen = [
        trial
        for trial in catalog.trials()
        if any(re.search(options.rows, f"{trial.group}: {name}") for name in trial.calls)
    ]
    with TemporaryDirectory() as temporary:
        run((options.data_dir or Path(temporary)).resolve(), chosen)


if __name__ == "__main__":
    main()
