"""neo4j-agent-memory, in an environment and a process of its own."""

import asyncio
import json
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.graphql_side import environment
from benchmarks.speed.timing import Call, Round
from convotree.settings.database import DatabaseAddress

PACKAGE = "neo4j-agent-memory==0.8.0"
OPERATIONS = {"read", "list", "dashboard", "semantic", "hybrid", "append", "batch", "import"}


@dataclass(frozen=True)
class LibrarySide:
    process: asyncio.subprocess.Process

    async def run(self, operation: str, calls: list[Call], clients: int, seconds: float) -> Round:
        self.process.stdin.write(json.dumps([operation, calls, clients, seconds]).encode() + b"\n")
        line = await self.process.stdout.readline()
        if not line:
            raise RuntimeError("The library's process failed.")
        return Round(**json.loads(line))


@asynccontextmanager
async def library_process(folder: Path, address: DatabaseAddress) -> AsyncIterator[LibrarySide]:
    process = await asyncio.create_subprocess_exec(
        *(_install(folder), "-m", "benchmarks.speed.library_peer"),
        cwd=folder,
        env=environment(PEER_URI=address.uri, PEER_PASSWORD=address.password),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        limit=2**28,
    )
    try:
        yield LibrarySide(process)
    finally:
        process.stdin.close()
        await process.wait()


def _install(folder: Path) -> Path:
    python, installed = folder / "bin/python", folder / ".installed"
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PACKAGE], check=True)
        installed.touch()
    return python
