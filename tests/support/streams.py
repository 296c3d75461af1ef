"""Subscribers over both transports, and the copy of a tree that they keep."""

import json
from contextlib import contextmanager
from itertools import count

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

PATIENCE = 60
MESSAGE = "id parentId sequence content status isActive"
CHANGES = f"""subscription($id: ID!, $after: Version) {{
  sessionChanges(sessionId: $id, afterVersion: $after) {{
    version reset hasMore deletedIds messages {{ {MESSAGE} }} session {{ title messageCount }}
  }}
}}"""
UPDATES = """subscription($prefix: String, $userId: String) {
  sessionUpdates(prefix: $prefix, userId: $userId) { sessionId session { title messageCount } }
}"""


class StreamEndedError(Exception):
    """`reason` is "complete", "dropped", an error's code or a socket's close code."""

    def __init__(self, reason, message=""):
        super().__init__(reason, message)
        self.reason, self.message = reason, message


class Stream:
    def __init__(self, responses):
        self._responses = responses

    def next(self):
        """The value of the root field in the next event."""
        response = next(self._responses)
        if "errors" in response:
            error = response["errors"][0]
            raise StreamEndedError(error["extensions"]["code"], error["message"])
        [value] = response["data"].values()
        return value

    def until(self, condition):
        """All events up to the first that meets the condition."""
        events = [self.next()]
        while not condition(events[-1]):
            events.append(self.next())
        return events

    def ending(self):
        try:
            self.until(lambda _: False)
        except StreamEndedError as ended:
            return ended


class Socket:
    def __init__(self, connection):
        self.connection = connection
        self._names = map(str, count())
        self._unread = []

    def send(self, **message):
        self.connection.send(json.dumps(message))

    def receive(self, seconds=PATIENCE):
        try:
            return json.loads(self.connection.recv(seconds))
        except ConnectionClosed as closed:
            frame = closed.rcvd
            raise StreamEndedError(*(frame.code, frame.reason) if frame else ["dropped"]) from None

    def subscribe(self, document, /, **variables):
        name = next(self._names)
        self.send(id=name, type="subscribe", payload={"query": document, "variables": variables})
        return Stream(self._responses(name))

    def _responses(self, name):
        while True:
            while not (message := next((m for m in self._unread if m.get("id") == name), None)):
                self._unread.append(self.receive())
            self._unread.remove(message)
            if message["type"] == "complete":
                raise StreamEndedError("complete")
            payload = message["payload"]
            yield {"errors": payload} if message["type"] == "error" else payload


@contextmanager
def bare_socket(api, subprotocol="graphql-transport-ws", **options):
    url = f"{api.url.replace('http', 'ws', 1)}/graphql"
    options = {"max_size": None, "proxy": None, "close_timeout": 0.2, **options}
    with connect(url, subprotocols=[subprotocol], open_timeout=PATIENCE, **options) as connection:
        yield Socket(connection)


@contextmanager
def open_socket(api, **options):
    """Signs in with the credential that `api` sends over HTTP."""
    with bare_socket(api, **options) as socket:
        authorization = api.http.headers.get("authorization")
        socket.send(type="connection_init", payload={"Authorization": authorization})
        assert socket.receive() == {"type": "connection_ack"}
        yield socket


@contextmanager
def over_socket(api, document, /, **variables):
    with open_socket(api) as socket:
        yield socket.subscribe(document, **variables)


@contextmanager
def over_events(api, document, /, **variables):
    def responses(lines):
        for line in lines:
            if line == "event: complete":
                raise StreamEndedError("complete")
            if line.startswith("data: "):
                yield json.loads(line.removeprefix("data: "))
        raise StreamEndedError("dropped")

    body, headers = {"query": document, "variables": variables}, {"Accept": "text/event-stream"}
    with api.http.stream("POST", "/graphql", json=body, headers=headers) as response:
        if response.is_error:
            yield Stream(iter([json.loads(response.read())]))
        else:
            yield Stream(responses(response.iter_lines()))


TRANSPORTS = [over_socket, over_events]


class Replica:
    """What a client holds by applying each change."""

    def __init__(self):
        self.messages = {}
        self.version = self.session = None
        self.has_more = False

    def apply(self, change):
        if change["reset"]:
            self.messages.clear()
        for message_id in change["deletedIds"]:
            self.messages.pop(message_id, None)
        for message in change["messages"]:
            assert message["parentId"] in (None, *self.messages.keys() & {message["parentId"]})
            self.messages[message["id"]] = message
        self.version, self.session = change["version"], change["session"]
        self.has_more = change["hasMore"]
        if not self.has_more:
            assert len(self.messages) == (self.session["messageCount"] if self.session else 0)
        return change

    def catch_up(self, stream, api, session_id):
        """Apply changes up to the stored version, compare with the stored tree, and return them."""
        version, messages = stored_tree(api, session_id)
        applied = []
        while (self.version != version) if version else (self.session or not self.version):
            applied.append(self.apply(stream.next()))
        assert self.messages == messages
        return applied


def stored_tree(api, session_id):
    """The version, and the messages by id."""
    document = f"""query($id: ID!, $after: String) {{
      session(id: $id) {{
        version
        messages(branches: ALL, after: $after) {{
          nodes {{ {MESSAGE} }} pageInfo {{ hasNextPage endCursor }}
        }}
      }}
    }}"""
    messages, after = {}, None
    while session := api.run(document, id=session_id, after=after):
        messages |= {node["id"]: node for node in session["messages"]["nodes"]}
        page = session["messages"]["pageInfo"]
        if not page["hasNextPage"]:
            return session["version"], messages
        after = page["endCursor"]
    return None, {}
