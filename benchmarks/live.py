"""How soon subscribers hear of a change, and what idle and slow ones cost.

    python -m benchmarks.live [--changes 200] [--subscribers 1000] [--data-dir PATH]

Two servers share a local database. A delay runs from sending the mutation to receiving the event,
so it includes the write.
"""

import argparse
import asyncio
import random
import resource
import statistics
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from time import perf_counter
from uuid import uuid4

import orjson
import psutil
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.serving import without_workers
from benchmarks.speed.graphql_side import GraphQLSide

CHANGES = """subscription($id: ID!) {
  sessionChanges(sessionId: $id) { version messages { id parentId role content } }
}"""
UPDATES = "subscription($id: String) { sessionUpdates(prefix: $id) { session { updatedAt } } }"
ADD = """mutation($id: ID!, $text: String) {
  addMessage(sessionId: $id, message: {role: USER, content: $text}) { id }
}"""
WARM_UP = 20
IDLE_SECONDS = 10


async def subscribe(
    stack: AsyncExitStack, side: GraphQLSide, query: str, session: str, **options: object
) -> ClientConnection:
    url, protocols = f"ws://127.0.0.1:{side.port}/graphql", ["graphql-transport-ws"]
    socket = await stack.enter_async_context(
        connect(url, subprotocols=protocols, proxy=None, close_timeout=0.1, **options)
    )
    await socket.send('{"type": "connection_init"}')
    await socket.recv()
    payload = {"query": query, "variables": {"id": session}}
    await socket.send(orjson.dumps({"id": "1", "type": "subscribe", "payload": payload}), text=True)
    if query is CHANGES:
        await socket.recv()
    return socket


async def delays(
    name: str, writer: GraphQLSide, sockets: list[ClientConnection], session: str, changes: int
) -> None:
    """Until the last of the sockets has the event."""
    chance, timed = random.Random(0), []
    for _ in range(WARM_UP + changes):
        # So that changes fall anywhere between two polls.
        await asyncio.sleep(chance.uniform(0.02, 0.22))
        sent = perf_counter()
        writing = asyncio.create_task(writer.ask(ADD, id=session, text="A line of a chat."))
        for socket in sockets:
            assert orjson.loads(await socket.recv())["type"] == "next"
        timed.append(1000 * (perf_counter() - sent))
        await writing
    timed = timed[WARM_UP:]
    median, slow = (
        statistics.median(timed),
        statistics.quantiles(timed, n=20, method="inclusive")[-1],
    )
    print(f"{name}: median {median:.0f} ms, 95% {slow:.0f} ms, worst {max(timed):.0f} ms")


async def each_delay(near: GraphQLSide, far: GraphQLSide, changes: int) -> None:
    for field, query in (("sessionChanges", CHANGES), ("sessionUpdates", UPDATES)):
        for place, writer in (("same process", near), ("another process", far)):
            async with AsyncExitStack() as stack:
                session = str(uuid4())
                socket = await subscribe(stack, near, query, session)
                await delays(f"{field}, {place}", writer, [socket], session, changes)


def mebibytes(side: GraphQLSide) -> float:
    return psutil.Process(side.pid).memory_info().rss / 2**20


async def idle(near: GraphQLSide, far: GraphQLSide, subscribers: int, changes: int) -> None:
    sessions = [str(uuid4()) for _ in range(subscribers)]
    for session in sessions:
        await near.ask(ADD, id=session, text="Hello")
    before, process = mebibytes(near), psutil.Process(near.pid)
    async with AsyncExitStack() as stack:
        sockets = [await subscribe(stack, near, CHANGES, session) for session in sessions]
        process.cpu_percent()
        await asyncio.sleep(IDLE_SECONDS)
        print(
            f"{subscribers} idle sockets, a session each: {process.cpu_percent():.1f}% of a core,"
            f" {mebibytes(near) - before:.0f} MiB"
        )
        for place, writer in (("same process", near), ("another process", far)):
            await delays(f"  one of them, {place}", writer, sockets[:1], sessions[0], changes)
    async with AsyncExitStack() as stack:
        sockets = [await subscribe(stack, near, CHANGES, sessions[1]) for _ in sessions]
        await delays(f"{subscribers} sockets on one session", near, sockets, sessions[1], 20)


async def slow_reader(near: GraphQLSide, far: GraphQLSide, changes: int) -> None:
    async with AsyncExitStack() as stack:
        session = str(uuid4())
        await subscribe(stack, near, CHANGES, session, max_queue=1, compression=None)
        sizes = [mebibytes(near)]
        for _ in range(2):
            for _ in range(changes):
                await far.ask(ADD, id=session, text="x" * 2**18)
            sizes.append(mebibytes(near))
        await far.ask("mutation($id: ID!) { clearSession(id: $id) }", id=session)
    print(
        f"A subscriber that reads nothing, after 0, {changes // 4} and {changes // 2} MiB of"
        f" messages: the server has {', '.join(f'{size:.0f}' for size in sizes)} MiB"
    )


async def measure(folder: Path, changes: int, subscribers: int) -> None:
    async with without_workers(folder) as near, without_workers(folder) as far:
        await each_delay(near, far, changes)
        await slow_reader(near, far, changes)
        await idle(near, far, subscribers, changes // 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=200)
    parser.add_argument("--subscribers", type=int, default=1000)
    parser.add_argument("--data-dir", type=Path, help="A temporary folder by default.")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(options.data_dir or Path(folder), options.changes, options.subscribers))


if __name__ == "__main__":
    main()
