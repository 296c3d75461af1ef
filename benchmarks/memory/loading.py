"""Putting conversations into the server."""

from collections.abc import Sequence

from benchmarks.speed.graphql_side import GraphQLSide

_ADD = """mutation($id: ID!, $messages: [MessageInput!]!, $user: String, $embed: Boolean!) {
  addMessages(
    sessionId: $id, messages: $messages, userId: $user, embed: $embed, extractEntities: false
  ) { id }
}"""


async def add(
    server: GraphQLSide,
    session_id: str,
    messages: Sequence[object],
    *,
    user: str | None = None,
    embed: bool = False,
) -> list[str]:
    ids = []
    for start in range(0, len(messages), 1000):
        batch = messages[start : start + 1000]
        added = await server.ask(_ADD, id=session_id, messages=batch, user=user, embed=embed)
        ids += [message["id"] for message in added["addMessages"]]
    return ids
