"""The least that uvicorn, Neo4j's driver and Neo4j take for a row, on convotree's database.

There is no GraphQL, routing, credential, response limit or metric. A read is the shortest
statement that gives its rows, which go out as they come. An append is convotree's own statement,
since a shorter one would give up the chain, the counts or the lock. A search asks each index for
ten hits, and does not filter, rank or wait for indexing.
"""

import asyncio
import sys

import orjson
import uvicorn
import uvloop

from convotree import Settings
from convotree.inputs import new_message
from convotree.memory.question import understand
from convotree.operations.query_vectors import QueryVectors
from convotree.operations.runtime import Runtime, open_runtime
from convotree.records import Role
from convotree.server.garbage import collect_by_size
from convotree.store import spaces
from convotree.store.appends import Append
from convotree.store.candidates import keyword_queries
from convotree.store.passages import KEYWORD_HITS

ROW = "[m.id, m.role, m.content, toString(m.timestamp)]"
HITS = f"MATCH (p)<-[:HAS_PASSAGE]-(m) RETURN collect({ROW})"
NEWEST = """MATCH (c:Conversation) USING INDEX SEEK c:Conversation(tenant, updated_at, session_id)
    WHERE c.tenant = $tenant AND c.updated_at IS NOT NULL AND c.session_id IS NOT NULL
    WITH c ORDER BY c.tenant DESC, c.updated_at DESC, c.session_id DESC LIMIT 50"""


def _last(count: int) -> str:
    return f"""COLLECT {{
        MATCH (m:Message) USING INDEX SEEK m:Message(active_in, sequence)
        WHERE m.active_in = c.id AND m.sequence > 0
        WITH m ORDER BY m.active_in DESC, m.sequence DESC LIMIT {count}
        RETURN {ROW}
    }}"""


READS = {
    "{ __typename }": "RETURN 1",
    "read": f"""MATCH (c:Conversation {{tenant: $tenant, session_id: $session}})
        USING INDEX SEEK c:Conversation(tenant, session_id) RETURN {_last(50)}""",
    "list": f"""{NEWEST} RETURN collect([
        c.session_id, c.message_count, c.first_preview, c.last_preview,
        c.title, toString(c.created_at), toString(c.updated_at)
    ])""",
    "dashboard": f"{NEWEST} RETURN collect([c.session_id, {_last(20)}])",
}


async def read(runtime: Runtime, statement: str, **parameters: object) -> object:
    return (await runtime.database.run(statement, parameters, repeatable=True))[0][0]


def find_space(runtime: Runtime) -> asyncio.Task[spaces.Space | None]:
    return runtime.spawn(spaces.current(runtime.database))


async def search(runtime: Runtime, mode: str, text: str) -> list[object]:
    """No lookup runs beside the model, whose time is taken off afterwards."""
    space, vector = await QueryVectors(runtime).of(text, await runtime.shared(find_space), None)
    nearest = (
        f"CYPHER 25 MATCH (p:Passage) SEARCH p IN (VECTOR INDEX {space.index} FOR $vector LIMIT 10)"
        if spaces.filters_in_index(runtime.database)
        else f"CALL db.index.vector.queryNodes('{space.index}', 10, $vector) YIELD node AS p"
    )
    matching = f"{KEYWORD_HITS} YIELD node AS p"
    queries = keyword_queries(understand(text, ()).weights, "", []) if mode == "hybrid" else []
    return await asyncio.gather(
        read(runtime, f"{nearest} {HITS}", vector=spaces.packed(runtime.database, vector)),
        *(read(runtime, f"{matching} {HITS}", lucene=q, options={"limit": 10}) for q in queries),
    )


async def answer(runtime: Runtime, query: str, variables: dict) -> object:
    tenant = runtime.settings.default_tenant
    if query in READS:
        return await read(runtime, READS[query], tenant=tenant, **variables)
    if query in ("semantic", "hybrid"):
        return await search(runtime, query, **variables)
    messages = [
        new_message(runtime.settings, role=Role(turn["role"]), content=turn["content"])
        for turn in variables["messages"]
    ]
    request = Append(tenant, variables["session"], messages, embed=False, extract_entities=False)
    return [message.id for message in await runtime.appends.submit(request)]


async def main(port: int) -> None:
    async def app(scope, receive, send) -> None:
        body, part = b"", {"more_body": True}
        while part["more_body"]:
            part = await receive()
            body += part["body"]
        body = orjson.dumps({"data": await answer(runtime, **orjson.loads(body))})
        headers = [(b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async with open_runtime(Settings()) as runtime:
        runtime.spawn(collect_by_size())
        config = uvicorn.Config(app, port=port, lifespan="off", log_level="error", access_log=False)
        await uvicorn.Server(config).serve()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
