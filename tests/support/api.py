"""A real server in a thread, and a client that calls it as users do."""

import asyncio
import json
import socket
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn
import uvloop

from convotree.store.checks import find_damage


class Api:
    def __init__(self, url, tenant=None, key=None):
        self.url = url
        self.tenant = tenant
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)

    def send(self, document, /, **variables):
        """The whole response, errors included."""
        body = json.dumps({"query": document, "variables": variables})
        headers = {"Content-Type": "application/json"}
        return self.http.post("/graphql", content=body, headers=headers).json()

    def run(self, document, /, **variables):
        """The value of the one root field, or all the data when there are several."""
        response = self.send(document, **variables)
        assert "errors" not in response, response["errors"]
        data = response["data"]
        return next(iter(data.values())) if len(data) == 1 else data

    def error(self, document, /, **variables):
        """The first error's code and message."""
        response = self.send(document, **variables)
        assert "errors" in response, response
        return response["errors"][0]["extensions"]["code"], response["errors"][0]["message"]

    def add(self, session_id, *messages, **options):
        """Store messages, each a text or a MessageInput, and return their ids."""
        inputs = [
            {"role": "USER", **({"content": m} if isinstance(m, str) else m)} for m in messages
        ]
        added = self.run(ADD, sessionId=session_id, messages=inputs, **options)
        return [message["id"] for message in added]

    def contents(self, session_id, arguments="last: 1000"):
        session = self.run(
            f"""query($id: ID!) {{
              session(id: $id) {{ messages({arguments}) {{ nodes {{ content }} }} }}
            }}""",
            id=session_id,
        )
        return session and [node["content"] for node in session["messages"]["nodes"]]


class HostedApi(Api):
    """A server in this process, which a test can also look into."""

    def __init__(self, url, app, loop):
        self.runtime = app.state.runtime
        self.settings = self.runtime.settings
        key = self.settings.api_key
        super().__init__(url, self.settings.default_tenant, key and key.get_secret_value())
        self._loop = loop

    def call(self, coroutine):
        """Run a coroutine on the server's event loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def damage(self):
        async def problems():
            return [
                found.problem async for found in find_damage(self.runtime.database, self.tenant)
            ]

        return self.call(problems())

    @contextmanager
    def statements(self):
        """Collects the auto-commit statements sent meanwhile, each with its parameters."""
        database, sent = self.runtime.database, []
        run = database.run

        def recording(statement, parameters, **options):
            sent.append((statement, parameters))
            return run(statement, parameters, **options)

        database.run = recording
        try:
            yield sent
        finally:
            del database.run


ADD = """mutation(
  $sessionId: ID!, $messages: [MessageInput!]!, $parentId: ID, $parentExternalId: String,
  $asRoot: Boolean! = false, $expectedHeadId: ID, $userId: String,
  $embed: Boolean! = true, $extractEntities: Boolean! = true
) {
  addMessages(
    sessionId: $sessionId, messages: $messages, parentId: $parentId,
    parentExternalId: $parentExternalId, asRoot: $asRoot, expectedHeadId: $expectedHeadId,
    userId: $userId, embed: $embed, extractEntities: $extractEntities
  ) { id }
}"""


def eventually(condition, seconds=60):
    """Poll until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.02)
    return outcome


@contextmanager
def listening(app):
    """Serve an ASGI app on a free port of loopback. Yields its address and event loop."""
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    )
    loop = uvloop.new_event_loop()

    def serve():
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(server.serve([listener]))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started or not thread.is_alive(), seconds=180)
            assert server.started
            yield f"http://127.0.0.1:{port}", loop
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def hosted(app):
    with listening(app) as (url, loop):
        api = HostedApi(url, app, loop)
        with api.http:
            yield api
