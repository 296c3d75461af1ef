"""Runs one evaluation against `convotree serve` on a fresh database. Exits with 1 below target."""

import argparse
import asyncio
import sys
from pathlib import Path

from benchmarks.memory import context, entities, summaries
from benchmarks.serving import serving

EVALUATIONS = {
    "rouge": (summaries.rouge, "DialogSum's dev.jsonl"),
    "long-summary": (summaries.long_session, "LoCoMo's JSON, for its text"),
    "entities": (entities.f1, "WNUT-17 in CoNLL form"),
    "context": (context.evidence_share, "LoCoMo's JSON"),
}


async def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name, (evaluate, data) in EVALUATIONS.items():
        command = commands.add_parser(name, help=evaluate.__doc__)
        command.add_argument("data", type=Path, help=data)
        command.add_argument("--size", type=int, help="use only this many items")
        command.set_defaults(evaluate=evaluate)
    arguments = parser.parse_args()
    async with serving(None) as server:
        return bool(await arguments.evaluate(server, arguments.data, arguments.size))


sys.exit(0 if asyncio.run(main()) else 1)
