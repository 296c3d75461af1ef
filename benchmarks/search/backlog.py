"""How much slower a small read is while a backlog is being embedded."""

import argparse
import asyncio
from itertools import chain
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter

import uvloop

from benchmarks.progress import note
from benchmarks.serving import serving, until_indexed
from benchmarks.speed.convotree_side import pending
from benchmarks.speed.graphql_side import GraphQLSide
from benchmarks.speed.workload import Workload, read_turns

NO_LIMIT = 3600
PAUSE_SECONDS = 0.005
STRETCH_SECONDS = 2
STARTED = 300
"""With this many messages indexed, the embedding is under way."""


async def read_times(server: GraphQLSide, workload: Workload, seconds: float) -> list[float]:
    """With pauses, as real traffic has: they are when background work takes the processor."""
    times, end = [], perf_counter() + seconds
    while perf_counter() < end:
        times += (await server.run("read", [workload.call("read")], 1, NO_LIMIT)).latencies
        await asyncio.sleep(PAUSE_SECONDS)
    return times


def tail(times: list[float]) -> float:
    return quantiles(times, n=20)[-1]


async def main(options: argparse.Namespace) -> None:
    workload = Workload(read_turns(options.data), sessions=20, long_session=0)
    async with serving(None) as server:
        note("Warming up")
        await server.run("embedded batch", list(workload.contents()), 1, NO_LIMIT)
        await until_indexed(server)
        await server.run("read", [workload.call("read") for _ in range(options.warm)], 1, NO_LIMIT)
        idle = await read_times(server, workload, options.seconds)
        batches = [workload.call("batch") for _ in range(options.messages // 50)]
        await server.run("embedded batch", batches, 1, NO_LIMIT)
        # The workers rest after a burst of writes, which would flatter the measurement.
        # Keywords are indexed meanwhile, so that time's worst stretch is reported by itself.
        stretches = []
        while (before := await pending(server)) > options.messages - STARTED:
            stretches.append(await read_times(server, workload, STRETCH_SECONDS))
        busy = await read_times(server, workload, options.seconds)
        after = await pending(server)
    if not after:
        raise SystemExit("The backlog ran out during the measurement: raise --messages.")
    phases = {
        "Idle": idle,
        f"Keywords, the worst {STRETCH_SECONDS} s": max(stretches, key=tail),
        f"Embedding {(before - after) / options.seconds:.0f} messages a second": busy,
        "Keywords and embedding": [*chain.from_iterable(stretches), *busy],
    }
    for name, times in phases.items():
        print(
            f"{name}: median {1000 * median(times):.1f} ms, 95th percentile"
            f" {1000 * tail(times):.1f} ms, {tail(times) / tail(idle):.1f} times its idle value"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="JSON with real turns under `text` or `content`")
    parser.add_argument("--messages", type=int, default=15_000, help="the size of the backlog")
    parser.add_argument("--seconds", type=float, default=20, help="the length of each measurement")
    parser.add_argument("--warm", type=int, default=5000, help="reads before the first measurement")
    uvloop.run(main(parser.parse_args()))
