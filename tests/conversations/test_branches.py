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


@pytest.mark.parametrize("argument", ["upTo", "through"])
def test_a_branch_that_is_deleted_while_it_is_traced_gives_way_to_no_other(
    api, serve, monkeypatch, argument
):
    question, _ = api.add("s", "question", "first answer")
    doomed, _ = api.add("s", "second answer", "thanks", parentId=question)
    api.add("s", "third answer", parentId=question)
    other, follow = serve(), branches._follow

    async def after_a_deletion(*arguments):
        other.run("mutation($id: ID!) { deleteMessage(id: $id, subtree: true) }", id=doomed)
        await follow(*arguments)

    monkeypatch.setattr(branches, "_follow", after_a_deletion)
    assert api.error(PATH, **{argument: doomed})[0] == "NOT_FOUND"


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
