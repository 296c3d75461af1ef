import argparse
import asyncio
import os
import shutil
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from benchmarks import growth
from benchmarks.growth.filling import fill
from benchmarks.growth.sizes import Size, compare, header, memory_with_models
from benchmarks.progress import note
from benchmarks.speed.convotree_side import convotree_server
from benchmarks.speed.graphql_side import GraphQLSide
from benchmarks.speed.options import chosen_rows, given_turns, parser_for
from benchmarks.speed.workload import ROWS, SESSION_SIZE, Workload
from convotree import Settings
from convotree.operations.runtime import open_runtime

TIMED_ROWS = [row for row in ROWS if row.group != "import"]
# Neo4j gathers up to a gigabyte of vectors on its heap when it builds an index in one go.
FILLING_HEAP = "4g"


def parse_arguments() -> argparse.Namespace:
    parser = parser_for(growth.__doc__, TIMED_ROWS)
    add = parser.add_argument
    add("--folder", type=Path, default=Path("build/growth"), help="keeps the filled databases")
    add("--sessions", type=int, nargs=2, default=[1000, 19_800], help="sessions of 50 in each")
    add("--seconds", type=float, default=2, help="of a turn. Less leaves Java cold")
    return parser.parse_args()


@asynccontextmanager
async def serving_copy(folder: Path) -> AsyncIterator[GraphQLSide]:
    """The appends would leave a kept database larger after each run."""
    with TemporaryDirectory(prefix="copy-", dir=folder.parent) as copy:
        await asyncio.to_thread(shutil.copytree, folder, copy, dirs_exist_ok=True)
        os.sync()
        async with convotree_server(Path(copy)) as server:
            yield server


async def main(options: argparse.Namespace) -> None:
    rows, turns = chosen_rows(options, TIMED_ROWS), given_turns(options)
    async with AsyncExitStack() as stack:
        sizes = []
        for sessions in options.sessions:
            workload = Workload(turns, sessions, options.long)
            folder = options.folder.resolve() / f"{sessions}-and-{options.long}"
            if not (filled := folder / "filled").exists():
                settings = Settings(data_dir=folder, neo4j_heap=FILLING_HEAP)
                async with open_runtime(settings.model_copy(update={"neo4j_uri": None})) as runtime:
                    await fill(runtime, turns, workload.sessions, options.long)
                filled.touch()
            messages = sessions * SESSION_SIZE + options.long
            note(f"Starting a server on {messages:,} messages")
            server = await stack.enter_async_context(serving_copy(folder))
            sizes.append(Size(messages, server, workload, options.seconds))
        print(header(sizes))
        for row in rows:
            print(await compare(row, sizes, options.rounds), flush=True)
        print(await memory_with_models(sizes[-1].server))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    uvloop.run(main(parse_arguments()))
