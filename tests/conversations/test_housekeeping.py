"""What a server does by itself."""

from convotree.operations import sessions
from convotree.store import clearing, derived
from tests.support.api import eventually


def test_a_stream_that_is_left_becomes_interrupted(wiped, serve):
    api = serve(background=True, max_stream_idle_seconds=0.2)
    api.add("s", {"content": "half a", "status": "STREAMING"})
    head = '{ session(id: "s") { head { status content } } }'
    eventually(lambda: api.run(head)["head"] == {"status": "INTERRUPTED", "content": "half a"})


def test_a_clear_that_a_crash_cut_short_is_finished_by_the_next_server(
    wiped, serve, cypher, monkeypatch
):
    async def crash(*_):
        pass

    api = serve()
    first, _ = api.add("s", "a", "b")
    with monkeypatch.context() as patch:
        patch.setattr(sessions, "purge", crash)
        assert api.run('mutation { clearSession(id: "s") }') == 2
    assert api.run("query($id: ID!) { message(id: $id) { id } }", id=first) is None
    left = "MATCH (n:Message|ClearedConversation) RETURN count(n)"
    assert cypher(left) == [[3]]
    serve(background=True)
    eventually(lambda: cypher(left) == [[0]])


def test_a_stream_that_cannot_be_ended_holds_up_no_other(wiped, serve):
    api = serve()
    for session, content in (("past the limit", "x" * 100), ("s", "🌳")):
        api.add(session, {"content": content, "status": "STREAMING"})
    serve(background=True, max_stream_idle_seconds=0.2, max_message_bytes=50)
    head = '{ session(id: "s") { head { status } } }'
    eventually(lambda: api.run(head)["head"] == {"status": "INTERRUPTED"})


def test_large_messages_are_purged_a_few_at_a_time(api, cypher, tenant, monkeypatch):
    batches, before_delete = [], derived.before_delete

    def recording(transaction, conversation_id, ids):
        batches.append(len(ids))
        return before_delete(transaction, conversation_id, ids)

    monkeypatch.setattr(derived, "before_delete", recording)
    monkeypatch.setattr(clearing, "_BATCH_CHARACTERS", 3000)
    api.add("s", *[{"content": "x" * 1000, "raw": "x" * 1000}] * 5)
    assert api.run('mutation { clearSession(id: "s") }') == 5
    left = "MATCH (n:Message|ClearedConversation {tenant: $tenant}) RETURN count(n)"
    eventually(lambda: cypher(left, tenant=tenant) == [[0]])
    assert batches == [2, 2, 1]
