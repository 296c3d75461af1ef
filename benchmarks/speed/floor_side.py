"""Calls `floor_server`, which shows how much of a row's time is not convotree's own."""

import sys
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from benchmarks.speed.graphql_side import GraphQLSide, Operation, environment, graphql_server


def _turns(newest_first: list[list[str]]) -> list[list[str]]:
    return [row[1:3] for row in reversed(newest_first)]


OPERATIONS = {
    "read": Operation("read", _turns),
    "tail": Operation("read", _turns),
    "list": Operation("list", lambda rows: [row[:4] for row in rows]),
    "dashboard": Operation("dashboard", lambda rows: [[key, _turns(page)] for key, page in rows]),
    **{
        mode: Operation(mode, lambda found: _turns(found[0]), lambda call: {"text": call["text"]})
        for mode in ("semantic", "hybrid")
    },
    "append": Operation(
        "append",
        variables=lambda call: {
            "session": call["session"],
            "messages": [{"role": "user", "content": call["content"]}],
        },
    ),
    "batch": Operation(
        "append", variables=lambda call: call | {"session": f"floor-{call['session']}"}
    ),
}


def floor_server(data_dir: Path) -> AbstractAsyncContextManager[GraphQLSide]:
    command = [sys.executable, "-m", "benchmarks.speed.floor_server"]
    variables = environment(CONVOTREE_DATA_DIR=str(data_dir))
    return graphql_server(command, data_dir, variables, OPERATIONS)
