"""`Query.messages`, by each way that it reads."""

import pytest

from convotree.operations import sessions
from convotree.store import message_lists, metadata_scans, tagged_messages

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


FILTERED = """query($user: String, $roles: [Role!], $filter: JSON, $after: String) {
  messages(userId: $user, roles: $roles, metadataFilter: $filter, first: 3, after: $after) {
    totalCount nodes { id } pageInfo { hasNextPage endCursor }
  }
}"""


def walk(api, **arguments):
    ids, after = [], None
    while True:
        page = api.run(FILTERED, after=after, **arguments)
        ids += [node["id"] for node in page["nodes"]]
        if not page["pageInfo"]["hasNextPage"]:
            assert page["totalCount"] == len(ids)
            return ids
        after = page["pageInfo"]["endCursor"]


@pytest.mark.parametrize(
    ("user", "many", "many_tagged"),
    [(None, 1, 1), ("ada", 1, 1), ("ada", 1000, 1), ("ada", 1, 1000)],
)
def test_roles_and_metadata_of_any_length_page_in_one_order(
    api, monkeypatch, user, many, many_tagged
):
    monkeypatch.setattr(tagged_messages, "_MANY", many_tagged)
    monkeypatch.setattr(message_lists, "_MANY_MESSAGES", many)
    monkeypatch.setattr(metadata_scans, "_MOST_ROWS", 3)
    monkeypatch.setattr(metadata_scans, "_CHARACTERS", 100)
    kinds = [None, {"vote": "up"}, {"pad": "🌳" * 9000, "vote": "up"}, {"vote": "not up"}, None]
    given = [
        {
            "role": ("TOOL", "USER", "ASSISTANT", "USER", "SYSTEM", "ASSISTANT")[n % 6],
            "timestamp": f"202{n % 4}-01-01T00:00:00Z",
            "metadata": kinds[n % 5],
        }
        for n in range(30)
    ]
    stored = list(zip(api.add("s", *given, userId="ada"), given, strict=True))
    newest = sorted(stored, key=lambda pair: pair[1]["timestamp"])[::-1]

    for roles in (None, ["TOOL", "ASSISTANT", "TOOL"]):
        for test, wanted in [
            (None, kinds),
            ({"vote": "up"}, kinds[1:3]),
            ({"vote": {"$ne": "up"}}, kinds[3:]),
        ]:
            assert walk(api, user=user, roles=roles, filter=test) == [
                key
                for key, message in newest
                if message["metadata"] in wanted and (not roles or message["role"] in roles)
            ]


def test_a_filter_follows_edits_and_forks(api):
    [message] = api.add("s", "x")
    update = "mutation($id: ID!, $m: JSON) { updateMessage(id: $id, patch: {metadata: $m}) { id } }"
    for vote in ("up", "down"):
        api.run(update, id=message, m={"vote": vote})
        assert walk(api, filter={"vote": vote}) == [message]
    fork = 'mutation($id: ID!) { forkSession(messageId: $id, newSessionId: "f") { id } }'
    api.run(fork, id=message)
    assert len(walk(api, filter={"vote": "down"})) == 2
