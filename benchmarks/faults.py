"""Kills servers and Neo4j under sixteen writers, then checks every acknowledged message.

python -m benchmarks.faults [--server-kills 40] [--neo4j-kills 15] [--seed N]
"""

import argparse
import random
import sys
from tempfile import TemporaryDirectory

from tests.support import faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--server-kills", type=int, default=40)
    parser.add_argument("--neo4j-kills", type=int, default=15)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--background", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}", flush=True)
    with TemporaryDirectory() as folder:
        outcome = faults.run(folder, **vars(arguments))
    print(f"{outcome.acknowledged:,} messages acknowledged. Retries: {dict(outcome.retries)}")
    print(*outcome.problems or ["Each is stored once, and no damage was found."], sep="\n")
    return bool(outcome.problems)


if __name__ == "__main__":
    sys.exit(main())
