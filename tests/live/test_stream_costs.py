import asyncio
import socket as sockets
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from convotree.errors import UnavailableError
from convotree.operations.watching import Watcher
from tests.support.api import eventually
from tests.support.streams import CHANGES, TRANSPORTS, UPDATES, Replica, open_socket, over_socket


def polls_in(sent):
    return [parameters for _, parameters in list(sent) if "lists" in parameters]


def reads_in(sent):
    return [parameters for _, parameters in list(sent) if "revision" in parameters]


def test_idle_subscribers_share_one_statement_per_poll(serve):
    api = serve(live_poll_seconds=0.05)
    with open_socket(api) as socket:
        for stream in [socket.subscribe(CHANGES, id=f"s{n}") for n in range(100)]:
            stream.next()
        socket.subscribe(UPDATES)
        with api.statements() as sent:
            eventually(lambda: [poll for poll in polls_in(sent) if poll["lists"]][3:])
    assert reads_in(sent) == []
    last = polls_in(sent)[-1]
    assert (len(last["sessions"]), len(last["lists"])) == (100, 1)


def test_subscribers_of_one_session_share_its_read(serve):
    api = serve(live_poll_seconds=3600)
    with open_socket(api) as socket:
        streams = [socket.subscribe(CHANGES, id="s") for _ in range(50)]
        for stream in streams:
            stream.next()
        with api.statements() as sent:
            api.add("s", "for all")
            assert {stream.next()["messages"][0]["content"] for stream in streams} == {"for all"}
    assert len(reads_in(sent)) == 1


def test_nothing_is_read_or_queued_for_a_client_that_does_not_read(serve):
    api = serve(live_poll_seconds=3600)
    [message] = api.add("s", "start")
    update = """mutation($id: ID!, $text: String) {
      updateMessage(id: $id, patch: {content: $text}) { id }
    }"""
    line = sockets.create_connection(("127.0.0.1", urlsplit(api.url).port))
    line.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 65536)
    with open_socket(api, sock=line, max_queue=1, compression=None) as socket:
        stream, replica = socket.subscribe(CHANGES, id="s"), Replica()
        replica.apply(stream.next())
        with api.statements() as sent:
            # Each of these is about as much as the network's buffers take.
            for n in range(8):
                api.run(update, id=message, text=str(n) * 3_000_000)
            for n in range(20):
                api.run(update, id=message, text=f"short {n}")
        assert len(reads_in(sent)) <= 8
        assert len(replica.catch_up(stream, api, "s")) <= 9


@pytest.mark.parametrize("subscribe", TRANSPORTS)
def test_dropped_connections_leave_no_task(api, subscribe):
    async def tasks():
        return asyncio.all_tasks() - {asyncio.current_task()}

    watcher, before = api.runtime.shared(Watcher), api.call(tasks())
    with ExitStack() as stack:
        for n in range(5):
            stack.enter_context(subscribe(api, UPDATES))
            stack.enter_context(subscribe(api, CHANGES, id=f"s{n}")).next()
        assert len(api.call(tasks()) - before) >= 10

    def ours():
        left = api.call(tasks()) - before
        return [task for task in left if "shutdown" not in task.get_coro().__qualname__]

    eventually(lambda: not ours())
    assert (watcher._watches, watcher._feeds, watcher._queued_reads) == ({}, {}, {})


def test_a_subscription_outlasts_an_outage_of_the_database(serve, monkeypatch):
    watched, other = serve(), serve()
    refused = []

    async def away(*_, **__):
        refused.append(True)
        raise UnavailableError("Neo4j cannot be reached.")

    with over_socket(watched, CHANGES, id="s") as early, open_socket(watched) as socket:
        early.next()
        with monkeypatch.context() as patch:
            patch.setattr(watched.runtime.database, "run", away)
            late = socket.subscribe(CHANGES, id="s")
            other.add("s", "meanwhile")
            eventually(lambda: len(refused) > 2)
        for stream in (early, late):
            assert stream.next()["messages"][0]["content"] == "meanwhile"
