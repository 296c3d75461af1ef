"""Paths that leave the active branch, and moves of the head."""

import pytest

from convotree.store import branches

PATH = """query($upTo: ID, $through: ID) { session(id: "s") {
  messages(last: 1000, upToId: $upTo, throughId: $through) { totalCount nodes { id } }
} }"""


def path(api, **target):
    page = api.run(PATH, **target)["messages"]
    assert page["totalCount"] == len(page["nodes"])
    return [node["id"] for node in page["nodes"]]


def test_branches_that_grew_in_turns_stay_apart(api):
    trunk = api.add("s", "question", "answer")
    sides = [list(trunk), list(trunk), list(trunk)]
    for _ in range(12):
        for side in sides:
            side += api.add("s", "x", "y", parentId=side[-1])
    for side in sides:
        assert path(api, through=side[2]) == side
        assert path(api, upTo=side[-2]) == side[:-1]

    api.add("s", "a new start", asRoot=True)
    for gone in (trunk[0], sides[0][5], sides[0][6], sides[1][-1]):
        api.run("mutation($id: ID!) { deleteMessage(id: $id) }", id=gone)
        sides = [[each for each in side if each != gone] for side in sides]
    for side in sides:
        assert path(api, through=side[1]) == side
    assert path(api, through=trunk[1]) == sides[-1]
    assert api.damage() == []


@pytest.mark.parametrize("is_active", [True, False])
def test_a_path_stays_its_own_when_the_head_moves_during_the_request(
    api, serve, monkeypatch, is_active
):
    ids = api.add("s", "question", "answer", "thanks")
    if not is_active:
        api.add("s", "no thanks", parentId=ids[1])
    other, locate = serve(), branches._locate

    async def before_a_move(*arguments):
        found = await locate(*arguments)
        other.add("s", "a new start", asRoot=True)
        return found

    monkeypatch.setattr(branches, "_locate", before_a_move)
    for target in ({"upTo": ids[2]}, {"through": ids[2]}):
        assert path(api, **target) == ids
    document = """query($id: ID) { session(id: "s") {
      context(maxTokens: 100, upToId: $id) { messages { id } }
    } }"""
    assert [each["id"] for each in api.run(document, id=ids[2])["context"]["messages"]] == ids


def test_a_popped_message_shows_where_it_stood(api):
    *_, parent, _ = api.add("s", "a", "b", "c", "older")
    api.add("s", "popped", parentId=parent)
    popped = api.run(
        """mutation { popMessage(sessionId: "s") {
          ancestors(last: 2) { content } siblings { content } siblingIndex siblingCount
        } }"""
    )
    assert popped == {
        "ancestors": [{"content": "b"}, {"content": "c"}],
        "siblings": [{"content": "older"}, {"content": "popped"}],
        "siblingIndex": 1,
        "siblingCount": 2,
    }


def test_a_selected_branch_reaches_other_servers(serve):
    first = serve()
    root, chosen = first.add("s", "question", "old answer")
    first.add("s", "new answer", parentId=root)
    first.run("mutation($id: ID!) { selectBranch(messageId: $id) { id } }", id=chosen)
    assert serve().contents("s") == ["question", "old answer"]
