"""Erases one long session, and a user with many short ones, in a Neo4j with a small heap.

    python -m benchmarks.erasure [--messages 100000] [--sessions 5000] [--heap 512m]

Each message has a passage with a vector, and relates an entity of its own to one that all mention.
They are planted, since models would take an hour over them, and the vectors have no index.
Exits with 1 if anything is left.
"""

import argparse
import asyncio
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import neo4j
import psutil

from convotree.localdb import provide_database
from convotree.localdb.home import Home
from convotree.settings.database import DatabaseSettings
from convotree.settings.limits import MIB
from tests.support.servers import Server, variables_for

_TEXT = "Sarah asked about the invoice for the garden, and whether it can wait until Friday."
_USER = "ann"
_SESSION_MESSAGES = 4
_BATCH = 1000
_ERASE = """mutation($session: ID, $user: String) {
  erase(sessionId: $session, userId: $user) { sessions messages entities relations }
}"""
_PLANT = """CYPHER 5
    CREATE (hub:Entity {
        id: randomUUID(), tenant: $tenant, owner: $user, name: 'Sarah', sort_name: 'Sarah',
        mention_count: $count, rank: -$count
    })
    FINISH"""
_DERIVE = """CYPHER 5
    MATCH (hub:Entity {tenant: $tenant, owner: $user, mention_count: $count, name: 'Sarah'})
    MATCH (c:Conversation {tenant: $tenant, user_identifier: $user})-[:HAS_MESSAGE]->(m)
    CALL (hub, c, m) {
        CREATE (m)-[:HAS_PASSAGE]->(p:Passage {
            id: randomUUID(), tenant: $tenant, text: m.content, terms: toLower(m.content)
        })
        CREATE (own:Entity {
            id: randomUUID(), tenant: $tenant, owner: $user, name: m.id, sort_name: m.id,
            mention_count: 1, rank: -1
        })
        CREATE (m)-[:MENTIONS {spellings: [hub.name], entity_id: hub.id}]->(hub)
        CREATE (m)-[:MENTIONS {spellings: [own.name], entity_id: own.id}]->(own)
        CREATE (hub)-[:RELATED_TO {type: 'knows', source_message_ids: [m.id], support: 1}]->(own)
        FOREACH (_ IN CASE m.sequence WHEN 1 THEN [1] END |
            CREATE (:Job {id: m.id, tenant: $tenant, session_id: c.session_id, arguments: ''}))
        WITH p CALL db.create.setNodeVectorProperty(p, 'vector', $vector)
    } IN TRANSACTIONS OF 1000 ROWS"""
_TALLY = """CYPHER 5
    MATCH (c:Conversation {tenant: $tenant})-[:HAS_MESSAGE]->()-[:MENTIONS]->(e)
    WITH c.id AS conversation_id, e, -count(*) AS rank
    CALL (conversation_id, e, rank) {
        MERGE (t:Tally {conversation_id: conversation_id}) SET t.tenant = $tenant, t.revision = 1
        CREATE (t)-[n:TALLIES]->(e) SET n = e {conversation_id, rank, .sort_name, entity_id: e.id}
    } IN TRANSACTIONS OF 1000 ROWS"""
_LEFT = "MATCH (n {tenant: $tenant}) WHERE NOT n:EntityLock RETURN count(n)"


def fill(api, database, tenant, sessions, length):
    for session in range(sessions):
        for start in range(0, length, _BATCH):
            api.add(f"s{session}", *[_TEXT] * min(_BATCH, length - start), userId=_USER)
    for statement in (_PLANT, _DERIVE, _TALLY):
        database.run(
            statement, tenant=tenant, user=_USER, count=sessions * length, vector=[0.5] * 384
        ).consume()


def erase(api, processes, scope):
    """The receipt, the seconds, and each process's seconds of processor time."""

    def clocks():
        return [time.perf_counter(), *(sum(each.cpu_times()[:2]) for each in processes)]

    before, receipt = clocks(), api.run(_ERASE, **scope)
    return receipt, [after - start for after, start in zip(clocks(), before, strict=True)]


def measure(address, java, arguments):
    tenant = f"erasure-{uuid4().hex}"
    variables = variables_for(address, tenant) | {"CONVOTREE_BACKGROUND": "false"}
    cases = [(1, length, {"session": "s0"}) for length in arguments.messages]
    cases += [(count, _SESSION_MESSAGES, {"user": _USER}) for count in arguments.sessions]
    with (
        Server(variables) as server,
        neo4j.GraphDatabase.driver(address.uri, auth=(address.username, address.password)) as bolt,
        bolt.session() as database,
    ):
        api, python = server.wait_until_ready().client(), psutil.Process(server.process.pid)
        api.http.timeout = None
        print("| Sessions | Messages | Entities | Seconds | Server | Neo4j | Server's MiB |")
        print("|--:|--:|--:|--:|--:|--:|--:|")
        for sessions, length, scope in cases:
            fill(api, database, tenant, sessions, length)
            receipt, seconds = erase(api, [python, java], scope)
            counts = (f"{receipt[name]:,}" for name in ("sessions", "messages", "entities"))
            row = [*counts, *(f"{each:.1f}" for each in seconds), python.memory_info().rss // MIB]
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if left := database.run(_LEFT, tenant=tenant).single()[0]:
                print(f"WRONG: {left:,} nodes are left.")
                return False
    return True


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, nargs="*", default=[1000, 25_000, 100_000])
    parser.add_argument("--sessions", type=int, nargs="*", default=[100, 1250, 5000])
    parser.add_argument("--heap", default="512m", help="Neo4j's.")
    parser.add_argument("--data-dir", help="A local database to use instead of a temporary one.")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        settings = DatabaseSettings(
            data_dir=arguments.data_dir or folder, neo4j_uri=None, neo4j_heap=arguments.heap
        )
        async with provide_database(settings) as address:
            java = Home(Path(settings.data_dir, "neo4j")).process()
            return await asyncio.to_thread(measure, address, java, arguments)


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))
