"""What pages and edits cost in a very long session, beside a short one."""

import argparse
import asyncio
from contextlib import AsyncExitStack, ExitStack
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import neo4j

from convotree import Settings, create_app
from convotree.localdb import provide_database
from tests.support.api import hosted
from tests.support.hits import database_hits

SHORT = 200
ROWS = "{ totalCount nodes { id role content timestamp } }"


def seconds(work):
    start = perf_counter()
    work()
    return perf_counter() - start


def fill(api, name, size):
    turns = [f"Turn {number}, with a sentence or so of text in it." for number in range(size)]
    batches = (turns[start : start + 1000] for start in range(0, size, 1000))
    return [message_id for batch in batches for message_id in api.add(name, *batch)]


def page_costs(api, driver, name, ids):
    middle = api.run("query($id: ID!) { message(id: $id) { cursor } }", id=ids[len(ids) // 2])
    for place, arguments in {
        "first 50": "first: 50",
        "middle 50": f'first: 50, after: "{middle["cursor"]}"',
        "last 50": "last: 50",
    }.items():
        document = f'{{ session(id: "{name}") {{ messages({arguments}) {ROWS} }} }}'
        time = median(seconds(lambda page=document: api.run(page)) for _ in range(500))
        hits = database_hits(api, driver, document)
        print(f"{f'{place} of {len(ids):,}':44}{time * 1000:10.1f} ms{hits:8} hits", flush=True)


def edit_costs(api, ids):
    root, head = ids[0], ids[-1]
    for title, document in {
        "edit the first message": """mutation {
          addMessage(sessionId: "long", asRoot: true, message: {role: USER}) { id } }""",
        "read the end of the old branch": f"""{{
          session(id: "long") {{ messages(throughId: "{root}") {ROWS} }} }}""",
        "select it again": f'mutation {{ selectBranch(messageId: "{root}") {{ id }} }}',
        "fork it": f"""mutation {{
          forkSession(messageId: "{head}", newSessionId: "copy") {{ id }} }}""",
        "delete it as a subtree": f'mutation {{ deleteMessage(id: "{root}", subtree: true) }}',
        "clear the fork": 'mutation { clearSession(id: "copy") }',
    }.items():
        print(
            f"{title:44}{seconds(lambda edit=document: api.run(edit)) * 1000:10.1f} ms", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    size = parser.parse_args().messages
    with TemporaryDirectory() as folder, asyncio.Runner() as runner, ExitStack() as cleanup:
        settings = Settings(data_dir=folder, neo4j_uri=None, background=False)
        stack = AsyncExitStack()
        address = runner.run(stack.enter_async_context(provide_database(settings)))
        cleanup.callback(lambda: runner.run(stack.aclose()))
        driver = neo4j.GraphDatabase.driver(address.uri, auth=(address.username, address.password))
        with driver, hosted(create_app(settings)) as api:
            sessions = {"short": fill(api, "short", SHORT), "long": fill(api, "long", size)}
            for name, ids in sessions.items():
                page_costs(api, driver, name, ids)
            edit_costs(api, sessions["long"])


if __name__ == "__main__":
    main()
