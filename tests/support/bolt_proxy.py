"""Stands between a server and the tests' Neo4j, to act as a network or a cluster may."""

import asyncio
import struct
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

_RUN, _ROUTE = b"\xb3\x10", b"\xb3\x66"


def _message(body):
    return struct.pack(">H", len(body)) + body + b"\0\0"


def _failure(code):
    fields = {"neo4j_code": code, "message": "No.", "gql_status": "08N07", "description": "No."}
    texts = [text.encode() for pair in fields.items() for text in pair]
    return _message(b"\xb1\x7f\xa4" + b"".join(bytes([0xD0, len(t)]) + t for t in texts))


_NOT_A_LEADER = _failure("Neo.ClientError.Cluster.NotALeader") + _message(b"\xb0\x7e")


class BoltProxy:
    def __init__(self, uri, loop):
        self._target = urlsplit(uri)
        self._loop = loop
        self._writers = set()
        self.address = None
        self.is_down = False
        self.refused = 0
        self.routings = 0
        self.sent = bytearray()
        self.refusals = {}
        """How many more statements that hold each text get a follower's answer."""

    def go_down(self):
        self.is_down = True
        self._loop.call_soon_threadsafe(self._cut)

    def _cut(self):
        for writer in self._writers:
            writer.transport.abort()

    async def connect(self, from_client, to_client):
        if self.is_down:
            self.refused += 1
            to_client.transport.abort()
            return
        from_server, to_server = await asyncio.open_connection(
            self._target.hostname, self._target.port
        )
        self._writers |= {to_client, to_server}
        await asyncio.gather(
            self._relay(from_client, to_server, to_client), self._relay(from_server, to_client)
        )

    async def _relay(self, reader, writer, client=None):
        with suppress(ConnectionError):
            while data := await reader.read(1 << 20):
                if client and self._refuses(data):
                    client.write(_NOT_A_LEADER)
                else:
                    writer.write(data)
        writer.transport.abort()

    def _refuses(self, data):
        self.sent += data
        self.routings += data[2:4] == _ROUTE
        for text, times in self.refusals.items():
            if times and data[2:4] == _RUN and text.encode() in data:
                self.refusals[text] -= 1
                return True
        return False

    async def close(self, server):
        server.close()
        self.go_down()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})


@contextmanager
def proxying(uri):
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        proxy = BoltProxy(uri, loop)
        server = runner.run(asyncio.start_server(proxy.connect, "127.0.0.1", 0))
        proxy.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield proxy
        finally:
            asyncio.run_coroutine_threadsafe(proxy.close(server), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
