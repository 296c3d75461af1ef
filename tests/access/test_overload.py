"""What a process takes on at once is bounded, by whichever way it comes."""

import asyncio
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import orjson
import pytest

from convotree import Settings
from convotree.errors import UnavailableError
from convotree.server.access import Gate
from convotree.server.capacity import Capacities, Capacity, Loan
from tests.support.api import ADD, eventually
from tests.support.graph import writes_blocked
from tests.support.streams import CHANGES, TRANSPORTS, open_socket

LARGE = "x" * 200_000
READ = '{ session(id: "s") { head { content } } }'
FAILING_FIELD = 'failing: session(id: "s") { messages(last: -1) { totalCount } }'
RENAME = 'mutation { upsertSession(id: "s", title: "renamed") { head { a: content b: content } } }'


def capacities(api):
    return api.runtime.shared(Gate).capacities


@contextmanager
def memory_taken(api):
    async def change(how):
        how("others", api.settings.max_concurrent_bytes)

    eventually(lambda: capacities(api).memory.in_use == 0)
    api.call(change(capacities(api).memory.take))
    try:
        yield
    finally:
        api.call(change(capacities(api).memory.give_back))


def test_requests_past_the_bound_are_refused_at_once_and_the_rest_are_kept(serve, driver):
    api = serve(max_concurrent_requests=4)
    requests = capacities(api).requests
    api.add("s", "first")
    eventually(lambda: requests.in_use == 0)
    with ThreadPoolExecutor(4) as pool, open_socket(api) as line:
        with writes_blocked(driver, api.tenant):
            waiting = [pool.submit(api.add, "s", "waited") for _ in range(3)]
            message = {"role": "USER", "content": "waited"}
            on_socket = line.subscribe(ADD, sessionId="s", messages=[message])
            eventually(lambda: requests.in_use == 4)
            refused = api.http.post("/graphql", json={"query": READ})
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
            assert refused.json()["errors"][0]["extensions"]["code"] == "UNAVAILABLE"
            assert line.subscribe(READ).ending().reason == "UNAVAILABLE"
            assert api.http.get("/readyz").status_code == 200
        assert all([on_socket.next(), *(each.result() for each in waiting)])
    eventually(lambda: requests.in_use == 0)
    assert api.contents("s") == ["first", *["waited"] * 4]


def test_each_subscription_counts_as_a_stream(serve):
    api = serve(max_streams=3)
    with open_socket(api) as line:
        for _ in range(2):
            line.subscribe(CHANGES, id="s").next()
        assert "CONVOTREE_MAX_STREAMS" in line.subscribe(CHANGES, id="s").ending().message
        assert line.subscribe("{ __typename }").next() == "Query"
    eventually(lambda: capacities(api).streams.in_use == capacities(api).requests.in_use == 0)


def test_without_room_large_bodies_and_queries_are_refused_and_small_ones_served(api):
    variables = {"sessionId": "t", "messages": [{"role": "USER", "content": LARGE}]}
    body = json.dumps({"query": ADD, "variables": variables}).encode()
    many_rows = '{ session(id: "many") { messages(last: 200) { nodes { id } } } }'

    def answer(content):
        headers = {"Content-Type": "application/json"}
        response = api.http.post("/graphql", content=content, headers=headers)
        return response.status_code, response.headers.get("Retry-After")

    api.add("s", LARGE)
    api.add("many", *["short"] * 200)
    with memory_taken(api):
        assert answer(body) == answer(iter([body])) == (503, "1")
        assert api.error(READ)[0] == api.error(many_rows)[0] == "UNAVAILABLE"
        for send in TRANSPORTS:
            with send(api, READ) as query, send(api, ADD, **variables) as write:
                assert query.ending().reason == write.ending().reason == "UNAVAILABLE"
        api.add("t", "small")
        assert api.contents("t") == ["small"]
    assert answer(iter([body])) == (200, None)
    assert api.run(READ) == {"head": {"content": LARGE}}


def test_a_query_that_was_refused_room_loads_no_more(api):
    api.add("s", *["short"] * 200)
    pages = " ".join(
        f"a{n}: messages(last: {200 - n}) {{ nodes {{ content }} }}" for n in range(20)
    )
    with memory_taken(api), api.statements() as sent:
        assert api.error(f'{{ session(id: "s") {{ {pages} }} }}')[0] == "UNAVAILABLE"
    assert len([parameters for _, parameters in sent if "max_size" in parameters]) == 1


@pytest.mark.parametrize("beside", ["", FAILING_FIELD])
def test_an_answer_that_has_no_room_is_never_written(api, monkeypatch, beside):
    api.add("s", "x" * 10_000)
    copies = " ".join(f"a{number}: content" for number in range(100))
    query = f'{{ session(id: "s") {{ head {{ {copies} }} }} {beside} }}'
    dumps, written = orjson.dumps, []

    def noting(*arguments, **options):
        written.append(dumps(*arguments, **options))
        return written[-1]

    monkeypatch.setattr(orjson, "dumps", noting)
    with memory_taken(api):
        assert api.http.post("/graphql", json={"query": query}).status_code == 503
    assert max(map(len, written)) < 10_000
    answer = api.http.post("/graphql", json={"query": query}).json()
    assert len(answer["data"]["session"]["head"]) == 100
    assert ("errors" in answer) == bool(beside)
    assert max(map(len, written)) > 1_000_000


def test_without_room_a_mutations_result_and_an_event_wait_for_it(api):
    api.add("s", LARGE)
    with ThreadPoolExecutor() as pool, open_socket(api) as line:
        with memory_taken(api):
            event = pool.submit(line.subscribe(CHANGES, id="s").next)
            renamed = pool.submit(api.run, RENAME)
            eventually(lambda: api.run('{ session(id: "s") { title } }')["title"])
            assert not renamed.done()
            assert not event.done()
        assert renamed.result() == {"head": {"a": LARGE, "b": LARGE}}
        assert event.result()["messages"][0]["content"] == LARGE
        eventually(lambda: capacities(api).memory.in_use == 0)


def test_mutations_that_fill_the_memory_and_all_need_more_go_one_at_a_time(serve, driver):
    api = serve(max_concurrent_bytes=350_000)
    api.add("s", LARGE)
    body = json.dumps({"query": RENAME}).ljust(100_000)
    headers = {"Content-Type": "application/json"}
    eventually(lambda: capacities(api).memory.in_use == 0)
    with ThreadPoolExecutor() as pool, writes_blocked(driver, api.tenant):
        sent = [
            pool.submit(api.http.post, "/graphql", content=body, headers=headers) for _ in range(3)
        ]
        eventually(lambda: capacities(api).memory.in_use == 300_000)
    for each in sent:
        assert each.result().json() == {
            "data": {"upsertSession": {"head": {"a": LARGE, "b": LARGE}}}
        }


@contextmanager
def narrow_line(api):
    with socket.socket() as line:
        line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        line.connect(("127.0.0.1", urlsplit(api.url).port))
        yield line


@contextmanager
def unread_response(api, document, accept):
    body = json.dumps({"query": document})
    head = f"Host: localhost\r\nAccept: {accept}\r\nContent-Type: application/json"
    with narrow_line(api) as line:
        request = f"POST /graphql HTTP/1.1\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        line.sendall(request.encode())
        yield


@contextmanager
def unread_socket(api, document):
    with (
        narrow_line(api) as line,
        open_socket(api, sock=line, max_queue=0, compression=None) as client,
    ):
        # The client stops reading once a frame waits for it.
        client.send(type="ping")
        client.subscribe(document)
        yield


def test_a_large_answer_keeps_its_room_until_it_is_read(api):
    api.add("s", "x" * 1_000_000)
    copies = " ".join(f"a{number}: content" for number in range(20))
    query = f'{{ session(id: "s") {{ head {{ {copies} }} }} }}'
    mutation = f'mutation {{ upsertSession(id: "s") {{ head {{ {copies} }} }} }}'
    changes = f'subscription {{ sessionChanges(sessionId: "s") {{ messages {{ {copies} }} }} }}'
    memory = capacities(api).memory
    for unread in (
        unread_response(api, query, "application/json"),
        unread_response(api, mutation, "application/json"),
        unread_response(api, query, "text/event-stream"),
        unread_response(api, changes, "text/event-stream"),
        unread_socket(api, query),
        unread_socket(api, changes),
    ):
        with unread:
            eventually(lambda: memory.in_use > 20_000_000)
            api.run("{ __typename }")
            assert memory.in_use > 20_000_000
        eventually(lambda: memory.in_use == 0)


def test_a_load_that_outlives_its_request_takes_no_room():
    all_room = Capacities(Settings())
    loan = Loan(all_room, "holder")
    loan.give_back()
    with pytest.raises(UnavailableError):
        loan.grow(1_000_000)
    assert all_room.memory.in_use == 0


def test_of_queries_that_outgrow_the_memory_together_one_is_answered():
    async def compete():
        all_room = Capacities(Settings(max_concurrent_bytes=1_000_000))
        first, second, others = (Loan(all_room, "holder") for _ in range(3))
        for loan in (first, second, others):
            loan.is_patient = False
            loan.grow(300_000)
        waiting = asyncio.create_task(first.make_room(400_000))
        await asyncio.sleep(0)
        with pytest.raises(UnavailableError):
            await second.make_room(900_000)
        others.give_back()
        await waiting
        # The refused one has further fields to load, and asks again.
        with pytest.raises(UnavailableError):
            await asyncio.wait_for(second.make_room(900_000), 5)
        waiting = asyncio.create_task(first.make_room(900_000))
        await asyncio.sleep(0)
        second.give_back()
        await waiting
        return first.size

    assert asyncio.run(compete()) == 900_000


def test_one_credential_cannot_take_all_the_room():
    capacity = Capacity(Settings(max_streams=100), "max_streams")
    for _ in range(90):
        capacity.take("greedy")
    with pytest.raises(UnavailableError, match="CONVOTREE_MAX_STREAMS"):
        capacity.take("greedy")
    for _ in range(10):
        capacity.take("modest")
    with pytest.raises(UnavailableError):
        capacity.take("late")
