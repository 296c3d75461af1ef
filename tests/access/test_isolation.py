"""Every field, route and tool is called with the ids and cursors of someone else's data.

An outsider's answers must be the same whether or not that data exists, which covers counts too,
and nothing that an outsider does may change it. What has no case here fails.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from starlette.routing import Mount, WebSocketRoute

from convotree import create_app
from tests.support.graph import everything, settle
from tests.support.mcp_client import connected
from tests.support.streams import StreamEndedError, bare_socket, open_socket, over_events
from tests.support.walk import Walk

SECRET = "zqxsecret"
DESTRUCTIVE = ["deleteMessage", "popMessage", "clearSession", "erase"]
NEEDS_ADMIN = {"erase", "migrateMessageLinks"}
PUBLIC_ROUTES = {"/", "/healthz", "/readyz", "/graphiql", "/viewer"}
GUARDED_ROUTES = {"/graphql", "/metrics", "/import", "/export", "/mcp"}

HANDLES = """query($id: ID!) {
  session(id: $id) {
    version entities { id }
    messages(branches: ALL) { nodes { id status } pageInfo { startCursor endCursor } }
  }
  sessions(first: 1) { pageInfo { endCursor } }
  messages(first: 1) { pageInfo { endCursor } }
  jobs { id }
}"""


def furnish(client, session_id, user, word):
    """A session with something of every kind. Only `word` differs between the sides."""
    text = f"[Sarah] met [Bob] in the garden of [{word.title()}]."
    first = {"content": text, "externalId": "first", "metadata": {"kind": "note", "word": word}}
    root, _ = client.add(session_id, first, f"The garden is {word}.", userId=user)
    client.add(session_id, {"content": word, "status": "STREAMING"}, parentId=root)
    settle(client)
    client.run(
        """mutation($id: ID!, $title: String) {
          upsertSession(id: $id, title: $title, metadata: {kind: "note"}) { id }
          generateSummary(sessionId: $id) { id }
          extractEntities(sessionId: $id) { id }
          generateEmbeddings(sessionId: $id) { id }
        }""",
        id=session_id,
        title=f"garden {word}",
    )
    found = client.run(HANDLES, id=session_id)
    page = found["session"]["messages"]
    return SimpleNamespace(
        client=client,
        session=session_id,
        root=root,
        streaming=page["nodes"][-1]["id"],
        entity=found["session"]["entities"][0]["id"],
        job=found["jobs"][0]["id"],
        version=found["session"]["version"],
        cursors=[page["pageInfo"]["startCursor"]]
        + [found[name]["pageInfo"]["endCursor"] for name in ("sessions", "messages")],
    )


def values_naming(victim, *other_sessions):
    sessions, message = [victim.session, *other_sessions], [victim.root]
    given = {"role": "USER", "content": "intruding"}
    return {
        **dict.fromkeys(("messageId", "parentId", "upToId", "throughId"), message),
        **dict.fromkeys(("beforeId", "afterId"), message),
        **dict.fromkeys(("after", "before", "cursor"), victim.cursors),
        **{name: ["first"] for name in ("externalId", "parentExternalId")},
        **{name: ["garden"] for name in ("query", "titleContains", "title", "text", "content")},
        **{name: [{"kind": "note"}] for name in ("metadata", "metadataFilter")},
        **{name: [True] for name in ("subtree", "keepSession", "includeReasoning", "rerank")},
        "id": [victim.streaming, victim.entity, victim.job, *sessions],
        "sessionId": sessions,
        "newSessionId": ["copy"],
        "expectedHeadId": [victim.streaming],
        "afterVersion": [victim.version],
        "userId": ["ann"],
        "prefix": ["s"],
        "type": ["PERSON"],
        "summarizer": [],
        "roles": [["USER"]],
        "message": [given],
        "messages": [[given]],
        "patch": [{"metadata": {"seen": True}}],
    }


@pytest.fixture
def world(remembering, keys, cypher):
    """Ann, another user of her tenant, and another tenant with her name and her session's id."""
    api = remembering(user_rate_limit_per_minute=10**6, index_wait_seconds=0)
    ann = furnish(keys.client(api, "admin", "ann"), "shared", "ann", SECRET)
    ann.client.add("second", f"Another garden of {SECRET}.")
    settle(ann.client)
    # Work that waits or has failed, for `status` and `unindexedCount` to count.
    cypher(
        """MATCH (:Conversation {session_id: 'second'})-->(m:Message)
        SET m.embedding_due = 9000000000000000,
            m.entities_failed_at = 1, m.entities_error = $word""",
        word=SECRET,
    )
    outsiders = [
        furnish(keys.client(api, "admin", "bob"), "bobs", "bob", "plain"),
        furnish(keys.client(api, "admin", tenant="another"), "shared", "ann", "plain"),
    ]
    return SimpleNamespace(api=api, ann=ann, outsiders=outsiders, walk=Walk(ann.client))


def send_all(client, requests):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda request: client.send(request[0], **request[1]), requests))


def codes(response):
    return {error["extensions"]["code"] for error in response.get("errors", [])}


def queries(world, side):
    """By field: those at the root, and those on the side's own objects that can name Ann's."""
    walk, values = world.walk, values_naming(world.ann, "second", side.session)
    own = {"Session": f'session(id: "{side.session}")'}
    found = {
        name: list(walk.requests("Query", name, values)) for name in walk.schema.query_type.fields
    }
    for owner, name in walk.fields_with_ids():
        found[f"{owner}.{name}"] = list(walk.requests(owner, name, values, own[owner]))
    return found


def tool_answers(world, side, read_only):
    values = values_naming(world.ann, side.session) | {"role": [], "since": [], "until": []}

    def calls(schema):
        choices = {
            name: values[re.sub("_(.)", lambda letter: letter[1].upper(), name)]
            for name, kind in schema["properties"].items()
            if kind.get("type") != "integer"
        }
        required = {name: choices[name][0] for name in schema.get("required", [])}
        return [required] + [required | {name: v} for name in choices for v in choices[name]]

    async def use(client):
        return [
            (await client.call_tool(tool.name, arguments)).content[0].text
            for tool in (await client.list_tools()).tools
            if bool(tool.annotations.read_only_hint) is read_only
            for arguments in calls(tool.input_schema)
        ]

    return [re.sub(r'"score": ?[\d.e-]+', "", text) for text in connected(side.client, use)]


def readings(world, side):
    """All that a side can find out."""
    seen = {name: send_all(side.client, each) for name, each in queries(world, side).items()}
    seen["/mcp"] = tool_answers(world, side, read_only=True)
    seen["/export"] = [
        side.client.http.get("/export", params=query).text
        for query in ({}, {"user": "ann"}, {"session": "shared"}, {"session": "second"})
    ]
    assert "INTERNAL" not in json.dumps(seen)
    return seen


def test_no_reading_depends_on_someone_elses_data(world):
    # The first round has summaries made, which the later ones find stored.
    for side in world.outsiders:
        send_all(side.client, queries(world, side)["conversationSummary"])
    anns, before = readings(world, world.ann), [readings(world, side) for side in world.outsiders]
    assert SECRET not in json.dumps(before).lower()

    world.ann.client.run('mutation { erase(userId: "ann") { sessions } }')

    for side, earlier in zip(world.outsiders, before, strict=True):
        for name, answers in readings(world, side).items():
            assert answers == earlier[name], name
    # Each of them did reach Ann's data when it was she who asked.
    for name, answers in readings(world, world.ann).items():
        assert answers != anns[name], name


def mutations(world, *sessions):
    walk, values = world.walk, values_naming(world.ann, *sessions) | {"offset": [len(SECRET)]}
    names = [name for name in walk.schema.mutation_type.fields if name not in DESTRUCTIVE]
    return {name: list(walk.requests("Mutation", name, values)) for name in names + DESTRUCTIVE}


def test_no_write_reaches_someone_elses_data_or_passes_its_role(world, cypher, keys):
    before = everything(cypher, world.api.tenant, "ann")
    export = world.ann.client.http.get("/export").content
    reader = SimpleNamespace(client=keys.client(world.api, "read"), session="shared")
    writer = keys.client(world.api, "write")

    for name, requests in mutations(world).items():
        refused = [reader.client, writer] if name in NEEDS_ADMIN else [reader.client]
        for client in refused:
            assert {"FORBIDDEN"} == set().union(*map(codes, send_all(client, requests))), name
    assert all(text.startswith("FORBIDDEN") for text in tool_answers(world, reader, False))
    assert reader.client.http.post("/import", content=export).status_code == 403

    for side in world.outsiders:
        answers = [tool_answers(world, side, read_only=False)]
        for requests in mutations(world, side.session).values():
            answers += [side.client.send(document, **call) for document, call in requests]
        assert SECRET not in json.dumps(answers).lower()
        assert "INTERNAL" not in json.dumps(answers)
        forged = export.replace(SECRET.encode(), b"forged").replace(SECRET.title().encode(), b"F")
        assert side.client.http.post("/import", content=forged).status_code == 200
        settle(side.client)
    assert everything(cypher, world.api.tenant, "ann") == before
    assert world.api.damage() == []

    # Each of them works on Ann's data when it is her tenant's admin who asks.
    admin, requests = keys.client(world.api, "admin"), mutations(world)
    for name in ["appendContent", *requests.keys() - {"appendContent", *DESTRUCTIVE}, *DESTRUCTIVE]:
        assert any(not codes(admin.send(text, **call)) for text, call in requests[name]), name


def test_no_subscription_hears_of_someone_elses_data(world):
    walk, values = world.walk, values_naming(world.ann)
    requests = [
        request
        for name in walk.schema.subscription_type.fields
        for request in walk.requests("Subscription", name, values)
    ]

    def fields(messages):
        return {
            name
            for each in messages
            if each["type"] == "next"
            for name in each["payload"]["data"] or ()
        }

    def heard(side, awaited=frozenset()):
        """All that comes until a change of the side's own, made after one of Ann's, has come."""
        with open_socket(side.client) as socket:
            for document, call in requests:
                socket.subscribe(document, **call)
            own = (
                "subscription($id: ID!) { sessionChanges(sessionId: $id) { messages { content } } }"
            )
            socket.subscribe(own, id=side.session)
            messages = [socket.receive()]
            for turn in range(200):
                if turn >= 3 and awaited <= fields(messages):
                    break
                world.ann.client.add("shared", f"More of {SECRET}.", extractEntities=False)
                last = f"turn {turn} of {len(side.client.contents(side.session))}"
                side.client.add(side.session, last, extractEntities=False)
                while last not in json.dumps(messages[-1]):
                    messages.append(socket.receive())
            return messages

    for side in world.outsiders:
        text = json.dumps(heard(side)).lower()
        assert not any(each in text for each in (SECRET, world.ann.root, world.ann.job))
    every = set(walk.schema.subscription_type.fields)
    assert fields(heard(world.ann, every)) == every


def test_every_route_is_public_by_intent_or_needs_a_credential(serve, make_settings, keys):
    stranger = keys.client_with(serve(api_key="secret"), None)
    routes = create_app(make_settings()).routes
    assert {route.path for route in routes} == PUBLIC_ROUTES | GUARDED_ROUTES
    assert [route.path for route in routes if isinstance(route, WebSocketRoute)] == ["/graphql"]

    query = {"query": "{ sessions { totalCount } }"}
    for path in [*GUARDED_ROUTES, "/unknown", "/viewer/%2e%2e/export", "/graphiql/%2e%2e/export"]:
        for method in ("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"):
            status = stranger.http.request(method, path, params=query, json=query).status_code
            assert status == 401 or (status, "%2e" in path) == (404, True), (method, path)
    for route in routes:
        if route.path in PUBLIC_ROUTES and not isinstance(route, Mount):
            assert stranger.http.get(route.path).status_code == 200
    page = stranger.http.get("/graphql", params=query, headers={"Accept": "text/html, */*"})
    assert page.headers["Content-Type"].startswith("text/html")

    with over_events(stranger, "subscription { sessionUpdates { sessionId } }") as stream:
        assert stream.ending().reason == "UNAUTHENTICATED"
    with bare_socket(stranger) as socket, pytest.raises(StreamEndedError):
        socket.subscribe(query["query"]).next()
