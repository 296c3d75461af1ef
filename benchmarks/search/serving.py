"""A `convotree serve` with the default model, and the calls that these benchmarks share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.progress import note
from benchmarks.speed.convotree_side import convotree_server
from benchmarks.speed.graphql_side import GraphQLSide

MODES = ("HYBRID", "KEYWORD", "SEMANTIC")


@asynccontextmanager
async def serving(folder: Path | None) -> AsyncIterator[GraphQLSide]:
    """With a folder, the database stays for the next run."""
    with TemporaryDirectory(prefix="convotree-search-") as temporary:
        data_dir = (folder or Path(temporary)).resolve()
        data_dir.mkdir(parents=True, exist_ok=True)
        async with convotree_server(data_dir) as server:
            yield server


async def store_once(
    server: GraphQLSide, session: str, messages: list[dict], user: str | None = None
) -> None:
    """Each message's `externalId` makes this safe to repeat on a database that was kept."""
    for start in range(0, len(messages), 1000):
        await server.ask(
            """mutation($session: ID!, $user: String, $messages: [MessageInput!]!) {
              addMessages(
                sessionId: $session, userId: $user, messages: $messages, extractEntities: false
              ) { id }
            }""",
            session=session,
            user=user,
            messages=messages[start : start + 1000],
        )


async def until_indexed(server: GraphQLSide) -> None:
    """Asks seldom, since counting a large backlog is work too."""
    while left := await pending(server):
        note(f"{left:,} messages wait for indexing")
        await asyncio.sleep(min(1 + left / 1000, 60))


async def pending(server: GraphQLSide) -> int:
    return (await server.ask("{ status { pendingIndexing } }"))["status"]["pendingIndexing"]


async def top_ten(
    server: GraphQLSide, query: str, mode: str, user: str | None = None, metadata: object = None
) -> list[dict]:
    data = await server.ask(
        """query($query: String!, $mode: SearchMode!, $user: String, $metadata: JSON) {
          searchMessages(
            query: $query, mode: $mode, userId: $user, metadataFilter: $metadata, limit: 10
          ) {
            unindexedCount warning hits { message { id externalId } }
          }
        }""",
        query=query,
        mode=mode,
        metadata=metadata,
        user=user,
    )
    result = data["searchMessages"]
    if result["unindexedCount"] or result["warning"]:
        raise RuntimeError(
            f"The search was incomplete: {result['warning'] or 'not all is indexed'}"
        )
    return [hit["message"] for hit in result["hits"]]
