"""Peak memory of `convotree import` and `convotree export`, on a large ChatGPT export.

The export is a zip with one conversations.json on a single line, as ChatGPT sends it. It is made
by repeating the given conversations under new ids. Exits with 1 above the limit.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import zipfile
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from uuid import uuid4

from convotree.localdb import provide_database
from convotree.settings.database import DatabaseSettings

MB = 1_000_000


def write_export(path: Path, samples: list[Path], size: int) -> int:
    """Returns the number of messages."""
    values = [json.loads(sample.read_bytes()) for sample in samples]
    chats = cycle(
        chat for value in values for chat in (value if isinstance(value, list) else [value])
    )
    written = messages = 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        while written < size:
            chat = next(chats) | dict.fromkeys(("id", "conversation_id"), str(uuid4()))
            messages += sum(bool(node.get("message")) for node in chat["mapping"].values())
            written += file.write((b"," if written else b"[") + json.dumps(chat).encode())
        file.write(b"]")
    return messages


def measure(label: str, words: list[str | Path], environment: dict[str, str]) -> tuple[bytes, int]:
    """A command's output, and its peak resident memory as the kernel counted it."""
    start = perf_counter()
    command = [sys.executable, "-m", "convotree", *words]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{label}: {peak / MB:.0f} MB at its peak, {perf_counter() - start:.0f} s", flush=True)
    return output, peak


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="+", type=Path, help="ChatGPT conversations, as JSON")
    parser.add_argument("--megabytes", type=int, default=1000, help="the unpacked size")
    parser.add_argument("--limit", type=int, default=500, help="in megabytes")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="convotree-import-") as name:
        folder = Path(name)
        archive, exported = folder / "export.zip", folder / "out.jsonl"
        messages = write_export(archive, options.samples, options.megabytes * MB)
        print(f"{options.megabytes:,} MB, {messages:,} messages", flush=True)
        settings = DatabaseSettings(data_dir=folder, neo4j_uri=None)
        async with provide_database(settings) as address:
            environment = {
                **os.environ,
                "NEO4J_URI": address.uri,
                "NEO4J_USERNAME": address.username,
                "NEO4J_PASSWORD": address.password,
                "NEO4J_DATABASE": address.database,
            }
            stored, *peaks = measure("import", ["import", archive, "--json"], environment)
            peaks += measure("export", ["export", "-o", exported], environment)[1:]
        with exported.open("rb") as lines:
            came_back = sum(len(json.loads(line)["messages"]) for line in lines)
    if not messages == json.loads(stored)["messages"] == came_back:
        sys.exit(f"Of {messages:,} messages, {came_back:,} came back.")
    if max(peaks) > options.limit * MB:
        sys.exit(f"That is above the limit of {options.limit} MB.")


if __name__ == "__main__":
    asyncio.run(main())
