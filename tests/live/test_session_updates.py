import json

import pytest

from convotree.store import notices
from tests.support.api import eventually
from tests.support.streams import TRANSPORTS, UPDATES, open_socket, over_socket

LEFT_BEHIND = "MATCH (n:Inbox|Notice {tenant: $tenant}) RETURN labels(n)[0]"


@pytest.fixture
def left_behind(cypher, tenant):
    return lambda: sorted(label for (label,) in cypher(LEFT_BEHIND, tenant=tenant))


def listed(update):
    return update["sessionId"], update["session"] and update["session"]["messageCount"]


def clear(api, session_id):
    api.run("mutation($id: ID!) { clearSession(id: $id) }", id=session_id)


@pytest.mark.parametrize("subscribe", TRANSPORTS)
def test_own_changes_arrive_without_a_poll(serve, left_behind, subscribe):
    api = serve(live_poll_seconds=3600)
    with subscribe(api, UPDATES) as stream:
        eventually(left_behind)
        for change, expected in [(api.add, 1), (api.add, 2), (lambda *_: clear(api, "s"), None)]:
            change("s", "text")
            assert listed(stream.next()) == ("s", expected)


def test_another_process_is_heard_to_create_import_and_clear(serve, left_behind):
    watched, other = serve(), serve()
    other.add("old", "from before")
    exported = other.http.get("/export").text
    with over_socket(watched, UPDATES) as stream:
        eventually(left_behind)
        other.add("new", "text")
        assert listed(stream.next()) == ("new", 1)
        clear(other, "old")
        assert listed(stream.next()) == ("old", None)
        year = json.dumps(other.run('{ session(id: "new") { updatedAt } }')["updatedAt"])[:6]
        other.http.post("/import", content=exported.replace(year, '"2001-')).raise_for_status()
        assert listed(stream.next()) == ("old", 1)
        assert other.run('{ session(id: "old") { updatedAt } }')["updatedAt"].startswith("2001")
        assert left_behind() == ["Inbox"]
    eventually(lambda: not left_behind())
    clear(other, "new")
    assert left_behind() == []


def test_filters_apply_to_changes_and_to_clears(api, left_behind):
    with open_socket(api) as socket:
        by_prefix = socket.subscribe(UPDATES, prefix="chat-")
        by_owner = socket.subscribe(UPDATES, userId="ann")
        eventually(left_behind)
        api.add("neither", "text", userId="bob")
        clear(api, "neither")
        api.add("chat-1", "text", userId="bob")
        api.add("note-1", "text", userId="ann")
        assert listed(by_prefix.next()) == ("chat-1", 1)
        assert listed(by_owner.next()) == ("note-1", 1)
        clear(api, "chat-1")
        clear(api, "note-1")
        assert listed(by_prefix.next()) == ("chat-1", None)
        assert listed(by_owner.next()) == ("note-1", None)


def test_a_reader_too_far_behind_is_told_so(serve, left_behind):
    api = serve(max_unread_updates=3)
    lines = [json.dumps({"messages": [{"role": "user", "content": str(n)}]}) for n in range(9)]
    with over_socket(api, UPDATES) as stream:
        eventually(left_behind)
        api.http.post("/import", content="\n".join(lines)).raise_for_status()
        ending = stream.ending()
    assert ending.reason == "LIMIT_EXCEEDED"
    assert "CONVOTREE_MAX_UNREAD_UPDATES" in ending.message


def test_what_a_dead_process_left_is_swept(api, cypher, left_behind):
    api.add("s", "text")
    api.call(notices.keep_inboxes(api.runtime.database, "dead", [api.tenant]))
    clear(api, "s")
    api.call(notices.forget_abandoned(api.runtime.database))
    assert left_behind() == ["Inbox", "Notice"]
    cypher("MATCH (n:Inbox|Notice {process: 'dead'}) SET n.until = timestamp() - 1")
    api.call(notices.forget_abandoned(api.runtime.database))
    assert left_behind() == []
