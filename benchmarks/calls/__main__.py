"""Times every call that users make, on a small and a large input, and prints a Markdown table."""

import argparse
import re
from contextlib import nullcontext
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.calls import catalog
from benchmarks.calls.catalog import Trial
from benchmarks.calls.serving import small_and_large_user, with_workers
from benchmarks.calls.timing import rows


def run(folder: Path, trials: list[Trial]) -> None:
    groups = groupby(trials, attrgetter("group", "needs_workers"))
    with small_and_large_user(folder) as users:
        print("| Call | Small, ms | Large, ms | Time grew | Answer grew |\n|---|--:|--:|--:|--:|")
        for (group, needs_workers), members in groups:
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
