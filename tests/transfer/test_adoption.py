"""Sharing a database with the real neo4j-agent-memory."""

import logging

import pytest

from convotree.operations import adoption, background
from convotree.store import migrations
from tests.support import agent_memory, histories
from tests.support.api import eventually
from tests.support.sessions import sessions_of

pytestmark = pytest.mark.usefixtures("wiped")

MIGRATE = """mutation($wait: Int! = 20) { migrateMessageLinks(waitSeconds: $wait) {
    id state processed total error sessions { sessionId messageCount } } }"""
CLEAR = """mutation($id: ID!, $reasoning: Boolean!) {
    clearSession(id: $id, includeReasoning: $reasoning) }"""
ENTITIES = """query($user: String) { entities(userId: $user) {
    name mentionCount relations { evidence { content } } } }"""
TRACE_NODES = "MATCH (n:ReasoningTrace|ReasoningStep|ToolCall) RETURN count(n)"
KEPT_INDEXES = ("convotree_", "conversation_id", "message_id", "entity_id", "entity_surface_keys")


@pytest.fixture(scope="module")
def library(address, cypher):
    """Its indexes go afterwards, so that other tests plan their statements as usual."""

    def names(kind):
        return {name for [name] in cypher(f"SHOW {kind} YIELD name")}

    before = names("INDEXES")
    with agent_memory.connected(address) as library:
        yield library
    for one, all_ in (("CONSTRAINT", "CONSTRAINTS"), ("INDEX", "INDEXES")):
        for name in names(all_) - before:
            if not name.startswith(KEPT_INDEXES):
                cypher(f"DROP {one} {name}")


@pytest.fixture
def api(serve):
    """Runs migration jobs, and spares itself the models."""
    api = serve()

    async def run_jobs():
        api.runtime.spawn(background.run_jobs(api.runtime, {adoption.KIND: adoption.step}))

    api.call(run_jobs())
    return api


@pytest.fixture
def graph(cypher):
    """All nodes and relationships, but for our own bookkeeping."""
    return lambda: cypher(
        """MATCH (n:!ConvotreeFormat&!Job&!EntityLock&!ConvotreeEmbedding)
        RETURN labels(n), properties(n), COLLECT {
            MATCH (n)-[r]->() RETURN [elementId(r), properties(r)] ORDER BY elementId(r)
        } ORDER BY elementId(n)"""
    )


@pytest.fixture
def twin(cypher):
    """Makes the second Conversation node that first messages leave when they race."""
    return lambda session_id, owner=None: cypher(
        """CREATE (c:Conversation {id: randomUUID(), session_id: $id, user_identifier: $owner,
            created_at: datetime(), updated_at: datetime()}) RETURN c.id""",
        id=session_id,
        owner=owner,
    )[0][0]


def migrate(api):
    job = api.run(MIGRATE)
    assert (job["state"], job["error"], job["processed"]) == ("DONE", None, job["total"])
    assert api.damage() == []
    return {session["sessionId"]: session["messageCount"] for session in job["sessions"]}


def test_it_writes_and_we_adopt_read_search_and_append(address, library, serve, cypher):
    ids = library.add(
        "chat", "The kiln cracked", "Lower the heat", metadata={"n": 1}, user_identifier="u1"
    )
    vectors = "MATCH (m:Message) WHERE m.embedding IS NOT NULL RETURN m.embedding ORDER BY m.id"
    paid_for = cypher(vectors)
    written = library.run(library.memory.get_conversation("chat"))

    api = serve(background=True, background_extractor="none")
    assert api.contents("chat") is None
    assert migrate(api) == {"chat": 2}
    [session] = sessions_of(api)
    assert (session["userId"], session["lastMessagePreview"]) == ("u1", "Lower the heat")
    assert session["updatedAt"][:23] == written.updated_at.isoformat(timespec="milliseconds")[:23]
    assert [(m["id"], m["metadata"]) for m in session["messages"]] == [
        (id_, {"n": 1}) for id_ in ids
    ]
    search = '{ searchMessages(query: "kiln", mode: KEYWORD) { hits { message { id } } } }'
    assert eventually(lambda: api.run(search)["hits"]) == [{"message": {"id": ids[0]}}]
    api.add("chat", "Thank you")

    assert [len(vector) for [vector] in paid_for] == [1536, 1536]
    assert cypher(vectors) == paid_for
    with agent_memory.connected(address) as again:
        assert again.contents("chat") == ["The kiln cracked", "Lower the heat", "Thank you"]
        [best, *_] = again.run(again.memory.search_messages("kiln cracked"))
        assert str(best.id) == ids[0]


def test_we_write_and_it_reads_the_same_messages_in_the_same_order(api, library, load):
    turns = [{"role": "ASSISTANT", "content": str(n), "metadata": {"n": n}} for n in range(30)]
    ids = api.add("chat", *turns)
    read = [(str(m.id), m.role.value, m.content, m.metadata) for m in library.read("chat")]
    assert read == [(ids[n], "assistant", str(n), {"n": n}) for n in range(30)]

    tied = histories.chat(*map(str, range(30)), created_at=histories.START)
    for session_id in load([tied, histories.openai_chat()])["sessionIds"]:
        assert library.contents(session_id) == api.contents(session_id)


def test_starting_and_a_dry_run_change_nothing_and_say_what_waits(
    library, serve, command, graph, twin, caplog
):
    library.add("chat", "One", "Two")
    library.add("chat", "Three", conversation_id=twin("chat"))
    before = graph()
    with caplog.at_level(logging.WARNING, "convotree"):
        serve(background=True, background_extractor="none")
    assert "1 session(s) with messages from neo4j-agent-memory" in caplog.text
    first, last = command("migrate", "--dry-run").stdout.splitlines()
    assert first == "'chat': 3 message(s), 1 new link(s), 2 Conversation nodes merged"
    assert last.startswith("Would adopt 3 message(s) in 1 session(s)")
    assert graph() == before


@pytest.mark.parametrize("slice_size", [10_000, 3])
def test_unlinked_tied_and_forked_messages_become_one_chain(
    api, library, cypher, graph, monkeypatch, slice_size
):
    monkeypatch.setattr(adoption, "_SLICE_MESSAGES", slice_size)
    texts = [str(n) for n in range(12)]
    for session_id in ("unlinked", "forked"):
        library.add(session_id, *texts[:4], generate_embedding=False)
    tied = [
        {"role": "user", "content": text, "timestamp": "2024-05-01T12:00:00+02:00"}
        for text in texts
    ]
    library.run(library.memory.add_messages_batch("tied", tied, generate_embeddings=False))
    of = "MATCH (c:Conversation {session_id: $id})-[:HAS_MESSAGE]->(m)"
    cypher(f"{of}<-[link:FIRST_MESSAGE|NEXT_MESSAGE]-() DELETE link", id="unlinked")
    cypher(
        f"""{of}-[:NEXT_MESSAGE]->({{content: '1'}})-[link:NEXT_MESSAGE]->(third) DELETE link
        CREATE (m)-[:NEXT_MESSAGE]->(third), (third)-[:NEXT_MESSAGE]->(m),
            (c)-[:FIRST_MESSAGE]->(third)""",
        id="forked",
    )

    assert migrate(api) == {"forked": 4, "tied": 12, "unlinked": 4}
    assert [api.contents(each) for each in ("unlinked", "forked", "tied")] == [
        texts[:4],
        texts[:4],
        texts,
    ]
    adopted = graph()
    assert migrate(api) == {}
    assert graph() == adopted


def test_duplicate_conversations_merge_and_lose_nothing(api, library, cypher, twin, stored):
    library.add("chat", "One", user_identifier="u1")
    [[first]] = cypher(
        """MATCH (c:Conversation) SET c.title = 'Kilns', c.archived = true
        CREATE (:Ticket)-[:ABOUT {since: 1}]->(c) RETURN c.id"""
    )
    second = twin("chat")
    library.add("chat", "Two", conversation_id=second)
    library.add("chat", "Three", conversation_id=first)
    assert library.contents("chat") == ["Two"]

    assert migrate(api) == {"chat": 3}
    assert api.contents("chat") == library.contents("chat") == ["One", "Two", "Three"]
    [session] = stored()
    assert (session["title"], session["userId"]) == ("Kilns", "u1")
    assert session["createdAt"] <= session["firstMessageAt"]
    assert cypher(
        """MATCH (:User)-[:HAS_CONVERSATION]->(c)<-[about:ABOUT]-(:Ticket)
        RETURN c.id, c.archived, about.since"""
    ) == [[second, True, 1]]


def test_filters_find_what_was_adopted(api, library, cypher):
    library.add("chat", "One", metadata={"vote": "up"})
    cypher("MATCH (c:Conversation) SET c.title = 'Kilns'")
    migrate(api)
    for listing in ('sessions(titleContains: "kiln")', 'messages(metadataFilter: {vote: "up"})'):
        assert api.run(f"{{ {listing} {{ totalCount }} }}") == {"totalCount": 1}


def test_conversations_of_two_owners_under_one_id_stay_apart(api, library, twin, stored):
    library.add("chat", "First owner's", user_identifier="u1")
    library.add("chat", "Second owner's", conversation_id=twin("chat", "u2"))
    assert len(migrate(api)) == 2
    assert {s["userId"]: (s["id"][:5], api.contents(s["id"])) for s in stored()} == {
        "u1": ("chat~", ["First owner's"]),
        "u2": ("chat", ["Second owner's"]),
    }


def test_its_history_goes_before_a_session_that_we_began_under_the_same_id(api, library):
    library.add("chat", "One", "Two")
    api.add("chat", "Three", "Four")
    assert migrate(api) == {"chat": 4}
    api.add("chat", "Five")
    assert (
        api.contents("chat") == library.contents("chat") == ["One", "Two", "Three", "Four", "Five"]
    )


def test_what_it_appends_to_our_tree_is_adopted_and_the_tree_stays(api, library, stored):
    question, _ = api.add("chat", "Question", "First answer")
    [answer] = api.add("chat", "Second answer", parentId=question)
    library.add("chat", "Its follow-up")
    around = "query($id: ID!) { message(id: $id) { children { id } next { id } } }"
    assert api.run(around, id=answer) == {"children": [], "next": None}
    api.run("mutation($id: ID!) { selectBranch(messageId: $id) { id } }", id=question)
    assert api.damage() == []
    api.add("chat", "Our follow-up")

    assert migrate(api) == {"chat": 5}
    assert api.contents("chat") == ["Question", "Second answer", "Our follow-up", "Its follow-up"]
    assert [m["parentId"] for m in stored()[0]["messages"]].count(question) == 2


def test_values_that_the_api_cannot_give_out_are_mended(api, library, cypher, stored):
    library.add("chat", "Score", metadata={"score": float("nan")})
    [odd] = library.add("chat", "Odd")
    cypher(
        """MATCH (m:Message {id: $id})
        SET m.role = 'narrator', m.metadata = 'no JSON', m.content = null""",
        id=odd,
    )
    migrate(api)
    assert [(m["content"], m["metadata"]) for m in stored()[0]["messages"]] == [
        ("Score", {"score": None}),
        ("", {"original_metadata": "no JSON", "original_role": "narrator"}),
    ]


@pytest.mark.parametrize("depth", [2000, 40_000])
def test_metadata_too_deep_to_filter_is_kept_as_text(api, library, cypher, stored, depth):
    deep = '{"a":' * depth + "NaN" + "}" * depth
    [key] = library.add("chat", "Deep")
    cypher("MATCH (m:Message {id: $id}) SET m.metadata = $deep", id=key, deep=deep)
    assert migrate(api) == {"chat": 1}
    assert stored()[0]["messages"][0]["metadata"] == {"original_metadata": deep}
    listed = "query($filter: JSON) { messages(metadataFilter: $filter) { totalCount } }"
    assert api.run(listed, filter={"a": {"$ne": 1}}) == {"totalCount": 1}


def test_each_owner_gets_the_entities_and_relations_of_their_own_messages(api, library, cypher):
    library.add("a", "Ada works at Acme", user_identifier="u1")
    library.add("b", "Ada works at Acme", "Bo works at Acme", user_identifier="u2")
    library.run(library.client.long_term.add_preference("food", "Likes rye"))
    preference = cypher("MATCH (p:Preference) RETURN properties(p)")
    migrate(api)

    def seen_by(user):
        return {
            entity["name"]: (
                entity["mentionCount"],
                sorted(m["content"] for r in entity["relations"] for m in r["evidence"]),
            )
            for entity in api.run(ENTITIES, user=user)
        }

    ada, bo = "Ada works at Acme", "Bo works at Acme"
    assert seen_by("u1") == {"Ada": (1, [ada]), "Acme": (1, [ada])}
    assert seen_by("u2") == {"Ada": (1, [ada]), "Bo": (1, [bo]), "Acme": (2, [ada, bo])}
    assert cypher("MATCH ()-[r:RELATED_TO]->() RETURN count(r), sum(r.support)") == [[3, 3]]
    assert cypher("MATCH (p:Preference) RETURN properties(p)") == preference

    library.add("a", "Bo works at Acme")
    migrate(api)
    assert seen_by("u1") == {"Ada": (1, [ada]), "Bo": (1, [bo]), "Acme": (2, [ada, bo])}
    assert seen_by("u2") == {"Ada": (1, [ada]), "Bo": (1, [bo]), "Acme": (2, [ada, bo])}


def test_a_start_finds_nothing_missing_where_the_library_made_its_indexes_first(
    address, library, serve, cypher
):
    [[name]] = cypher(
        "SHOW TEXT INDEXES YIELD name, properties WHERE properties = ['surface_keys'] RETURN name"
    )
    cypher(f"DROP INDEX {name}")
    with agent_memory.connected(address):
        api = serve()
    with api.statements() as sent:
        api.call(migrations.migrate(api.runtime.database))
    assert [statement for statement, _ in sent if "CREATE" in statement] == []


def test_traces_go_with_their_session_only_when_asked(api, library, cypher):
    for session_id in ("kept", "gone", "other"):
        library.trace(session_id, *library.add(session_id, "Hi"))
    assert api.run(CLEAR, id="gone", reasoning=True) == 0
    migrate(api)
    assert api.run(CLEAR, id="kept", reasoning=False) == 1
    assert cypher(TRACE_NODES) == [[9]]
    assert api.run(CLEAR, id="gone", reasoning=True) == 1
    assert cypher(TRACE_NODES) == [[6]]
    assert cypher("MATCH (t:ReasoningTrace) RETURN t.session_id AS id ORDER BY id") == [
        ["kept"],
        ["other"],
    ]


def test_only_the_tenant_that_the_operator_chose_adopts_or_deletes_traces(
    api, library, command, cypher
):
    library.trace("chat", *library.add("chat", "Theirs"))
    assert command("migrate", "--tenant", "chosen").stdout.endswith("for the tenant 'chosen'.\n")
    library.add("later", "Also theirs")

    assert api.error(MIGRATE)[0] == "FORBIDDEN"
    refused = command("migrate")
    assert (refused.exit_code, "'chosen' has adopted" in refused.stderr) == (1, True)
    api.add("chat", "Ours")
    assert api.run(CLEAR, id="chat", reasoning=True) == 1
    assert cypher(TRACE_NODES) == [[3]]
    assert library.contents("chat") == ["Theirs"]


def test_a_job_that_was_broken_off_goes_on_where_it_was(api, library, monkeypatch):
    for number in range(5):
        library.add(f"chat-{number}", "Hi", generate_embedding=False)
    adopt, attempts = adoption._adopt, []

    async def failing_once(caller, session_id, *rest):
        attempts.append(session_id)
        if len(attempts) == 4:
            raise adoption.UnavailableError("Neo4j cannot be reached. Try again.")
        return await adopt(caller, session_id, *rest)

    monkeypatch.setattr(adoption, "_BATCH_SESSIONS", 2)
    monkeypatch.setattr(adoption, "_adopt", failing_once)
    started = api.run(MIGRATE, wait=0)
    poll = """query($id: ID!) { job(id: $id) { state processed total
        ... on MigrationJob { sessions(first: 2, offset: 3) { sessionId } } } }"""
    eventually(lambda: api.run(poll, id=started["id"])["state"] == "DONE")
    assert api.run(poll, id=started["id"]) == {
        "state": "DONE",
        "processed": 5,
        "total": 5,
        "sessions": [{"sessionId": "chat-3"}, {"sessionId": "chat-4"}],
    }
    assert [session_id[-1] for session_id in attempts] == list("012334")
