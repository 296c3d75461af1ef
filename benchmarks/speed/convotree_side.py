"""convotree as shipped: one `convotree serve` process, and `convotree import`."""

import asyncio
import sys
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from time import perf_counter

import orjson

from benchmarks.progress import note
from benchmarks.speed.graphql_side import GraphQLSide, Operation, environment, graphql_server, turns
from benchmarks.speed.timing import Call, Round

COMMAND = (sys.executable, "-m", "convotree")
NODES = "nodes { id role content timestamp }"


def _batch(embed: str) -> Operation:
    return Operation(
        f"""mutation($session: ID!, $messages: [MessageInput!]!) {{
          addMessages(
            sessionId: $session, messages: $messages, embed: {embed}, extractEntities: false
          ) {{ id }}
        }}""",
        variables=lambda call: {
            "session": call["session"],
            "messages": [turn | {"role": turn["role"].upper()} for turn in call["messages"]],
        },
    )


def _search(mode: str) -> Operation:
    return Operation(
        f"""query($text: String!) {{
          searchMessages(query: $text, mode: {mode}, limit: 10) {{
            hits {{ score message {{ id role content timestamp }} }}
          }}
        }}""",
        lambda data: turns([hit["message"] for hit in data["searchMessages"]["hits"]]),
        lambda call: {"text": call["text"]},
    )


READ = Operation(
    f"query($session: ID!) {{ session(id: $session) {{ messages(last: 50) {{ {NODES} }} }} }}",
    lambda data: turns(data["session"]["messages"]["nodes"]),
)

OPERATIONS = {
    "read": READ,
    "tail": READ,
    "list": Operation(
        """{ sessions(first: 50) { nodes {
          id title createdAt updatedAt messageCount firstMessagePreview lastMessagePreview
        } } }""",
        lambda data: [
            [row["id"], row["messageCount"], row["firstMessagePreview"], row["lastMessagePreview"]]
            for row in data["sessions"]["nodes"]
        ],
    ),
    "dashboard": Operation(
        f"{{ sessions(first: 50) {{ nodes {{ id messages(last: 20) {{ {NODES} }} }} }} }}",
        lambda data: [
            [row["id"], turns(row["messages"]["nodes"])] for row in data["sessions"]["nodes"]
        ],
    ),
    "append": Operation(
        """mutation($session: ID!, $content: String!) {
          addMessage(
            sessionId: $session, message: {role: USER, content: $content},
            embed: false, extractEntities: false
          ) { id }
        }"""
    ),
    "batch": _batch("false"),
    "embedded batch": _batch("true"),
    "semantic": _search("SEMANTIC"),
    "hybrid": _search("HYBRID"),
}


def convotree_server(data_dir: Path) -> AbstractAsyncContextManager[GraphQLSide]:
    variables = environment(CONVOTREE_DATA_DIR=str(data_dir))
    return graphql_server([*COMMAND, "serve", "--port"], data_dir, variables, OPERATIONS)


async def pending(server: GraphQLSide) -> int:
    return (await server.ask("{ status { pendingIndexing } }"))["status"]["pendingIndexing"]


async def wait_until_indexed(server: GraphQLSide) -> None:
    """So that our background work never runs in a peer's time."""
    for polls in count(1):
        if not (left := await pending(server)):
            return
        if polls % 50 == 0:
            note(f"{left:,} messages wait for indexing")
        await asyncio.sleep(0.3)


async def stored_vectors(server: GraphQLSide, session: str) -> dict[str, list[float]]:
    vectors, page = {}, {"hasNextPage": True, "endCursor": None}
    while page["hasNextPage"]:
        data = await server.ask(
            """query($session: ID!, $after: String) { session(id: $session) {
              messages(first: 200, after: $after) {
                nodes { content embedding } pageInfo { hasNextPage endCursor }
              }
            } }""",
            session=session,
            after=page["endCursor"],
        )
        messages = data["session"]["messages"]
        vectors |= {node["content"]: node["embedding"] for node in messages["nodes"]}
        page = messages["pageInfo"]
    return vectors


@dataclass(frozen=True)
class ImportCommand:
    """The whole command is timed, with Python's start."""

    data_dir: Path

    async def run(self, operation: str, calls: list[Call], clients: int, seconds: float) -> Round:
        file = self.data_dir / "import.jsonl"
        file.write_bytes(b"\n".join(orjson.dumps({"messages": call["messages"]}) for call in calls))
        start = perf_counter()
        process = await asyncio.create_subprocess_exec(
            *(*COMMAND, "import", file, "--json"),
            cwd=self.data_dir,
            env=environment(CONVOTREE_DATA_DIR=str(self.data_dir)),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        output, errors = await process.communicate()
        elapsed = perf_counter() - start
        sent = sum(len(call["messages"]) for call in calls)
        if process.returncode or orjson.loads(output)["messages"] != sent:
            raise RuntimeError(f"The import did not store {sent} messages: {output + errors!r}")
        return Round([elapsed / len(calls)] * len(calls), elapsed, [])
