"""Starting `convotree serve`, and filling it, for the benchmarks that time no peer."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.progress import note
from benchmarks.speed.convotree_side import COMMAND, convotree_server, pending
from benchmarks.speed.graphql_side import GraphQLSide, environment, graphql_server

_ADD = """mutation($id: ID!, $messages: [MessageInput!]!, $user: String, $embed: Boolean!) {
  addMessages(
    sessionId: $id, messages: $messages, userId: $user, embed: $embed, extractEntities: false
  ) { id }
}"""


@asynccontextmanager
async def serving(folder: Path | None) -> AsyncIterator[GraphQLSide]:
    """With the default model. With a folder, the database stays for the next run."""
    with TemporaryDirectory(prefix="convotree-benchmark-") as temporary:
        data_dir = (folder or Path(temporary)).resolve()
        data_dir.mkdir(parents=True, exist_ok=True)
        async with convotree_server(data_dir) as server:
            yield server


def without_workers(folder: Path) -> AbstractAsyncContextManager[GraphQLSide]:
    variables = environment(
        CONVOTREE_DATA_DIR=str(folder),
        CONVOTREE_DEFAULT_TENANT="live-benchmark",
        CONVOTREE_BACKGROUND="false",
    )
    return graphql_server([*COMMAND, "serve", "--port"], folder, variables, {})


async def add(
    server: GraphQLSide,
    session_id: str,
    messages: Sequence[object],
    *,
    user: str | None = None,
    embed: bool = False,
) -> list[str]:
    """Safe to repeat on a database that was kept, if each message has an `externalId`."""
    ids = []
    for start in range(0, len(messages), 1000):
        batch = messages[start : start + 1000]
        added = await server.ask(_ADD, id=session_id, messages=batch, user=user, embed=embed)
        ids += [message["id"] for message in added["addMessages"]]
    return ids


async def until_indexed(server: GraphQLSide) -> None:
    """Asks seldom, since counting a large backlog is work too."""
    while left := await pending(server):
        note(f"{left:,} messages wait for indexing")
        await asyncio.sleep(min(1 + left / 1000, 60))
