"""`Query.messages`, by each way that it reads."""

import pytest

from convotree.operations import sessions
from convotree.store import message_lists

LIST = """query($user: String, $roles: [Role!]) {
  messages(userId: $user, roles: $roles, first: 2) { totalCount nodes { content } }
}"""


@pytest.mark.parametrize("many", [1, 1000])
def test_it_holds_only_the_owners_messages_and_none_that_wait_to_be_purged(api, monkeypatch, many):
    async def not_yet(*_):
        pass

    monkeypatch.setattr(message_lists, "_MANY_MESSAGES", many)
    monkeypatch.setattr(sessions, "purge", not_yet)
    api.add("a", "1", "2", userId="ada")
    api.add("b", "3", userId="ada")
    api.add("other", "4", userId="grace")
    api.add("cleared", "5", userId="ada")
    api.run('mutation { clearSession(id: "cleared") }')

    for roles in (None, ["USER"]):
        for user, total, newest in [("ada", 3, "32"), (None, 4, "43")]:
            page = api.run(LIST, user=user, roles=roles)
            assert "".join(node["content"] for node in page["nodes"]) == newest
            assert page["totalCount"] == total
