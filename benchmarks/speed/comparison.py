"""Times one row on every side that can do it."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from statistics import fmean, median
from time import perf_counter

import psutil

from benchmarks.speed.results import FLOOR, OURS, Result
from benchmarks.speed.timing import Call, Round, Side
from benchmarks.speed.workload import Row, Workload
from convotree.models.protocols import Embedder

# A warm-up ends after that many rounds' time, or after these calls.
WARM_UP_ROUNDS = 14
WARM_UP_CALLS = {"batch": 1000, "semantic": 1500, "hybrid": 1000}
# Java is still compiling the import's path after 100,000 messages.
WARM_UP_FILES = 4
WHOLE_ROUND = 1e9
# More than any side makes, so that a round ends by its time. Calls are prepared before it starts.
CALLS_PER_SECOND = {"batch": 600, "semantic": 300, "hybrid": 300}


@dataclass
class Comparison:
    workload: Workload
    rounds: int
    seconds: float
    embedder: Embedder
    settle: Callable[[], Awaitable[None]]
    processes: Mapping[str, psutil.Process] = field(default_factory=dict)
    """Ours, whose processor time is reported, with that of their finished children."""
    warm: set[str] = field(default_factory=set)

    async def measure(self, row: Row, sides: Mapping[str, Side]) -> Result:
        if row.name not in self.warm:
            self.warm.add(row.name)
            for _ in range(WARM_UP_FILES if row.operation == "import" else 1):
                await self._warm_up(row, sides)
        timed: dict[str, list[Round]] = {name: [] for name in sides}
        model_times, used = [], Counter[str]()
        for number in range(self.rounds):
            calls = self._calls(row, self.seconds)
            model_times += await self._add_vectors(calls)
            for name in list(sides)[:: -1 if number % 2 else 1]:
                before = self._processor_seconds()
                timed[name].append(await self._run(sides[name], row, calls, self.seconds))
                if name == OURS:
                    used += self._processor_seconds() - before
                await self._settle_after(row)
        costs = {name: _cost(row, rounds) for name, rounds in timed.items()}
        made = sum(len(each.latencies) for each in timed[OURS])
        remarks = [f"{name} {1000 * seconds / made:.2f} ms" for name, seconds in used.items()]
        if model_times:
            for name in costs.keys() & {OURS, FLOOR}:
                costs[name] -= median(model_times)
            remarks.append(f"model {median(model_times) * 1000:.1f} ms")
        return Result(row, costs, remarks + _compare_answers(row, timed))

    def _processor_seconds(self) -> Counter[str]:
        return Counter({name: sum(p.cpu_times()[:4]) for name, p in self.processes.items()})

    async def _warm_up(self, row: Row, sides: Mapping[str, Side]) -> None:
        seconds = self.seconds * WARM_UP_ROUNDS
        calls = self._calls(row, seconds)[: WARM_UP_CALLS.get(row.operation, 6000)]
        await self._add_vectors(calls)
        for side in sides.values():
            await self._run(side, row, calls, seconds)
            await self._settle_after(row)

    async def _run(self, side: Side, row: Row, calls: list[Call], seconds: float) -> Round:
        limit = WHOLE_ROUND if row.operation == "import" else seconds
        return await side.run(row.operation, calls, row.clients, limit)

    async def _settle_after(self, row: Row) -> None:
        if row.group == "append":
            await self.settle()

    def _calls(self, row: Row, seconds: float) -> list[Call]:
        count = 1 + int(seconds * CALLS_PER_SECOND.get(row.operation, 5000))
        if row.operation == "import":
            count = len(self.workload.sessions)
        return [self.workload.call(row.operation) for _ in range(count)]

    async def _add_vectors(self, calls: list[Call]) -> list[float]:
        """The library is handed each query's vector. Our server spends about these times on it."""
        times = []
        for call in (call for call in calls if "text" in call):
            start = perf_counter()
            vector = await self.embedder.embed_query(call["text"])
            times.append(perf_counter() - start)
            call["vectors"] = {call["text"]: vector.tolist()}
        return times


def _cost(row: Row, rounds: list[Round]) -> float:
    """Seconds for one call, or for one message in a batch."""
    if row.is_rate:
        return median(r.seconds / len(r.latencies) for r in rounds) / row.messages_per_call
    return median(latency for timed in rounds for latency in timed.latencies)


def _compare_answers(row: Row, timed: dict[str, list[Round]]) -> list[str]:
    overlaps = []
    for name in timed.keys() - {OURS}:
        for our_round, their_round in zip(timed[OURS], timed[name], strict=True):
            for ours, theirs in zip(our_round.answers, their_round.answers, strict=False):
                if row.group == "read" and (not ours or ours != theirs):
                    raise RuntimeError(f"{row.title}: {name} answered with other rows than ours.")
                if row.group == "search" and not (ours and theirs):
                    raise RuntimeError(f"{row.title}: a search found nothing.")
                if row.group == "search" and name != FLOOR:
                    overlaps.append(sum(hit in ours for hit in theirs) / len(theirs))
    # Both indexes are approximate, so their hits are compared and not required to be equal.
    return [f"{fmean(overlaps):.0%} of the library's hits"] if overlaps else []
