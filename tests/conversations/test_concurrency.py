"""Many writers at once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.api import ADD, eventually
from tests.support.servers import Server

POP = 'mutation { popMessage(sessionId: "s") { id } }'
TREE = '{ session(id: "s") { messages(branches: ALL) { nodes { id parentId } } } }'


def at_once(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def chain_of(api):
    """The session's ids, having checked that they form one chain."""
    nodes = api.run(TREE)["messages"]["nodes"]
    ids = [node["id"] for node in nodes]
    assert [node["parentId"] for node in nodes] == [None, *ids][: len(ids)]
    return ids


def test_fifty_first_messages_make_one_session_that_holds_them_all(serve):
    servers = [serve(), serve()]
    ids = at_once(50, lambda n: servers[n % 2].add("s", str(n))[0])
    assert sorted(chain_of(servers[0])) == sorted(ids)
    assert servers[0].run("{ sessions { totalCount } }") == {"totalCount": 1}


def test_one_external_id_sent_twenty_times_is_one_message(serve):
    servers = [serve(), serve()]
    ids = at_once(20, lambda n: servers[n % 2].add("s", {"content": "x", "externalId": "k"})[0])
    assert set(ids) == set(chain_of(servers[0])) == {ids[0]}


def test_one_of_many_pieces_sent_for_the_same_offset_is_added(api):
    grow = """mutation($id: ID!, $text: String!, $offset: Int!) {
      appendContent(id: $id, text: $text, offset: $offset) { id }
    }"""
    [reply] = api.add("s", {"content": "", "status": "STREAMING"})
    winners = ""
    for offset in range(5):
        replies = at_once(8, lambda n, at=offset: api.send(grow, id=reply, text=str(n), offset=at))
        [winner] = [str(n) for n, answer in enumerate(replies) if "errors" not in answer]
        winners += winner
    assert api.contents("s") == [winners]
    assert api.damage() == []


def test_one_of_many_writers_that_expect_the_same_head_wins(api):
    [head] = api.add("s", "root")
    replies = at_once(
        20, lambda _: api.send(ADD, sessionId="s", messages=[{"role": "USER"}], expectedHeadId=head)
    )
    codes = [reply["errors"][0]["extensions"]["code"] for reply in replies if "errors" in reply]
    assert codes == ["CONFLICT"] * 19
    assert len(chain_of(api)) == 2


def test_a_refused_append_leaves_those_sent_with_it_alone(api):
    api.add("taken", "mine", userId="owner")

    def send(n):
        session = "taken" if n % 3 == 0 else "s"
        return "errors" in api.send(ADD, sessionId=session, messages=[{"role": "USER"}], userId="x")

    assert at_once(30, send) == [n % 3 == 0 for n in range(30)]
    assert len(chain_of(api)) == 20


def test_fifty_writers_append_and_pop_across_two_processes(api, environment):
    with Server(environment | {"CONVOTREE_BACKGROUND": "false"}) as process, ExitStack() as stack:
        other = process.wait_until_ready().client()
        stack.enter_context(other.http)

        def write(n):
            server = (api, other)[n % 2]
            added = [server.add("s", f"{n}.{turn}")[0] for turn in range(3)]
            return added, server.run(POP)["id"]

        outcomes = at_once(50, write)
    added = {message_id for ids, _ in outcomes for message_id in ids}
    popped = {message_id for _, message_id in outcomes}
    assert len(popped) == 50
    assert set(chain_of(api)) == added - popped
    assert api.damage() == []


def test_every_append_that_races_a_clear_is_counted_by_it_or_survives(serve, cypher, tenant):
    servers = [serve(), serve()]
    for _ in range(3):
        servers[0].add("s", *["filler"] * 1000)

    def work(n):
        server = servers[n % 2]
        if n < 2:
            return -sum(server.run('mutation { clearSession(id: "s") }') for _ in range(25))
        return sum(len(server.add("s", "racer")) for _ in range(40))

    left = 3000 + sum(at_once(10, work))
    servers[0].add("s", "last")
    assert len(chain_of(servers[0])) == left + 1
    stored = "MATCH (n:Message|ClearedConversation {tenant: $tenant}) RETURN count(n)"
    eventually(lambda: cypher(stored, tenant=tenant) == [[left + 1]])
    assert servers[0].damage() == []


@pytest.mark.parametrize(
    "document",
    [
        '{ session(id: "s") { createdAt } }',
        '{ session(id: "s") { messages { nodes { content } } } }',
        "{ sessions { nodes { createdAt } } }",
        "query($id: ID!) { message(id: $id) { content } }",
    ],
)
def test_a_read_that_meets_a_node_as_it_is_deleted_is_repeated(api, monkeypatch, document):
    def without_times(value):
        if isinstance(value, list | tuple):
            return [without_times(item) for item in value]
        return None if isinstance(value, str) and value.endswith("Z") else value

    [message] = api.add("s", "x")
    expected, run = api.run(document, id=message), api.runtime.database.run

    async def torn_once(*arguments, **options):
        monkeypatch.undo()
        return without_times(await run(*arguments, **options))

    monkeypatch.setattr(api.runtime.database, "run", torn_once)
    assert api.run(document, id=message) == expected
    assert api.runtime.database.run == run
