"""@neo4j/graphql on Node. Its append does less than ours: it keeps no chain, count or head."""

import shutil
import subprocess
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from benchmarks.speed.graphql_side import GraphQLSide, Operation, environment, graphql_server, turns
from convotree.settings.database import DatabaseAddress

PACKAGES = ["@neo4j/graphql@7.6", "graphql@16", "graphql-yoga@5", "neo4j-driver@6"]
FIELDS = "{ id role content timestamp }"
ONE = "conversations(where: {session_id: {eq: $session}})"
NEWEST = "conversations(sort: {updated_at: DESC}, limit: 50)"

OPERATIONS = {
    "read": Operation(
        f"query($session: String!) {{ {ONE} {{ messages(sort: {{timestamp: ASC}}) {FIELDS} }} }}",
        lambda data: turns(data["conversations"][0]["messages"]),
    ),
    "tail": Operation(
        f"""query($session: String!) {{
          {ONE} {{ messages(sort: {{timestamp: DESC}}, limit: 50) {FIELDS} }}
        }}""",
        lambda data: turns(data["conversations"][0]["messages"][::-1]),
    ),
    "list": Operation(
        f"""{{ {NEWEST} {{
          session_id title created_at updated_at
          all: messagesConnection {{ aggregate {{ count {{ nodes }} }} }}
          first: messages(sort: {{timestamp: ASC}}, limit: 1) {{ content }}
          last: messages(sort: {{timestamp: DESC}}, limit: 1) {{ content }}
        }} }}""",
        lambda data: [
            [
                row["session_id"],
                row["all"]["aggregate"]["count"]["nodes"],
                row["first"][0]["content"][:100],
                row["last"][0]["content"][:100],
            ]
            for row in data["conversations"]
        ],
    ),
    "dashboard": Operation(
        f"{{ {NEWEST} {{ session_id messages(sort: {{timestamp: DESC}}, limit: 20) {FIELDS} }} }}",
        lambda data: [
            [row["session_id"], turns(row["messages"][::-1])] for row in data["conversations"]
        ],
    ),
    "append": Operation(
        """mutation($session: String!, $content: String!) {
          updateConversations(
            where: {session_id: {eq: $session}}
            update: {messages: {create: {node: {role: "user", content: $content}}}}
          ) { info { nodesCreated } }
        }""",
        lambda data: data["updateConversations"]["info"]["nodesCreated"],
    ),
}


def node_server(folder: Path, address: DatabaseAddress) -> AbstractAsyncContextManager[GraphQLSide]:
    if not (folder / "package-lock.json").exists():
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder]
        subprocess.run([*install, *PACKAGES], check=True)
    script = shutil.copy(Path(__file__).with_name("node_peer.mjs"), folder)
    variables = environment(
        NODE_ENV="production", NEO4J_URI=address.uri, NEO4J_PASSWORD=address.password
    )
    return graphql_server(["node", str(script)], folder, variables, OPERATIONS)
