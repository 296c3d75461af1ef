import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from convotree.errors import UnavailableError
from convotree.operations import retention
from convotree.store import clearing, expiry
from convotree.store.passages import KEYWORD_INDEX
from tests.support.api import eventually
from tests.support.graph import everything, settle

MARKER = "zqxmarker"
COUNTS = "sessions messages summaries entities relations"
ERASE = f"""mutation($session: ID, $user: String) {{
  erase(sessionId: $session, userId: $user) {{ {COUNTS} }}
}}"""
SUMMARIZE = "mutation($id: ID!) { generateSummary(sessionId: $id) { summary } }"
EXTRACT = "mutation($id: ID!) { extractEntities(sessionId: $id, skipExisting: false) { id } }"
ENTITIES = """query($user: String) {
  entities(userId: $user) {
    name aliases mentionCount relations { target { name } evidence { content } }
  }
}"""
NOTHING = dict.fromkeys(COUNTS.split(), 0)


def holding_marker(cypher):
    indexed = cypher(
        "CALL db.index.fulltext.queryNodes($index, $query) YIELD node RETURN node.terms",
        index=KEYWORD_INDEX,
        query=f"terms:{MARKER[:6]}*",
    )
    return [row for row in everything(cypher) if MARKER[:6] in row.lower()] + indexed


def fill(api, session_id, **options):
    """A session with the marker wherever a caller can put it, and all that derives from that."""
    everywhere = {
        "content": f"[Sarah Zqxmarker] told [Bob] of {MARKER}.",
        **dict.fromkeys(("name", "externalId"), MARKER),
        **dict.fromkeys(("metadata", "raw"), {MARKER: MARKER}),  # noqa: RUF024
        "parts": [{"type": "text", "text": MARKER}],
    }
    call = {"role": "ASSISTANT", "toolCalls": [dict.fromkeys(("id", "name", "arguments"), MARKER)]}
    root, _ = api.add(session_id, everywhere, f"[Zqxmarkerson] met [Bob] at {MARKER}.", **options)
    api.add(session_id, call, parentId=root)
    api.run(
        """mutation($id: ID!, $m: String, $j: JSON) {
          upsertSession(id: $id, title: $m, metadata: $j) { id }
        }""",
        id=session_id,
        m=MARKER,
        j={"note": MARKER},
    )
    settle(api)
    api.run(EXTRACT, id=session_id)
    assert MARKER in api.run(SUMMARIZE, id=session_id)["summary"]


def test_an_erased_session_leaves_no_marker_and_shared_entities_lose_only_its_evidence(
    remembering, cypher
):
    api = remembering()
    api.add("kept", "[Sarah] phoned [Bob].", userId="ann")
    settle(api)
    api.run(SUMMARIZE, id="kept")
    before = api.run(ENTITIES)
    fill(api, f"session-{MARKER}", userId="ann")
    assert "Sarah Zqxmarker" in str(api.run(ENTITIES))
    kinds = ("Conversation", "Message", "Passage", "Entity", "Summary", "Job")
    held = "".join(map(str, holding_marker(cypher)))
    assert [kind for kind in kinds if f"['{kind}'" not in held] == []

    receipt = api.run(ERASE, session=f"session-{MARKER}")

    assert receipt == {"sessions": 1, "messages": 3, "summaries": 1, "entities": 1, "relations": 1}
    assert holding_marker(cypher) == []
    assert api.run(ENTITIES) == before
    assert api.run('{ session(id: "kept") { summary { isStale } } }')["summary"]
    assert api.run(ERASE, session=f"session-{MARKER}") == NOTHING
    assert api.damage() == []


def test_an_erased_user_leaves_no_marker_and_nobody_else_is_touched(remembering, cypher, keys):
    api = remembering(api_key="secret")
    user, other = f"user-{MARKER}", keys.client(api, "admin", tenant="other")
    fill(api, "one", userId=user)
    fill(api, "cleared", userId=user)
    api.add("cleared", "[Zqxmarkerova] was only here.")
    api.add("unowned", "No owner.")
    api.add("bobs", "[Sarah] phoned [Bob].", userId="bob")
    other.add("one", "[Sarah] phoned [Bob].", userId="ann")
    api.add("anns", "Hello.", userId="ann")
    settle(api)
    settle(other)
    api.run('mutation { clearSession(id: "cleared") }')
    api.run(
        'mutation($u: String) { extractEntities(sessionId: "unowned", userId: $u) { id } }', u=user
    )
    others, bobs = everything(cypher, "other"), api.run(ENTITIES, user="bob")

    assert api.run(ERASE, user=user)["sessions"] == 1
    assert api.run(ERASE, user="ann") == NOTHING | {"sessions": 1, "messages": 1}

    assert holding_marker(cypher) == []
    assert everything(cypher, "other") == others
    assert api.run(ENTITIES, user="bob") == bobs != []
    assert {node["id"] for node in api.run("{ sessions { nodes { id } } }")["nodes"]} == {
        "bobs",
        "unowned",
    }


def test_deleting_one_message_leaves_no_marker_and_keeps_its_session(remembering, cypher):
    api = remembering()
    secret, _ = api.add("s", f"[Sarah Zqxmarker] told [Bob] of {MARKER}.", "[Sarah] met [Carol].")
    settle(api)
    assert MARKER in api.run(SUMMARIZE, id="s")["summary"]

    api.run("mutation($id: ID!) { deleteMessage(id: $id) }", id=secret)

    assert holding_marker(cypher) == []
    assert api.contents("s") == ["[Sarah] met [Carol]."]
    assert {entity["name"] for entity in api.run(ENTITIES)} == {"Sarah", "Carol"}


@pytest.mark.parametrize("scope", [{"session": "s"}, {"user": "ann"}])
def test_models_that_answer_after_an_erasure_store_nothing(remembering, cohere, cypher, scope):
    api, may_answer, answer = remembering(), threading.Event(), cohere.chat_handler
    cohere.chat_handler = lambda request: may_answer.wait(120) and answer(request)
    api.add("s", f"[Zqxmarkerson] met [Bob] at {MARKER}.", userId="ann")
    with ThreadPoolExecutor() as pool:
        summarizing = pool.submit(
            api.send,
            'mutation { generateSummary(sessionId: "s", includeEntities: false) { summary } }',
        )
        try:
            eventually(lambda: len(cohere.requests["chat"]) == 2)
            assert api.run(ERASE, **scope)["messages"] == 1
            # The same id again, which the late answers must not attach to.
            api.add("s", "[Carol] is new.", userId="ann")
        finally:
            may_answer.set()
    summarizing.result()
    settle(api)
    assert [entity["name"] for entity in api.run(ENTITIES)] == ["Carol"]
    assert holding_marker(cypher) == []


def test_an_erasure_that_was_cut_short_is_finished_by_the_next(remembering, cypher, monkeypatch):
    async def lose_connection(*_):
        raise UnavailableError("Neo4j cannot be reached.")

    api = remembering()
    api.add("s", *(f"[Zqxmarker{letter}] met [Bob]." for letter in "abcde"))
    settle(api)
    monkeypatch.setattr(clearing, "BATCH_SIZE", 2)
    with monkeypatch.context() as patch:
        patch.setattr(clearing, "purge_batch", lose_connection)
        assert api.error(ERASE, session="s")[0] == "UNAVAILABLE"
        assert holding_marker(cypher)
    api.run(ERASE, session="s")
    assert holding_marker(cypher) == []
    assert cypher("MATCH (e:Entity) RETURN e") == []


def test_erasure_needs_an_admin_and_exactly_one_scope(api, keys):
    api.add("s", "kept", userId="ann")
    api.add("t", "kept")
    for scope in (
        {},
        {"session": ""},
        {"user": ""},
        {"user": None},
        {"session": "s", "user": "ann"},
    ):
        assert api.error(ERASE, **scope)[0] == "BAD_INPUT"
    assert keys.client(api, "write").error(ERASE, session="s")[0] == "FORBIDDEN"
    bob, ann = (keys.client(api, "admin", user) for user in ("bob", "ann"))
    assert bob.error(ERASE, user="ann")[0] == "FORBIDDEN"
    assert bob.run(ERASE, session="s") == bob.run(ERASE, session="t") == NOTHING
    assert ann.run(ERASE, user="ann")["sessions"] == 1
    assert keys.client(api).contents("t") == ["kept"]


def age(cypher, session_id, days, only_as_imported=False):
    cypher(
        """MATCH (c:Conversation {session_id: $id})
        SET c.updated_at = datetime() - duration({days: $days}),
            c.clock = c.clock - $days * 86400000000 * $really""",
        id=session_id,
        days=days,
        really=int(not only_as_imported),
    )


def test_retention_erases_what_has_been_idle_in_every_tenant(remembering, serve, cypher):
    api, other = remembering(), serve(default_tenant="other")
    api.add("idle", f"[Zqxmarkerson] met [Bob] at {MARKER}.")
    other.add("idle", MARKER)
    for kept in ("recent", "just imported"):
        api.add(kept, "kept")
    settle(api)
    age(cypher, "idle", 31)
    age(cypher, "recent", 29)
    age(cypher, "just imported", 400, only_as_imported=True)

    remembering(retention_days=30)

    eventually(lambda: not holding_marker(cypher))
    assert api.contents("recent") == api.contents("just imported") == ["kept"]


def test_retention_spares_a_session_that_changed_after_it_was_found_idle(
    wiped, api, cypher, monkeypatch
):
    api.add("s", "old")
    age(cypher, "s", 31)
    found = api.call(expiry.idle_sessions(api.runtime.database, 86_400))
    assert found
    api.add("s", "new")

    async def found_earlier(*_):
        return found

    monkeypatch.setattr(expiry, "idle_sessions", found_earlier)
    api.call(retention.erase_idle(api.runtime, 86_400))
    assert api.contents("s") == ["old", "new"]
