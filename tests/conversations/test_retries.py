"""Appends that are repeated, placed by the caller's own ids, or made on a condition."""

import pytest

from convotree.errors import UnavailableError
from tests.support.api import ADD


def keyed(*names):
    return [{"role": "USER", "content": name, "externalId": name} for name in names]


def test_a_repeat_returns_the_stored_message_whatever_the_head_is(api):
    [head] = api.add("s", "first")
    message = {"content": "a", "externalId": "a", "metadata": {"x": 1, "y": 2}}
    stored = api.add("s", message, expectedHeadId=head)
    api.add("s", "later")
    api.run(
        'mutation($id: ID!) { updateMessage(id: $id, patch: {content: "b"}) { id } }', id=stored[0]
    )

    reordered = message | {"metadata": {"y": 2, "x": 1}}
    assert api.add("s", reordered, expectedHeadId=head) == stored
    assert api.contents("s") == ["first", "b", "later"]


@pytest.mark.parametrize(
    "change", [{"content": "other"}, {"role": "TOOL"}, {"metadata": {"k": 1}}, {"raw": 0}]
)
def test_different_input_under_one_external_id_is_a_conflict(api, change):
    [message] = keyed("a")
    api.add("s", message)
    assert api.error(ADD, sessionId="s", messages=[message | change])[0] == "CONFLICT"
    assert api.contents("s") == ["a"]


def test_a_history_sent_again_goes_on_from_its_stored_part(api):
    first = api.add("s", *keyed("a", "b", "c"))
    again = api.add("s", *keyed("a", "b", "x", "y"))
    assert again[:2] == first[:2]
    assert api.contents("s") == ["a", "b", "x", "y"]
    assert api.contents("s", "branches: ALL") == ["a", "b", "c", "x", "y"]


@pytest.mark.parametrize(("names", "code"), [("xa", "CONFLICT"), ("xx", "BAD_INPUT")])
def test_a_chain_is_stored_whole_or_not_at_all(api, names, code):
    api.add("s", *keyed("a"))
    assert api.error(ADD, sessionId="s", messages=keyed(*names))[0] == code
    assert api.contents("s", "branches: ALL") == ["a"]


def test_deleting_a_message_frees_its_external_id(api):
    api.add("s", *keyed("a"))
    api.run('mutation { popMessage(sessionId: "s") { id } }')
    api.add("s", {"content": "new", "externalId": "a"})
    found = api.run(
        """{ session(id: "s") {
          a: message(externalId: "a") { content } b: message(externalId: "b") { id }
        } }"""
    )
    assert found == {"a": {"content": "new"}, "b": None}


def test_a_parent_can_be_named_by_its_external_id(api):
    api.add("s", *keyed("a", "b"))
    api.add("s", "under the head", parentExternalId="b")
    api.add("s", "a branch", parentExternalId="a")
    assert api.contents("s") == ["a", "a branch"]
    assert api.contents("s", "branches: ALL") == ["a", "b", "under the head", "a branch"]


def test_a_stale_expected_head_is_a_conflict_and_creates_nothing(api):
    old, _ = api.add("s", "a", "b")
    for session in ("s", "new"):
        code, _ = api.error(ADD, sessionId=session, messages=keyed("c"), expectedHeadId=old)
        assert code == "CONFLICT"
    assert api.contents("s") == ["a", "b"]
    assert api.contents("new") is None


def test_an_owner_is_set_once(api):
    api.add("s", "a")
    api.add("s", "b", userId="first")
    api.add("s", "c")
    assert api.error(ADD, sessionId="s", messages=keyed("d"), userId="second")[0] == "CONFLICT"
    assert (
        api.error('mutation { upsertSession(id: "s", userId: "second") { id } }')[0] == "CONFLICT"
    )
    assert api.run('{ session(id: "s") { userId messageCount } }') == {
        "userId": "first",
        "messageCount": 3,
    }


def test_an_append_whose_reply_from_neo4j_is_lost_is_stored_once(api, monkeypatch):
    run = api.runtime.database.run

    async def lose_reply(*arguments, **options):
        await run(*arguments, **options)
        raise UnavailableError

    with monkeypatch.context() as patch:
        patch.setattr(api.runtime.database, "run", lose_reply)
        [stored] = api.add("s", "once")
    assert api.run('{ session(id: "s") { messageCount head { id } } }') == {
        "messageCount": 1,
        "head": {"id": stored},
    }


def test_each_mutation_of_a_request_sees_the_ones_before_it(api):
    add = """addMessage(sessionId: "s", message: {role: USER}) {
      session { messageCount messages { nodes { sequence } } }
    }"""
    data = api.run(f"mutation {{ a: {add} b: {add} }}")
    assert [data[key]["session"]["messageCount"] for key in "ab"] == [1, 2]
    assert [len(data[key]["session"]["messages"]["nodes"]) for key in "ab"] == [1, 2]
