"""What a server does by itself, and at startup."""

from convotree.operations import sessions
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


def test_data_of_a_newer_format_is_refused_by_its_version(wiped, cypher, command):
    cypher("CREATE (:ConvotreeFormat {id: 'format', version: 99})")
    result = command("check")
    assert result.exit_code == 1
    assert "format version 99" in result.stderr
