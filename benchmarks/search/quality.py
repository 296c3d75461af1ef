"""Whether search finds the turns that answer a question, on LoCoMo and QMSum."""

import argparse
from pathlib import Path
from statistics import mean

import uvloop

from benchmarks.histories import locomo, qmsum
from benchmarks.search.hits import MODES, top_ten
from benchmarks.serving import add, serving, until_indexed


def row(name: str, mode: str, outcomes: list[tuple[list[str], set[str]]]) -> str:
    """An outcome is the ten hits and the evidence."""
    found = [(len(evidence.intersection(hits)), evidence) for hits, evidence in outcomes]
    figures = (
        mean(count / len(evidence) for count, evidence in found),
        mean(count / 10 for count, _ in found),
        mean(count > 0 for count, _ in found),
        mean(not evidence.isdisjoint(hits[:1]) for hits, evidence in outcomes),
    )
    return f"| {name} | {mode} | {len(outcomes)} | {' | '.join(f'{x:.3f}' for x in figures)} |"


async def main(options: argparse.Namespace) -> None:
    readers = {"LoCoMo": (locomo, options.locomo), "QMSum": (qmsum, options.qmsum)}
    sets = {name: list(read(path)) for name, (read, path) in readers.items() if path}
    async with serving(options.folder) as server:
        for history in (history for histories in sets.values() for history in histories):
            for key, messages in history.sessions.items():
                await add(server, f"{history.user}/{key}", messages, user=history.user, embed=True)
        await until_indexed(server)
        print("| Set | Mode | Questions | Recall@10 | Precision@10 | Any in 10 | First is right |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for name, histories in sets.items():
            for mode in options.modes:
                outcomes = []
                for history in histories:
                    for question, evidence in history.questions:
                        hits = await top_ten(server, question, mode, history.user)
                        outcomes.append(([hit["externalId"] for hit in hits], evidence))
                    if options.each:
                        print(row(history.user, mode, outcomes[-len(history.questions) :]))
                print(row(name, mode, outcomes), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, help="a JSON list of LoCoMo conversations")
    parser.add_argument("--qmsum", type=Path, help="QMSum meetings, as JSON Lines")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--each", action="store_true", help="add a row for each conversation")
    parser.add_argument("--folder", type=Path, help="keep the database here, for the next run")
    arguments = parser.parse_args()
    if not (arguments.locomo or arguments.qmsum):
        parser.error("give --locomo, --qmsum or both")
    uvloop.run(main(arguments))
