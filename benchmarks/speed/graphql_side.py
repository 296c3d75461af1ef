"""The load generator for both GraphQL servers.

It shares the processor with what it measures, so while the clock runs it only writes prepared
bytes and finds the end of each answer.
"""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import httptools
import orjson

from benchmarks.speed.timing import COMPARED_ANSWERS, Call, Round, time_calls


@dataclass(frozen=True)
class Operation:
    document: str
    rows: Callable[[Any], Any] = lambda data: None
    variables: Callable[[Call], Call] = lambda call: call


def turns(messages: list[dict[str, str]]) -> list[list[str]]:
    return [[message["role"].lower(), message["content"]] for message in messages]


@dataclass(frozen=True)
class GraphQLSide:
    port: int
    pid: int
    operations: Mapping[str, Operation]

    async def run(self, operation: str, calls: list[Call], clients: int, seconds: float) -> Round:
        chosen = self.operations[operation]
        requests = [self._request(chosen.document, chosen.variables(call)) for call in calls]
        timed = await self._send(requests, clients, seconds)
        return replace(timed, answers=list(map(chosen.rows, timed.answers[:COMPARED_ANSWERS])))

    async def ask(self, document: str, **variables: object) -> Any:
        return (await self._send([self._request(document, variables)], 1, 0)).answers[0]

    async def _send(self, requests: list[bytes], clients: int, seconds: float) -> Round:
        connect = asyncio.get_running_loop().create_connection
        opened = [await connect(Connection, "127.0.0.1", self.port) for _ in range(clients)]
        try:
            timed = await time_calls([client.send for _, client in opened], requests, seconds)
        finally:
            for transport, _ in opened:
                transport.close()
        return replace(timed, answers=list(map(_data, timed.answers)))

    def _request(self, document: str, variables: Call) -> bytes:
        body = orjson.dumps({"query": document, "variables": variables})
        return (
            f"POST /graphql HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        ).encode() + body


def _data(body: bytes) -> Any:
    answer = orjson.loads(body)
    if "errors" in answer:
        raise RuntimeError(f"A request failed: {answer['errors'][0]}")
    return answer["data"]


class Connection(asyncio.Protocol):
    """A kept-alive HTTP connection with one request in flight."""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._parser = httptools.HttpResponseParser(self)
        self._answer: asyncio.Future[bytes] | None = None

    def send(self, request: bytes) -> asyncio.Future[bytes]:
        self._chunks: list[bytes] = []
        self._answer = asyncio.get_running_loop().create_future()
        self._transport.write(request)
        return self._answer

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._answer.set_result(b"".join(self._chunks))

    def connection_lost(self, error: Exception | None) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_exception(ConnectionError("The server closed the connection."))


def environment(**variables: str) -> dict[str, str]:
    """Ours, without anything that would lead a process to a real database or to Cohere."""
    foreign = ("NEO4J_", "NAM_", "CO_API_", "CONVOTREE_API_KEY", "CONVOTREE_JWT")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    # An installed package is compiled once, and not at each start.
    kept.pop("PYTHONDONTWRITEBYTECODE", None)
    return kept | {"PYTHONPATH": str(Path(__file__).parents[2])} | variables


@asynccontextmanager
async def graphql_server(
    command: Sequence[str], folder: Path, env: dict[str, str], operations: Mapping[str, Operation]
) -> AsyncIterator[GraphQLSide]:
    """Runs `command` with a free port as its last argument."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = await asyncio.create_subprocess_exec(*command, str(port), cwd=folder, env=env)
    side = GraphQLSide(port, process.pid, operations)
    try:
        while not await _answers(side):
            if process.returncode is not None:
                raise RuntimeError(f"{' '.join(command)} did not start.")
            await asyncio.sleep(0.2)
        yield side
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def _answers(side: GraphQLSide) -> bool:
    with suppress(ConnectionError):
        return bool(await side.ask("{ __typename }"))
    return False
