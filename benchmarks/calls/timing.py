"""Turns a trial into rows of the table."""

from collections.abc import Iterator
from operator import truediv
from statistics import median_low
from time import perf_counter
from typing import NamedTuple

from benchmarks.calls.catalog import Trial
from benchmarks.calls.user import User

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
        growth = map(truediv, large[name], small[name], strict=True)
        yield [name, *map(_shown, (small[name].milliseconds, large[name].milliseconds, *growth))]


def _shown(number: float) -> str:
    return f"{number:.1f}" if number < 10 else f"{number:,.0f}"
