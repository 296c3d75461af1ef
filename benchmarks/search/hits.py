"""The search that these benchmarks judge."""

from benchmarks.speed.graphql_side import GraphQLSide

MODES = ("HYBRID", "KEYWORD", "SEMANTIC")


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
