"""Times a row on a small and a large database, in alternating rounds."""

import asyncio
from collections.abc import Sequence
from functools import partial
from statistics import median

import psutil

from benchmarks.speed.comparison import Comparison
from benchmarks.speed.convotree_side import wait_until_indexed
from benchmarks.speed.graphql_side import GraphQLSide
from benchmarks.speed.results import OURS
from benchmarks.speed.workload import Row, Workload
from convotree.models.catalog import DEFAULT_LOCAL_MODEL
from convotree.models.local import LocalEmbedder

LIMITS = {"read": 1.5, "append": 1.5, "search": 3}
MEMORY_LIMIT_MB = 600


class Size:
    """One database, with calls that range over all of its own sessions."""

    def __init__(self, messages: int, server: GraphQLSide, workload: Workload, seconds: float):
        self.messages, self.server, self._workload = messages, server, workload
        settle = partial(wait_until_indexed, server)
        self._timer = Comparison(workload, 1, seconds, LocalEmbedder(DEFAULT_LOCAL_MODEL), settle)

    async def cost(self, row: Row) -> float:
        """Of one round, in seconds a call or a message, less the model's time."""
        if row.group != "append":
            trial = await self.server.run(row.operation, [self._workload.call(row.operation)], 1, 0)
            if not trial.answers[0]:
                raise RuntimeError(f"{row.title}: the answer is empty.")
        return (await self._timer.measure(row, {OURS: self.server})).costs[OURS]


def header(sizes: Sequence[Size]) -> str:
    return f"{'':32}{''.join(f'{size.messages:>14,}' for size in sizes)}{'ratio':>8}{'limit':>8}"


async def compare(row: Row, sizes: Sequence[Size], rounds: int) -> str:
    costs: list[list[float]] = [[] for _ in sizes]
    for number in range(rounds):
        for size, own in list(zip(sizes, costs, strict=True))[:: -1 if number % 2 else 1]:
            own.append(await size.cost(row))
    small, large = map(median, costs)
    cells = (f"{1 / c:,.0f}/s" if row.is_rate else f"{c * 1000:,.2f} ms" for c in (small, large))
    ratio, limit = large / small, LIMITS[row.group]
    line = f"{row.title:32}{''.join(f'{cell:>14}' for cell in cells)}"
    return f"{line}{ratio:8.2f}{limit:8}  {_verdict(ratio, limit)}"


async def memory_with_models(server: GraphQLSide) -> str:
    await server.ask(
        """mutation { addMessage(
          sessionId: "models", message: {role: USER, content: "Ada Lovelace moved to Lisbon."}
        ) { embedding } }"""
    )
    while (await server.ask("{ status { pendingExtraction } }"))["status"]["pendingExtraction"]:  # noqa: ASYNC110
        await asyncio.sleep(0.3)
    process = psutil.Process(server.pid)
    [parser] = (c for c in process.children() if "convotree.models.grammar" in c.cmdline())
    own, parsing = (each.memory_info().rss / 1e6 for each in (process, parser))
    return (
        f"The server holds {own:.0f} MB, and its process for entities {parsing:.0f} MB:"
        f" the limit of {MEMORY_LIMIT_MB} MB is {_verdict(own + parsing, MEMORY_LIMIT_MB)}."
    )


def _verdict(figure: float, limit: float) -> str:
    return "met" if figure <= limit else "MISSED"
