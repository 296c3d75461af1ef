from concurrent.futures import ThreadPoolExecutor

import pytest

from convotree.store import expiry
from convotree.store.changes import PART_MESSAGES
from tests.support.streams import (
    CHANGES,
    MESSAGE,
    TRANSPORTS,
    Replica,
    open_socket,
    over_socket,
    stored_tree,
)

UPDATE = (
    "mutation($id: ID!, $patch: MessagePatch!) { updateMessage(id: $id, patch: $patch) { id } }"
)
DELETE = "mutation($id: ID!) { deleteMessage(id: $id, subtree: true) }"
SELECT = "mutation($id: ID!) { selectBranch(messageId: $id) { id } }"
CLEAR = 'mutation($keep: Boolean! = false) { clearSession(id: "s", keepSession: $keep) }'
NO_POLL = {"live_poll_seconds": 3600}


def contents(change):
    return [message["content"] for message in change["messages"]]


def caught_up(api):
    replica = Replica()
    with over_socket(api, CHANGES, id="s") as stream:
        replica.catch_up(stream, api, "s")
    return replica


def resume(api, replica):
    with over_socket(api, CHANGES, id="s", after=replica.version) as stream:
        return replica.catch_up(stream, api, "s")


@pytest.mark.parametrize("subscribe", TRANSPORTS)
def test_the_tree_comes_first_and_own_changes_follow_without_a_poll(serve, subscribe):
    api = serve(**NO_POLL)
    api.add("s", "one", "two")
    with subscribe(api, CHANGES, id="s") as stream:
        first = stream.next()
        api.add("s", "line\nbreak\r\n")
        second = stream.next()
    assert (first["reset"], contents(first)) == (True, ["one", "two"])
    assert (second["reset"], contents(second)) == (False, ["line\nbreak\r\n"])
    assert second["session"]["messageCount"] == 3


def test_a_session_is_followed_from_before_it_exists_and_past_its_clearing(serve):
    watched, other = serve(), serve()
    with over_socket(watched, CHANGES, id="s") as stream:
        assert stream.next()["session"] is None
        other.add("s", "one")
        assert contents(stream.next()) == ["one"]
        other.run('mutation { upsertSession(id: "s", title: "Named") { id } }')
        renamed = stream.next()
        assert (renamed["session"]["title"], renamed["messages"]) == ("Named", [])
        other.run(CLEAR)
        cleared = stream.next()
        assert (cleared["reset"], cleared["session"], cleared["messages"]) == (True, None, [])
        other.add("s", "again")
        assert contents(stream.next()) == ["again"]


def test_a_streamed_reply_shows_as_it_grows(api):
    [reply] = api.add("s", {"role": "ASSISTANT", "content": "", "status": "STREAMING"})
    grow = """mutation($id: ID!, $text: String!, $offset: Int!) {
      appendContent(id: $id, text: $text, offset: $offset) { id }
    }"""
    with over_socket(api, CHANGES, id="s", after=stored_tree(api, "s")[0]) as stream:
        for offset, letter in enumerate("abc"):
            api.run(grow, id=reply, text=letter, offset=offset)
            assert contents(stream.next()) == ["abc"[: offset + 1]]
        api.run(UPDATE, id=reply, patch={"status": "COMPLETE"})
        assert stream.next()["messages"][0]["status"] == "COMPLETE"


def test_a_replay_holds_only_what_changed_and_no_text_that_is_gone(api):
    _, kept = api.add("s", "untouched", "first secret")
    replica = caught_up(api)
    api.run(UPDATE, id=kept, patch={"content": "second secret"})
    api.run(UPDATE, id=kept, patch={"content": "redacted"})
    [doomed] = api.add("s", "third secret")
    api.run(DELETE, id=doomed)
    [change] = resume(api, replica)
    assert (change["reset"], contents(change)) == (False, ["redacted"])
    assert change["deletedIds"] == [doomed]
    assert "secret" not in str(change)


@pytest.mark.parametrize("keep", [False, True])
def test_a_version_from_before_a_clear_resets(api, keep):
    api.add("s", "old")
    replica = caught_up(api)
    api.run(CLEAR, keep=keep)
    api.add("s", "new")
    [change] = resume(api, replica)
    assert (change["reset"], contents(change)) == (True, ["new"])


def test_a_version_from_before_a_forgotten_delete_resets(api):
    _, doomed = api.add("s", "stays", "goes")
    before = caught_up(api)
    api.run(DELETE, id=doomed)
    after = caught_up(api)
    api.call(expiry.forget_deletions(api.runtime.database, 0))
    api.add("s", "new")
    assert [change["reset"] for change in resume(api, before)] == [True]
    assert [change["reset"] for change in resume(api, after)] == [False]


def test_a_large_change_comes_in_parts_that_can_each_be_resumed_from(api):
    ids = api.add("s", *map(str, range(PART_MESSAGES + 100)))
    api.add("s", "another start", asRoot=True)
    replica = caught_up(api)
    api.run(SELECT, id=ids[0])
    with over_socket(api, CHANGES, id="s", after=replica.version) as stream:
        part = replica.apply(stream.next())
    assert (part["hasMore"], len(part["messages"])) == (True, PART_MESSAGES)
    api.run(UPDATE, id=ids[3], patch={"content": "changed in between"})
    api.run(DELETE, id=ids[-10])
    [rest] = resume(api, replica)
    assert (rest["reset"], len(rest["messages"])) == (False, 1 + 90 + 1)


def test_each_event_has_a_size_budget_of_its_own(serve):
    api = serve(max_response_bytes=500_000)
    api.add("s", *["x" * 150_000] * 6)
    with over_socket(api, CHANGES, id="s") as stream:
        parts = stream.until(lambda change: not change["hasMore"])
        assert [len(part["messages"]) for part in parts] == [2, 2, 2]
        api.add("s", "x" * 600_000)
        ending = stream.ending()
    assert ending.reason == "LIMIT_EXCEEDED"
    assert "CONVOTREE_MAX_RESPONSE_BYTES" in ending.message


def test_each_event_on_a_socket_loads_fresh_values(api):
    [root] = api.add("s", "before")
    nested = """subscription($after: Version) {
      sessionChanges(sessionId: "s", afterVersion: $after) {
        session { roots { content } head { session { messageCount } } }
      }
    }"""
    with open_socket(api) as socket:
        stream = socket.subscribe(nested)
        assert stream.next()["session"]["roots"] == [{"content": "before"}]
        socket.subscribe(UPDATE, id=root, patch={"content": "after"}).next()
        assert stream.next()["session"]["roots"] == [{"content": "after"}]
        api.add("s", "more")
        assert stream.next()["session"]["head"]["session"] == {"messageCount": 2}


def test_a_page_holds_all_that_its_version_covers_while_others_write(serve):
    reader, writer = serve(), serve()
    writer.add("s", "start")
    page = f"""{{ session(id: "s") {{
      messages(last: 1000) {{ nodes {{ {MESSAGE} }} }} version messageCount
    }} }}"""
    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(writer.add, "s", "more") for _ in range(200)]
        while not writes[-1].done():
            session = reader.run(page)
            assert len(session["messages"]["nodes"]) >= session["messageCount"]
    with reader.statements() as sent:
        reader.run(page)
    assert ["Message" in statement for statement, _ in sent] == [False, False, True]


@pytest.mark.parametrize("subscribe", TRANSPORTS)
@pytest.mark.parametrize(
    "variables", [{"id": ""}, {"id": "s", "after": "nonsense"}, {"id": "s", "after": 7}]
)
def test_bad_arguments_are_refused(api, subscribe, variables):
    with subscribe(api, CHANGES, **variables) as stream:
        ending = stream.ending()
    assert ending.reason == "BAD_INPUT"
    assert ("Version" if variables["id"] else "sessionId") in ending.message
