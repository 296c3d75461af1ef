"""The command line of the benchmarks that time the workload's rows."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.speed.workload import Row, read_turns


def parser_for(description: str | None, rows: Sequence[Row]) -> argparse.ArgumentParser:
    names = sorted({row.group for row in rows}) + [row.name for row in rows]
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("data", type=Path, help="JSON or JSON Lines with real turns under `text` or `content`")
    add("--rows", nargs="+", choices=names, metavar="ROW", help=f"any of {', '.join(names)}")
    add("--long", type=int, default=10_000, help="messages in the one long session")
    add("--rounds", type=int, default=5, help="turns that each side takes at a row")
    return parser


def chosen_rows(options: argparse.Namespace, rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if not options.rows or {row.name, row.group} & {*options.rows}]


def given_turns(options: argparse.Namespace) -> list[str]:
    turns = read_turns(options.data)
    if not turns:
        sys.exit(f"{options.data} holds no `text` or `content` strings.")
    return turns
