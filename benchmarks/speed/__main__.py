import argparse
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import uvloop

from benchmarks import speed
from benchmarks.progress import note
from benchmarks.speed import chart, floor_side, library_side, node_side
from benchmarks.speed.comparison import WHOLE_ROUND, Comparison
from benchmarks.speed.convotree_side import (
    ImportCommand,
    convotree_server,
    stored_vectors,
    wait_until_indexed,
)
from benchmarks.speed.graphql_side import GraphQLSide
from benchmarks.speed.options import chosen_rows, given_turns, parser_for
from benchmarks.speed.results import FLOOR, HEADER, LIBRARY, NODE, OURS
from benchmarks.speed.timing import Side
from benchmarks.speed.workload import ROWS, Row, Workload
from convotree.localdb import provide_database
from convotree.localdb.home import Home
from convotree.models.catalog import DEFAULT_LOCAL_MODEL
from convotree.models.local import LocalEmbedder
from convotree.settings.database import DatabaseAddress, DatabaseSettings

PEERS_FOLDER = Path(__file__).parents[2] / "build/peers"


def parse_arguments() -> argparse.Namespace:
    parser = parser_for(speed.__doc__, ROWS)
    add = parser.add_argument
    add("--sessions", type=int, default=1000, help="sessions of 50 messages")
    add("--seconds", type=float, default=1.0, help="the length of a turn")
    add("--chart", type=Path, help="an SVG file to draw the ratios in")
    add("--floor", action="store_true", help="also time the least that Python and Neo4j need")
    return parser.parse_args()


@asynccontextmanager
async def empty_database() -> AsyncIterator[tuple[Path, DatabaseAddress]]:
    with TemporaryDirectory(prefix="convotree-speed-") as folder:
        settings = DatabaseSettings(data_dir=folder, neo4j_uri=None)
        async with provide_database(settings) as address:
            yield Path(folder), address


async def fill(workload: Workload, server: GraphQLSide, library: Side, embed: bool) -> None:
    operation, calls = "embedded batch" if embed else "batch", list(workload.contents())
    await server.run(operation, calls, 1, WHOLE_ROUND)
    await wait_until_indexed(server)
    for session, own in groupby(calls, itemgetter("session")):
        vectors = await stored_vectors(server, session) if embed else {}
        first, *rest = own
        await library.run(operation, [first | {"vectors": vectors}, *rest], 1, WHOLE_ROUND)


def able(row: Row, peers: Mapping[str, Side]) -> dict[str, Side]:
    modules = {LIBRARY: library_side, NODE: node_side, FLOOR: floor_side}
    # With one client the library reads ten times slower than the other peer already.
    skipped = LIBRARY if row.group == "read" and row.clients > 1 else None
    return {
        name: peer
        for name, peer in peers.items()
        if name != skipped and row.operation in modules[name].OPERATIONS
    }


async def main(options: argparse.Namespace) -> None:
    rows, turns = chosen_rows(options, ROWS), given_turns(options)
    workload = Workload(turns, options.sessions, options.long)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        note("Starting the databases and servers")
        data_dir, _ = await enter(empty_database())
        _, address = await enter(empty_database())
        peers: dict[str, Side] = {
            LIBRARY: await enter(library_side.library_process(PEERS_FOLDER / "py", address)),
            NODE: await enter(node_side.node_server(PEERS_FOLDER / "js", address)),
        }
        if options.floor:
            peers[FLOOR] = await enter(floor_side.floor_server(data_dir))
        results = []

        async def measure(row: Row, ours: Side) -> None:
            results.append(await comparison.measure(row, {OURS: ours} | able(row, peers)))
            print(results[-1], flush=True)

        async with convotree_server(data_dir) as server:
            note("Filling the databases")
            embed = any(row.group == "search" for row in rows)
            await fill(workload, server, peers[LIBRARY], embed)
            comparison = Comparison(
                workload,
                options.rounds,
                options.seconds,
                LocalEmbedder(DEFAULT_LOCAL_MODEL),
                settle=partial(wait_until_indexed, server),
                processes={
                    "Python": psutil.Process(server.pid),
                    "Neo4j": Home.create(data_dir).process(),
                },
            )
            print(HEADER, flush=True)
            for row in (row for row in rows if row.group != "import"):
                await measure(row, server)
            memory = psutil.Process(server.pid).memory_info().rss

        # With no server running: it would embed what is imported, which the library is spared.
        comparison.processes = {**comparison.processes, "Python": psutil.Process()}
        for row in (row for row in rows if row.group == "import"):
            await measure(row, ImportCommand(data_dir))
        print(f"The convotree server held {memory / 1e6:.0f} MB.")
    if options.chart:
        options.chart.write_text(chart.svg(results))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    uvloop.run(main(parse_arguments()))
